#pragma once
#include "compiler/ir/type.hpp"

namespace kc::runtime {

/// Runs a Print operation for one index. `name` is the node's.
void print_from_kernel(const char* name, const ir::Bits* values) noexcept;

}  // namespace kc::runtime
