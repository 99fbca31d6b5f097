// Loop parameters that count.
#pragma once
#include "compiler/ir/builder.hpp"

namespace kc::analysis {

/// What a loop's parameter is on the first trip.
inline ir::Node* start_value(const ir::Node& parameter) { return parameter.owner->operand(index_in_owner(parameter)); }

/// What a loop that repeats passes on for one of its parameters.
inline ir::Node* next_value(const ir::Node& parameter) {
  return next_of(*parameter.owner)->operand(index_in_owner(parameter));
}

/// If `value` is an integer parameter of a loop, and each trip adds something to it, what is added. Otherwise null.
inline const ir::Node* counter_step(const ir::Node& value) {
  if (value.op != ir::Op::Parameter || value.owner->op != ir::Op::Loop || !is_integer(value.type)) return nullptr;
  const ir::Node* next = next_of(*value.owner);
  const ir::Node* sum = next ? next->operand(index_in_owner(value)) : nullptr;
  return sum && sum->op == ir::Op::Add && sum->operand(0) == &value ? sum->operand(1) : nullptr;
}

/// The same, if that is a constant.
inline const ir::Node* constant_step(const ir::Node& value) {
  const ir::Node* step = counter_step(value);
  return step && step->is_constant() ? step : nullptr;
}

/// A loop that does nothing before its only exit, which compares a counter with a bound from outside the loop.
struct CountedLoop {
  /// Needs ids in program order.
  static std::optional<CountedLoop> of(const ir::Node& loop);

  /// An i64: how often the part after the test runs, given the counter's first value and the bound.
  ir::Node* trips(ir::Builder& b, ir::Node* first, ir::Node* limit) const;

  const ir::Node *test, *exit;  ///< The If, and the Exit in it. That gives parameters, and values from outside.
  const ir::Node *counter, *bound;
  std::int64_t step, offset = 0;    ///< The test is on the counter plus `offset`,
  std::optional<ir::Op> extension;  ///< which it may widen.
  ir::Op relation;                  ///< Ne, or how the value that is behind compares with the one that is ahead.
};

}  // namespace kc::analysis
