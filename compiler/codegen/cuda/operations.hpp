// Operations as CUDA expressions. Each Pure one computes what ir/semantics.hpp says, with no undefined behaviour.
#pragma once
#include "compiler/codegen/cuda/expression.hpp"
#include "compiler/ir/function.hpp"

namespace kc::cuda {

/// How closely an operation on floats must follow the IR.
struct Fidelity {
  bool fast_math = false;
  bool keeps_nan_sign = true;  ///< Something may see the sign of the result, even if that is a NaN.
};

/// Whether the result of `op` is as good whatever the signs of the NaNs among its operands.
bool ignores_nan_sign(ir::Op op);

/// Operands and result have the types that type_text() names. Each operand's text appears once.
Expression operation(const ir::Node& node, const std::vector<Expression>& operands, Fidelity fidelity,
                     Prelude& prelude);

/// A Print node as a call of the device's printf. That has no shortest form, so a plain `{}` gives a float all the
/// digits that could be needed.
Expression printf_call(const ir::Node& print, const std::vector<Expression>& operands);

}  // namespace kc::cuda
