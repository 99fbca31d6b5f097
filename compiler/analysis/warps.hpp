// Whether the threads of a warp stay together.
#pragma once
#include "compiler/ir/module.hpp"

namespace kc::analysis {

/// A warp's operation that only some of its threads may reach, and the test on which they may disagree.
struct PartedWarp {
  const ir::Node *operation, *test;
};

/// Until the kernel is specialised, it gives the benefit of the doubt to a test that depends on the shape of the group.
std::vector<PartedWarp> find_parted_warps(const ir::Module& module);

inline constexpr std::string_view parted_warp_message =
    "only some threads of a warp may get here, and they would wait for the others for ever";

}  // namespace kc::analysis
