#pragma once
#include "compiler/codegen/cuda/expression.hpp"
#include "compiler/ir/function.hpp"

namespace kc::cuda {

/// A Print node as a call of the device's printf. That has no shortest form, so a plain `{}` gives a float all the
/// digits that could be needed.
Expression printf_call(const ir::Node& print, const std::vector<Expression>& operands);

}  // namespace kc::cuda
