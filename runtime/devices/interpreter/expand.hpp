// The interpreter runs a kernel under any target's schedule, in terms of what it has anyway.
#pragma once
#include "compiler/ir/module.hpp"

namespace kc::runtime::interpreter {

/// A vector access becomes an access to each element, and the warp of an index becomes a group. On a coarsened axis,
/// the launch index then counts blocks.
ir::Module expand(ir::Module module);

}  // namespace kc::runtime::interpreter
