// The derivatives of single operations, as opcodes.def and math_functions.def give them.
#pragma once
#include "compiler/ir/builder.hpp"

namespace kc::autodiff {

/// The type of a value's derivative. An integer that has one holds the bits of a float.
constexpr ir::Type derivative_type(ir::Type type) { return width_of(type) == 64 ? ir::Type::F64 : ir::Type::F32; }

/// Whether the Pure operation can be differentiated.
bool has_rule(const ir::Node& node);

/// Whether the result of a Pure operation changes smoothly with this operand, or has no rule that says otherwise.
bool follows(const ir::Node& node, std::size_t operand);

/// The operands, and the node itself, from which the partial derivative by `operand` is computed.
std::vector<const ir::Node*> values_in_rule(const ir::Node& node, std::size_t operand);

/// `derivative` times the partial derivative of `node` by an operand, as a `type`. `values` stand for the node's
/// operands and then its result. Where `derivative` is 0, so is the product.
ir::Node* chain(ir::Builder& b, const ir::Node& node, std::size_t operand, const ir::Values& values,
                ir::Node* derivative, ir::Type type);

/// The sum of two derivatives, of which null stands for 0.
ir::Node* sum(ir::Builder& b, ir::Node* first, ir::Node* second);

}  // namespace kc::autodiff
