// Loads, stores and atomics in CUDA C++.
#pragma once
#include "compiler/codegen/cuda/expression.hpp"
#include "compiler/codegen/cuda/memory.hpp"

namespace kc::cuda {

/// The expression that carries out `node`. If `indexed`, the first two operands are an array and an index into it;
/// otherwise they are a `char*` and a byte offset.
Expression access(const ir::Node& node, const std::vector<Expression>& operands, bool indexed, const Memory& memory,
                  Prelude& prelude);

}  // namespace kc::cuda
