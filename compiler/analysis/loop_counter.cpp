#include "compiler/analysis/loop_counter.hpp"

#include <bit>

#include "compiler/analysis/ranges.hpp"

namespace kc::analysis {

using namespace ir;
using enum Op;

namespace {

/// Whether a long step of an unsigned counter may wrap round, and so miss the values that end the loop.
bool may_step_over_end(const CountedLoop& loop) {
  if (loop.extension) return true;
  if (loop.step < 0) {
    const auto least = static_cast<Bits>(-loop.step - (loop.relation == ULt));
    return !loop.bound->is_constant() || loop.bound->immediate < least;
  }
  // From near 0, a counter of 64 bits would take months.
  const Node* first = start_value(*loop.counter);
  return first->type != Type::I64 || !first->is_constant() || first->immediate > UINT32_MAX || loop.offset < 0 ||
         loop.offset > UINT32_MAX;
}

}  // namespace

std::optional<CountedLoop> CountedLoop::of(const Node& loop) {
  if (loop.op != Loop || !next_of(loop)) return std::nullopt;
  const Region& region = loop.regions[0];
  const Node* test = *std::ranges::find_if(region, [](const Node* node) { return node->kind() != Kind::Pure; });
  const std::optional<std::size_t> arm = leaving_arm(*test);
  if (!arm) return std::nullopt;
  const Node *exit = test->regions[*arm][0], *condition = test->operand(0);
  const auto is_final = [&](const Node* value) { return value->owner == &loop || is_defined_before(value, loop); };
  const auto leaves = [&](const Node& node) { return node.op == Exit && node.owner->id <= loop.id; };
  if (exit->op != Exit || exit->owner != &loop || !std::ranges::all_of(exit->operands, is_final) ||
      count_nodes(region, leaves) != 1)
    return std::nullopt;

  std::vector<Fact> facts;
  add_facts(facts, condition, *arm == 1);
  if (facts.empty() || condition->operand(0)->type == Type::I1 || (facts.size() > 1 && facts[0].relation != Ne))
    return std::nullopt;
  const bool is_bound_first = is_defined_before(condition->operand(0), loop);
  CountedLoop found{
      test, exit, condition->operand(is_bound_first), condition->operand(!is_bound_first), 0, 0, {}, facts[0].relation};
  const Node*& counter = found.counter;
  if (counter->has_constant(Add) && counter->operand(0)->op == Parameter) {
    found.offset = counter->operand(1)->integer();
    counter = counter->operand(0);
  } else if (counter->op == SExt || counter->op == ZExt) {
    found.extension = counter->op;
    counter = counter->operand(0);
  }
  const Node* step = counter->owner == &loop ? counter_step(*counter) : nullptr;
  constexpr std::int64_t longest_step = 1 << 12;
  if (!step || !step->is_constant() || step->is(0) || step->integer() > longest_step ||
      step->integer() < -longest_step || width_of(counter->type) < 32 || !is_defined_before(found.bound, loop))
    return std::nullopt;
  found.step = step->integer();

  // The rest are loops whose counters wrap, which is defined for unsigned ones.
  const auto length = static_cast<std::uint64_t>(std::abs(found.step));
  if (found.relation == Ne) return std::has_single_bit(length) ? std::optional(found) : std::nullopt;
  const bool is_counter_less = is_bound_first == (*arm == 0);
  const bool is_unsigned = found.relation == ULt || found.relation == ULe || found.extension == ZExt;
  if (is_counter_less != (found.step > 0) || (is_unsigned && length > 1 && may_step_over_end(found)))
    return std::nullopt;
  return found;
}

Node* CountedLoop::trips(Builder& b, Node* first, Node* limit) const {
  first = b.resize(b.add(first, b.constant(first->type, offset)), limit->type, extension == SExt);
  Node *behind = step > 0 ? first : limit, *ahead = step > 0 ? limit : first;
  Node *distance = b.resize(b.sub(ahead, behind), Type::I64, false), *length = b.i64(std::abs(step));
  if (relation == Ne) return b.binary(UDiv, distance, length);
  if (relation == SLt || relation == ULt) distance = b.sub(distance, b.i64(1));
  return b.select(b.compare(relation, behind, ahead), b.add(b.binary(UDiv, distance, length), b.i64(1)), b.i64(0));
}

}  // namespace kc::analysis
