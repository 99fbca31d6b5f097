// The ranges of loop parameters.
#include <algorithm>

#include "compiler/analysis/loop_counter.hpp"
#include "compiler/analysis/ranges.hpp"

namespace kc::analysis {

using namespace ir;
using enum Op;

namespace {

/// The small positive constant by which `sum` exceeds `value`, or else 0.
std::int64_t lead_over(const Node* value, const Node* sum) {
  const std::int64_t lead = sum->has_constant(Add) && sum->operand(0) == value ? sum->operand(1)->integer() : 0;
  return lead > 0 && lead <= INT32_MAX ? lead : 0;
}

/// The most by which `value` exceeds the parameter, if it adds only small constants to it, or truth values.
std::optional<std::int64_t> most_added(const Node* value, const Node& parameter, int depth = 6) {
  if (value == &parameter) return 0;
  if (depth == 0) return std::nullopt;
  const auto is_truth = [](const Node* term) { return term->op == ZExt && term->operand(0)->type == Type::I1; };
  Values sources;
  std::int64_t added = 0;
  if (value->op == Add) {
    const bool is_left = is_truth(value->operand(0));
    sources = {value->operand(is_left)};
    added = is_truth(value->operand(!is_left)) ? 1 : lead_over(sources[0], value);
    if (added == 0) return std::nullopt;
  } else if (value->op == Select) {
    sources = {value->operand(1), value->operand(2)};
  } else if (value->op == Result && value->owner->op == If) {
    for (const Region& arm : value->owner->regions)
      walk(arm, [&](const Node& node) {
        if (node.op == Exit && node.owner == value->owner) sources.push_back(node.operand(index_in_owner(*value)));
      });
  }
  std::optional<std::int64_t> most;
  for (const Node* source : sources) {
    const std::optional<std::int64_t> own = most_added(source, parameter, depth - 1);
    if (!own) return std::nullopt;
    most = std::max(most.value_or(0), *own + added);
  }
  return most;
}

}  // namespace

// What a loop parameter starts as, if that is one value for the whole launch.
Range RangeQuery::fixed_start(const Node& parameter) {
  const Range start = range(start_value(parameter));
  return start && start.low == start.high ? start : Range();
}

// A counter that goes up in steps stops short of a bound that lies between two of them.
void RangeQuery::refine_by_step(const Node& counter, Range& bounds) {
  const Node* step = counter_step(counter);
  // To divide by a variable is worth its time only in a loop over tiles.
  const auto is_loop = [](const Node& node) { return node.op == Loop; };
  if (step->is_constant() ? step->integer() < 2 : !contains(counter.owner->regions[0], is_loop)) return;
  const Range start = fixed_start(counter);
  if (!start) return;
  Node* span = guard_.binary(SMax, guard_.binary(SubSat, bounds.high, start.low), guard_.i64(0));
  assume(SLt, span, guard_.i64(INT64_MAX));
  // A follower's step may be negative, and then nothing is cut.
  Node* length = guard_.binary(SMax, range(step).low, guard_.i64(1));
  bounds.high = guard_.sub(bounds.high, guard_.binary(SRem, span, length));
}

// `k + 4 <= n` bounds a counter that has room for the addition.
void RangeQuery::refine_by_sum(const Node* counter, const Fact& fact, Range& bounds) {
  const std::int64_t ahead = fact.relation == Ne ? 0 : lead_over(counter, fact.left);
  const Range end = ahead > 0 ? range(fact.right) : Range();
  if (!end) return;
  assume(SLt, bounds.high, guard_.i64(signed_max(counter->type) - ahead));
  if (fact.relation == ULt || fact.relation == ULe) assume(SLe, guard_.i64(0), end.low);
  bounds.high =
      guard_.binary(SMin, bounds.high, plus(end.high, -ahead - (fact.relation == SLt || fact.relation == ULt)));
  bounds.rises |= end.rises;
  bounds.falls |= end.falls;
}

// The furthest value that the counter takes, by a test that every trip which repeats has passed.
RangeQuery::Limit RangeQuery::counter_limit(const Node& parameter, const Node& following, const Range& start,
                                            std::int64_t step) {
  const Node& loop = *parameter.owner;
  const bool up = step >= 0;
  std::vector<Fact> tests;
  for (const Node* node : loop.regions[0])
    if (const auto arm = leaving_arm(*node)) add_facts(tests, node->operand(0), *arm == 1);
  for (const Fact& test : tests) {
    const bool on_left = up || test.relation == Ne;
    const Node *tested = on_left ? test.left : test.right, *end = on_left ? test.right : test.left;
    const bool is_direct = tested == &parameter || tested == &following;
    const std::int64_t ahead = is_direct || !up || test.relation == Ne ? 0 : lead_over(&parameter, tested);
    if (!is_direct && ahead == 0) continue;
    // The facts hold on this trip, and would not bound what a limit that changes was on earlier ones.
    if (!is_defined_before(end, loop) && !invariants_.holds_for(end)) continue;
    const Range limit = range(end);
    if (!limit) continue;
    if (test.relation == Ne) {
      const bool unit = step == 1 || step == -1;
      const bool fixed = start.low == start.high && limit.low == limit.high;
      if (step == 0 || tested != &parameter || !(fixed || unit)) continue;
      if (up) {
        assume(SLe, start.high, limit.low);
      } else {
        assume(SLe, limit.high, start.low);
      }
      if (!unit) {
        assume(Eq, guard_.binary(SRem, guard_.sub(limit.low, start.low), guard_.i64(step)), guard_.i64(0));
        Node* distance = up ? guard_.binary(SubSat, limit.low, start.low) : guard_.binary(SubSat, start.low, limit.low);
        assume(SLt, distance, guard_.i64(INT64_MAX));  // So that the difference has not wrapped.
      }
      return {up ? limit.high : limit.low};
    }
    const int strict = test.relation == SLt || test.relation == ULt;
    if (test.relation == ULt || test.relation == ULe) {
      if (!up && (tested != &parameter || step < -INT32_MAX)) continue;
      assume(SLe, guard_.i64(up ? 0 : -step - strict), limit.low);  // Its last step does not pass below 0.
      if (!up) assume(SLe, guard_.i64(0), start.low);
    }
    Node* last = up ? plus(limit.high, -strict) : plus(limit.low, strict);
    if (tested == &following) return {last};
    Node* past = guard_.binary(AddSat, last, up ? range(following.operand(1)).high : guard_.i64(step));
    if (ahead == 0) return {past, true};
    // The tested sum must not wrap, on the first trip or on the last.
    assume(SLt, guard_.binary(SMax, plus(start.high, ahead), past), guard_.i64(signed_max(parameter.type)));
    return {plus(past, -ahead), true};
  }
  return {};
}

// How many trips came before this one, going by a counter with a constant step.
Range RangeQuery::trips_before(const Node& parameter, const Node& leader) {
  const Node* pace = constant_step(leader);
  if (!pace || pace->is(0)) return {};
  const Range led = range(&leader), from = fixed_start(leader);
  if (!led || !from || !unwrapped_.contains(&leader)) return {};
  const bool up = pace->integer() > 0;
  const Range gone = fitting(parameter, up ? combined(Sub, led, from) : combined(Sub, from, led));
  if (!gone) return {};
  Node* length = guard_.binary(MulSat, range(pace).low, guard_.i64(up ? 1 : -1));
  // The trips rise with the leader's own bit, whichever way it counts.
  return {guard_.binary(SDiv, gone.low, length), guard_.binary(SDiv, gone.high, length), gone.rises | gone.falls};
}

// How far a counter has come, going by another of the same loop.
Range RangeQuery::travelled(const Node& parameter, const Node& leader) {
  const Node* step = counter_step(parameter);
  if (counter_step(leader) != step) {
    const Range trips = trips_before(parameter, leader);
    return trips ? fitting(parameter, combined(Mul, trips, range(step))) : trips;
  }
  const Range led = range(&leader), from = fixed_start(leader);
  return led && from ? fitting(parameter, combined(Sub, led, from)) : Range();
}

// A counter with no test of its own, such as a second iterator, keeps pace with one that has.
Range RangeQuery::follower(const Node& parameter, const Range& start) {
  for (const Node* leader : parameter.owner->parameters) {
    const Range gone = leader == &parameter ? Range() : travelled(parameter, *leader);
    if (!gone) continue;
    if (unwrapped_.contains(leader)) unwrapped_.insert(&parameter);
    return fitting(parameter, combined(Add, start, gone));
  }
  return {};
}

Range RangeQuery::counter(const Node& parameter) {
  const Node* step = counter_step(parameter);
  const Range start = range(start_value(parameter));
  if (!start) return {};
  // A step that is not a constant is passed as 0, and must not be negative.
  const std::int64_t constant_step = step->is_constant() ? step->integer() : 0;
  const auto [limit, is_past_test] = counter_limit(parameter, *next_value(parameter), start, constant_step);
  if (!limit) return follower(parameter, start);
  unwrapped_.insert(&parameter);
  Node* by = range(step).low;
  Range bounds = start;
  bounds.rises |= new_counter();
  if (constant_step >= 0) {
    assume(SLe, guard_.i64(0), by);
    bounds.high = guard_.binary(SMax, start.high, limit);
    assume(parameter.type == Type::I64 ? SLt : SLe, is_past_test ? limit : guard_.binary(AddSat, bounds.high, by),
           guard_.i64(signed_max(parameter.type)));
  } else {
    bounds.low = guard_.binary(SMin, start.low, limit);
    assume(SLt, guard_.i64(signed_min(parameter.type)), guard_.binary(AddSat, bounds.low, by));
  }
  return bounds;
}

// A place that some trips advance, as in `if (keep) out[count++] = x`, is furthest on if all of them do.
Range RangeQuery::cursor(const Node& parameter, const Range& start) {
  const std::optional<std::int64_t> most = most_added(next_value(parameter), parameter);
  if (!most) return {};
  for (const Node* leader : parameter.owner->parameters) {
    const Range trips = trips_before(parameter, *leader);
    if (!trips) continue;
    Node* furthest = guard_.binary(MulSat, trips.high, guard_.i64(*most));
    assume(SLt, furthest, guard_.i64(INT64_MAX));
    return fitting(parameter, combined(Add, start, {guard_.i64(0), furthest, trips.rises}));
  }
  return {};
}

// A guess at the last place of a ring, from `(k + 1) % n` or from the test in `if (++k == n) k = 0`.
Node* RangeQuery::end_of_ring(const Node& parameter) {
  const Node* next = next_value(parameter);
  if ((next->op == SRem || next->op == URem || next->op == And) && invariants_.holds_for(next->operand(1)))
    return plus(range(next->operand(1)).low, next->op == And ? 0 : -1);
  if (next->op != Select) return nullptr;
  for (const bool holds : {true, false}) {
    std::vector<Fact> facts;
    add_facts(facts, next->operand(0), holds);
    for (const auto& [relation, moving, end] : facts) {
      const bool is_strict = relation != SLe && relation != ULe, is_before_step = moving == &parameter;
      if ((facts.size() == 1 || relation == Ne) && invariants_.holds_for(end) &&
          (is_before_step || (moving->op == Add && moving->operand(0) == &parameter)))
        return plus(range(end).low, is_before_step - is_strict);
    }
  }
  return nullptr;
}

// By induction: the place starts within the ring, and a trip that finds it there leaves it there.
Range RangeQuery::ring(const Node& parameter, const Range& start) {
  const Range whole{guard_.i64(0), end_of_ring(parameter)};
  if (!whole) return {};
  const Node* next = next_value(parameter);
  std::vector<Range> values{start};
  for (std::size_t arm = 0; arm < (next->op == Select ? 2 : 1); ++arm) {
    std::vector<Fact> facts;
    if (next->op == Select) add_facts(facts, next->operand(0), arm == 0);
    RangeQuery trip(invariants_, std::move(facts), false);
    trip.hypothesis_ = {&parameter, whole};
    if (!values.emplace_back(trip.range(next->op == Select ? next->operand(1 + arm) : next))) return {};
    conditions.insert(conditions.end(), trip.conditions.begin(), trip.conditions.end());
  }
  for (const Range& value : values) {
    assume(SLe, whole.low, value.low);
    assume(SLe, value.high, whole.high);
  }
  return {whole.low, whole.high, new_counter()};
}

Range RangeQuery::carried(const Node& parameter) {
  if (hypothesis_.parameter == &parameter) return hypothesis_.range;
  if (const Node* step = counter_step(parameter); step && invariants_.holds_for(step)) return counter(parameter);
  if (!interior_ || parameter.owner->op != Loop || !next_of(*parameter.owner)) return {};
  // These ranges are the worst case, which a correct program need not leave room for.
  const Range start = range(start_value(parameter));
  Range bounds = start ? cursor(parameter, start) : start;
  if (start && !bounds) bounds = ring(parameter, start);
  uses_interior = uses_interior || bounds;
  return bounds;
}

}  // namespace kc::analysis
