#include "compiler/analysis/constant_range.hpp"

#include "compiler/ir/semantics.hpp"

namespace kc::analysis {
namespace {

using namespace ir;
using semantics::saturated;

/// Checked offsets cannot wrap, so the ends of the type stand for "no bound".
Interval range_of(const Node* value, int depth) {
  if (value->is_constant()) return {value->integer(), value->integer()};
  const Interval any{INT64_MIN, INT64_MAX};
  if (depth == 0) return any;
  const auto operand = [&](std::size_t i) { return range_of(value->operand(i), depth - 1); };
  if (is_range_check(value->op)) return {0, std::max<std::int64_t>(operand(1).high, 1) - 1};
  switch (value->op) {
    case Op::Add: {
      const Interval a = operand(0), b = operand(1);
      if (a.low == any.low || b.low == any.low) return any;
      return {saturated(__int128{a.low} + b.low), saturated(__int128{a.high} + b.high)};
    }
    case Op::Mul: {
      const Interval a = operand(0), b = operand(1);
      if (a.low < 0 || b.low < 0) return any;
      return {saturated(__int128{a.low} * b.low), saturated(__int128{a.high} * b.high)};
    }
    case Op::Select: {
      const Interval a = operand(1), b = operand(2);
      return {std::min(a.low, b.low), std::max(a.high, b.high)};
    }
    default: return any;
  }
}

}  // namespace

Interval touched_bytes(const Node& access) {
  const Interval offset = range_of(access.operand(1), 12);
  return {offset.low, saturated(__int128{offset.high} + size_of(access.accessed_type()) - 1)};
}

}  // namespace kc::analysis
