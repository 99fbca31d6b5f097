// Loop parameters that count.
#pragma once
#include "compiler/ir/function.hpp"

namespace kc::analysis {

/// If `value` is an integer parameter of a loop, and each trip adds something to it, what is added. Otherwise null.
inline const ir::Node* counter_step(const ir::Node& value) {
  if (value.op != ir::Op::Parameter || value.owner->op != ir::Op::Loop || !is_integer(value.type)) return nullptr;
  const ir::Node* next = next_of(*value.owner);
  const ir::Node* sum = next ? next->operand(index_in_owner(value)) : nullptr;
  return sum && sum->op == ir::Op::Add && sum->operand(0) == &value ? sum->operand(1) : nullptr;
}

}  // namespace kc::analysis
