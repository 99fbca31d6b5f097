#include "compiler/analysis/ranges.hpp"

#include <algorithm>
#include <utility>

#include "compiler/analysis/settings.hpp"

namespace kc::analysis {

using namespace ir;
using enum Op;

namespace {

constexpr int deepest_sum = 6, most_choices = 3;  // They bound the time of a query.

/// The narrowest or first form of the same signed number.
const Node* same_number(const Node* value) {
  while (value->op == SExt || (value->op == Trunc && value->immediate)) value = value->operand(0);
  return value;
}

}  // namespace

void add_facts(std::vector<Fact>& facts, const Node* condition, bool holds) {
  const Op op = condition->op;
  if (op == (holds ? And : Or)) {
    for (const Node* part : condition->operands) add_facts(facts, part, holds);
  } else if (op == Xor && condition->operand(1)->is(1)) {
    add_facts(facts, condition->operand(0), !holds);
  } else if (condition->operands.size() == 2 && is_integer(condition->operand(0)->type)) {
    const Node *a = same_number(condition->operand(0)), *b = same_number(condition->operand(1));
    if (op == SLt || op == ULt) facts.push_back(holds ? Fact{op, a, b} : Fact{op == SLt ? SLe : ULe, b, a});
    if (op == SLe || op == ULe) facts.push_back(holds ? Fact{op, a, b} : Fact{op == SLe ? SLt : ULt, b, a});
    if (op == (holds ? Ne : Eq)) facts.insert(facts.end(), {{Ne, a, b}, {Ne, b, a}});
    if (op == (holds ? Eq : Ne)) facts.insert(facts.end(), {{SLe, a, b}, {SLe, b, a}});
  }
}

Invariants::Invariants(const Module& module, const Function& source, Builder& guard, bool fast_math)
    : module_(module), guard_(guard), fast_math_(fast_math), invariant_(source), copies_(source) {
  for (Node* parameter : guard.function().body().parameters) {
    const Node* own = source.body().parameters[index_in_owner(*parameter)];
    invariant_[own] = true;
    copies_[own] = parameter;
  }
  walk(source.region(), [&](const Node& node) {
    invariant_[&node] = node.kind() == Kind::Pure && node.op != Math &&
                        std::ranges::all_of(node.operands, [&](const Node* operand) { return holds_for(operand); });
  });
}

bool Invariants::holds_for(const Node* value) const {
  if (value->type == Type::Ptr || (fast_math_ && is_float(value->type))) return false;
  return value->is_constant() || value->op == Op::Argument || invariant_[value];
}

Range RangeQuery::range(const Node* value) {
  if (!is_integer(value->type) || value->type == Type::I1) return {};
  value = same_number(value);
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  known_[value] = {};  // A fact may lead back here.
  Range result;
  if (invariants_.holds_for(value)) {
    result.low = result.high = guard_.resize(invariants_.in_guard(value), Type::I64, true);
  } else {
    result = known_[value] = compute(*value);
    refine(value, result);
  }
  return known_[value] = result;
}

void RangeQuery::refine(const Node* value, Range& bounds) {
  const bool never_wraps = bounds && unwrapped_.contains(value);  // Tests alone can also bound a counter that does.
  for (const Fact& fact : facts_) {
    if (never_wraps) refine_by_sum(value, fact, bounds);
    const bool is_left = fact.left == value, is_unsigned = fact.relation == ULt || fact.relation == ULe;
    if (!is_left && (fact.right != value || fact.relation == Ne)) continue;
    const Range other = range(is_left ? fact.right : fact.left);
    if (!other) continue;
    const int strict = fact.relation == SLt || fact.relation == ULt;
    if (fact.relation == Ne) {
      if (!bounds || other.low != other.high) continue;
      bounds.low = guard_.select(guard_.compare(Eq, bounds.low, other.low), plus(bounds.low, 1), bounds.low);
      bounds.high = guard_.select(guard_.compare(Eq, bounds.high, other.low), plus(bounds.high, -1), bounds.high);
      continue;
    }
    if (is_unsigned) {
      Node* greater_low = is_left ? other.low : bounds.low;
      if (!greater_low) continue;
      assume(SLe, guard_.i64(0), greater_low);
      bounds.low = tighter(SMax, bounds.low, guard_.i64(0));
    }
    if (is_left) bounds.high = tighter(SMin, bounds.high, plus(other.high, -strict));
    if (!is_left) bounds.low = tighter(SMax, bounds.low, plus(other.low, strict));
    bounds.rises |= other.rises;
    bounds.falls |= other.falls;
  }
  if (never_wraps) refine_by_step(*value, bounds);
}

// A counter's range ends at the greater of its start and one step past its bound. A test then cuts that to the bound.
Node* RangeQuery::tighter(Op op, Node* a, Node* b) {
  if (!a || !b) return a ? a : b;
  const bool is_past = op == SMin && a->op == SMax && std::ranges::any_of(a->operands, [&](const Node* end) {
                         return end->has_constant(AddSat) && end->operand(0) == b && end->operand(1)->integer() >= 0;
                       });
  return is_past ? b : guard_.binary(op, a, b);
}

Range RangeQuery::fitting(const Node& node, Range bounds) {
  if (!bounds || (bounds.rises & bounds.falls)) return {};
  // An i64 bound at the end of its type has saturated.
  const Op within = node.type == Type::I64 ? SLt : SLe;
  assume(within, guard_.i64(signed_min(node.type)), bounds.low);
  assume(within, bounds.high, guard_.i64(signed_max(node.type)));
  if (node.op != Parameter) exact.insert(&node);
  return bounds;
}

Range RangeQuery::arithmetic(const Node& node) {
  const Range a = range(node.operand(0));
  Range b = a ? range(node.operand(1)) : a;
  if (!b) return {};
  if (node.op != Shl) return combined(node.op, a, b);
  if (!node.operand(1)->is_constant() || node.operand(1)->immediate >= Bits(width_of(node.type) - 1)) return {};
  b.low = b.high = guard_.i64(std::int64_t{1} << node.operand(1)->immediate);
  return combined(Mul, a, b);
}

Range RangeQuery::combined(Op op, const Range& a, const Range& b) {
  if (op == Add)
    return {guard_.binary(AddSat, a.low, b.low), guard_.binary(AddSat, a.high, b.high), a.rises | b.rises,
            a.falls | b.falls};
  if (op == Sub)
    return {guard_.binary(SubSat, a.low, b.high), guard_.binary(SubSat, a.high, b.low), a.rises | b.falls,
            a.falls | b.rises};
  if (b.low == b.high && b.low->is_constant()) {
    Node *low = guard_.binary(MulSat, a.low, b.low), *high = guard_.binary(MulSat, a.high, b.low);
    return b.low->integer() < 0 ? Range{high, low, a.falls, a.rises} : Range{low, high, a.rises, a.falls};
  }
  Range product{nullptr, nullptr, a.rises | b.rises, a.falls | b.falls};
  for (Node* x : {a.low, a.high}) {
    for (Node* y : {b.low, b.high}) {
      product.low = tighter(SMin, product.low, guard_.binary(MulSat, x, y));
      product.high = tighter(SMax, product.high, guard_.binary(MulSat, x, y));
    }
  }
  return product;
}

void RangeQuery::collect(Terms& terms, const Node* value, int factor, int depth) {
  if (depth > 0 && (value->op == Add || value->op == Sub) && !invariants_.holds_for(value)) {
    exact.insert(value);
    collect(terms, value->operand(0), factor, depth - 1);
    return collect(terms, value->operand(1), value->op == Add ? factor : -factor, depth - 1);
  }
  const auto known = std::ranges::find(terms, value, &Terms::value_type::first);
  if (known == terms.end()) return terms.push_back({value, factor});
  if ((known->second += factor) == 0) terms.erase(known);
}

// A term that is chosen once for the whole launch is tried both ways, up to `choices` times.
Range RangeQuery::sum(Terms terms, int choices) {
  const auto choice = std::ranges::find_if(terms, [&](const auto& term) {
    return term.first->op == Select && invariants_.holds_for(term.first->operand(0)) &&
           !invariants_.holds_for(term.first);
  });
  if (choice != terms.end() && choices > 0) {
    const auto [select, factor] = *choice;
    terms.erase(choice);
    std::array<Range, 2> arms;
    for (std::size_t arm = 0; arm < 2; ++arm) {
      Terms own = terms;
      collect(own, select->operand(1 + arm), factor, deepest_sum);
      arms[arm] = sum(std::move(own), choices - 1);
    }
    if (!arms[0] || !arms[1]) return {};
    Node* condition = invariants_.in_guard(select->operand(0));
    return {guard_.select(condition, arms[0].low, arms[1].low), guard_.select(condition, arms[0].high, arms[1].high),
            arms[0].rises | arms[1].rises, arms[0].falls | arms[1].falls};
  }
  Range total{guard_.i64(0), guard_.i64(0)};
  for (const auto& [value, factor] : terms) {
    const Range term = range(value);
    if (!term) return {};
    for (int i = 0; i < std::abs(factor); ++i) {
      total = combined(factor > 0 ? Add : Sub, total, term);
      if (total.rises & total.falls) return {};
      assume(SLt, guard_.i64(INT64_MIN), total.low);  // It has not saturated.
      assume(SLt, total.high, guard_.i64(INT64_MAX));
    }
  }
  return total;
}

// The place of a pointer within its bounds is a difference of two offsets, which mostly have terms in common. Sums of
// 64 bits may be taken in any order, whether or not they wrap.
Range RangeQuery::cancelled(const Node& node) {
  if (node.type != Type::I64) return {};
  if (interior_ && !std::exchange(trusts_checks_, true))
    std::erase_if(known_, [](const auto& entry) { return !entry.second; });
  Terms terms;
  collect(terms, &node, 1, deepest_sum);
  return sum(std::move(terms), most_choices);
}

Range RangeQuery::clamp(const Node& node) {
  const bool swapped = invariants_.holds_for(node.operand(0));
  const Node *moving = node.operand(swapped ? 1 : 0), *edge = node.operand(swapped ? 0 : 1);
  const Range a = range(moving), b = range(edge);
  if (interior_ && a && a.follows_launch() && invariants_.holds_for(edge)) {
    if (node.op == SMin) {
      assume(SLe, a.high, b.low);
    } else {
      assume(SLe, b.low, a.low);
    }
    unclamped[&node] = moving;
    uses_interior = true;
    return a;
  }
  const auto both = [&](Node* x, Node* y) { return x && y ? guard_.binary(node.op, x, y) : nullptr; };
  return {node.op == SMin ? both(a.low, b.low) : tighter(SMax, a.low, b.low),
          node.op == SMax ? both(a.high, b.high) : tighter(SMin, a.high, b.high), a.rises | b.rises, a.falls | b.falls};
}

// In the interior, the periodic neighbour `(x + k + n) % n` of a loop over k is `x + k`.
Range RangeQuery::wrapped(const Node& node, const Range& dividend) {
  const std::function<bool(const Node*, int)> adds_divisor = [&](const Node* sum, int depth) {
    return sum == node.operand(1) ||
           (depth > 0 && (sum->op == Add || sum->op == Sub) &&
            (adds_divisor(sum->operand(0), depth - 1) || (sum->op == Add && adds_divisor(sum->operand(1), depth - 1))));
  };
  const bool follows_counter = (dividend.rises | dividend.falls) >> 2 * max_launch_rank;
  if (!interior_ || (node.op != SRem && node.op != URem) || !dividend || !dividend.follows_launch() ||
      !follows_counter || !adds_divisor(node.operand(0), 4))
    return {};
  Node* by = range(node.operand(1)).low;
  const Range bounds{guard_.binary(SubSat, dividend.low, by), guard_.binary(SubSat, dividend.high, by), dividend.rises,
                     dividend.falls};
  assume(SLe, guard_.i64(0), bounds.low);
  assume(SLt, bounds.high, by);
  wrapped_once.insert(&node);
  uses_interior = true;
  return bounds;
}

// Divisions, remainders and right shifts by something that is the same for the whole launch.
Range RangeQuery::quotient(const Node& node) {
  if (!invariants_.holds_for(node.operand(1))) return {};
  const Range a = range(node.operand(0));
  if (!a && node.op != URem) return {};
  Node *by = range(node.operand(1)).low, *zero = guard_.i64(0);
  if (node.op == AShr || node.op == LShr) {
    by = guard_.binary(And, by, guard_.i64(width_of(node.type) - 1));
  } else {
    assume(SLt, zero, by);
  }
  if (const Range bounds = wrapped(node, a)) return bounds;
  if (node.op == URem) return {zero, plus(by, -1)};
  if (node.op != SDiv && node.op != AShr) assume(SLe, zero, a.low);
  if (node.op == SRem) return {zero, guard_.binary(SMin, a.high, plus(by, -1))};
  const Op op = node.op == UDiv ? SDiv : node.op == LShr ? AShr : node.op;
  return {guard_.binary(op, a.low, by), guard_.binary(op, a.high, by), a.rises, a.falls};
}

// A pointer to the row `a[id[i]]` stays within that row, whichever it is. One to a loaded column may not.
Range RangeQuery::checked(const Node& check) {
  const Range own = range(check.operand(0));
  if (own || !trusts_checks_ || !invariants_.holds_for(check.operand(1))) return own;
  uses_interior = true;
  return {guard_.i64(0), plus(range(check.operand(1)).low, -1), new_counter()};
}

Range RangeQuery::compute(const Node& node) {
  switch (node.op) {
    case LaunchIndex:
      return {guard_.on_axis(BoxFirst, node.immediate), guard_.on_axis(BoxLast, node.immediate),
              std::uint64_t{1} << node.immediate};
    case ThreadIndex:
      return {guard_.i64(0), guard_.i64(invariants_.module().group[node.immediate] - 1),
              std::uint64_t{1} << (max_launch_rank + node.immediate)};
    case Parameter: return carried(node);
    case Sub: {
      const Range bounds = fitting(node, arithmetic(node));
      return bounds ? bounds : cancelled(node);
    }
    case Add:
    case Mul:
    case Shl: return fitting(node, arithmetic(node));
    case Trunc: return fitting(node, range(node.operand(0)));
    case ZExt: {
      const Range bounds = range(node.operand(0));
      const Type narrow = node.operand(0)->type;
      // A table may be shorter than a byte's range. On a GPU all checks then return, which only a short kernel can
      // afford.
      constexpr std::size_t short_kernel = 40;
      if (!bounds && width_of(narrow) <= 8 &&
          (interior_ || count_nodes(invariants_.module().entry().region()) <= short_kernel))
        return {guard_.i64(0), guard_.i64(static_cast<std::int64_t>(mask_of(narrow)))};
      if (!bounds) return {};
      assume(SLe, guard_.i64(0), bounds.low);
      exact.insert(&node);
      return bounds;
    }
    case SMin:
    case SMax: return clamp(node);
    case SDiv:
    case UDiv:
    case SRem:
    case URem:
    case AShr:
    case LShr: return quotient(node);
    case And:
      if (is_masked_remainder(node) && invariants_.holds_for(node.operand(1))) {
        Node* mask = range(node.operand(1)).low;
        assume(SLe, guard_.i64(0), mask);
        return {guard_.i64(0), mask};
      }
      if (!node.operand(1)->is_constant() || node.operand(1)->integer() < 0) return {};
      return {guard_.i64(0), guard_.i64(node.operand(1)->integer())};
    default: return is_range_check(node.op) ? checked(node) : Range{};
  }
}

}  // namespace kc::analysis
