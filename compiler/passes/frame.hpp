// Where private and shared objects lie. The limits are the same on every device.
#pragma once
#include <unordered_map>

#include "compiler/ir/module.hpp"

namespace kc::passes {

inline constexpr std::int64_t max_private_bytes = 256 << 10;
inline constexpr std::int64_t max_shared_bytes = 48 << 10;

struct Frame {
  std::unordered_map<const ir::Node*, std::int64_t> offsets;  ///< Multiples of ir::max_alignment.
  std::int64_t size = 0;
};

/// Lays the objects made by `op`, Private or Shared, side by side. There is no recursion left, so each has one place.
/// Requires lay_out_memory.
Frame frame_of(const ir::Module& module, ir::Op op);

}  // namespace kc::passes
