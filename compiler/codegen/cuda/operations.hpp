// The Pure operations in CUDA C++. Each computes what ir/semantics.hpp says, with no undefined behaviour.
#pragma once
#include "compiler/codegen/cuda/real_operations.hpp"
#include "compiler/ir/function.hpp"

namespace kc::cuda {

/// Operands and result have the types that type_text() names. Each operand's text appears once.
Expression operation(const ir::Node& node, const std::vector<Expression>& operands, Fidelity fidelity,
                     Prelude& prelude);

}  // namespace kc::cuda
