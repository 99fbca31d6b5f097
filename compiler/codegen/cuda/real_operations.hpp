// Operations on floats, as CUDA expressions.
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

/// Of arithmetic or a maths function, whose operands and result are floats of one type.
Expression real_operation(const ir::Node& node, const std::vector<Expression>& operands, Fidelity fidelity,
                          Prelude& prelude);

}  // namespace kc::cuda
