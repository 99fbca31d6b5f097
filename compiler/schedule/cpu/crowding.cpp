#include "compiler/schedule/cpu/crowding.hpp"

#include <set>
#include <utility>

#include "compiler/analysis/ranges.hpp"
#include "compiler/schedule/cpu/cost.hpp"

namespace kc::schedule {
namespace {

using namespace ir;
using enum Op;

// Addresses a page apart share a set of the first-level cache, which has 8 lines or more on every x86-64.
constexpr std::int64_t page = 4096, ways = 8;

// What a miss takes, in simple instructions. A store must also write the line back.
constexpr double missed_load = 12, missed_store = 32;

// Near a tie, one row at a time is faster, since the CPU prefetches a few streams better than dozens.
constexpr double preference_for_one_row = 0.75;

/// The accesses in loops at which each lane has a row of its own, and how far apart those rows are.
class RowWalks {
 public:
  RowWalks(const Module& body, const VectorPlan& plan, const Accesses& accesses, Builder& test)
      : invariants_(body, body.entry(), test, false), b_(test), axis_(plan.lane_axis) {
    search(body.entry().region(), accesses, false);
  }

  std::vector<std::pair<const Node*, Node*>> distances;

 private:
  void search(const Region& region, const Accesses& accesses, bool in_loop) {
    for (const Node* node : region) {
      for (const Region& inner : node->regions) search(inner, accesses, in_loop || node->op == Loop);
      if (!in_loop || !node->is_load_or_store() || node->operand(0)->op != Argument ||
          accesses.pattern_of(*node) <= Accesses::Pattern::Contiguous)
        continue;
      Node* distance = step_of(node->operand(1));
      if (!distance->is_constant() || (!distance->is(0) && distance->immediate % (page / ways) == 0))
        distances.emplace_back(node, distance);
    }
  }

  /// What the next launch index adds to the value, apart from what it loads or chooses.
  Node* step_of(const Node* value, int depth = 12) {
    if (value->op == LaunchIndex) return b_.i64(std::cmp_equal(value->immediate, axis_));
    if (depth == 0) return b_.i64(0);
    if (Node* known = find_or(steps_, value)) return known;
    const auto operand = [&](std::size_t i) { return step_of(value->operand(i), depth - 1); };
    Node* step = b_.i64(0);
    if (value->op == Add || value->op == Sub) {
      Node* left = operand(0);
      step = b_.binary(value->op, left, operand(1));
    } else if (value->op == SExt || value->op == ZExt || value->op == Trunc || is_range_check(value->op)) {
      step = operand(0);
    } else if (value->op == Parameter && value->owner->op == Loop) {
      step = step_of(analysis::start_value(*value), depth - 1);
    } else if (value->op == Mul) {
      const bool side = invariants_.holds_for(value->operand(1));
      if (invariants_.holds_for(value->operand(side)))
        step = b_.mul(operand(!side), b_.resize(invariants_.in_guard(value->operand(side)), Type::I64, true));
    }
    return steps_[value] = step;
  }

  analysis::Invariants invariants_;
  Builder& b_;
  int axis_;
  std::map<const Node*, Node*> steps_;
};

/// What the misses add to the cost of an index.
double cost_of_misses(const Module& body, const VectorPlan& plan, const Lanes& lanes, const RowWalks& walks) {
  std::map<const Node*, int> tiled;
  find_row_walks(body, lanes, plan.lanes, &tiled);
  std::map<const Node*, double> costs;
  for (const auto& [access, distance] : walks.distances) {
    const Tile* tile = lanes.accesses.tile_of(*access);
    const auto at_once = tile ? static_cast<int>(tile->part) : find_or(tiled, access, 1);
    // A whole line's worth mostly lies in two lines.
    const int served = std::min<int>(at_once, cache_line / 2 / size_of(access->accessed_type()));
    costs[access] = (access->op == Load ? missed_load : missed_store) / served;
  }
  return count_runs(body.entry().region(), [&](const Node& node) { return find_or(costs, &node); });
}

}  // namespace

StepSet remedy_for_crowding(const Module& body, const VectorPlan& plan, const Lanes& lanes, double cost_of_leaving) {
  Function unused("test", {}, {});
  Builder b(unused);
  const RowWalks walks(body, plan, lanes.accesses, b);
  if (walks.distances.empty()) return {};
  VectorPlan by_lines = plan;
  by_lines.takes_lines = true;
  const double misses = cost_of_misses(body, plan, lanes, walks);
  const double fewer = cost_of_misses(body, by_lines, Lanes(body, by_lines), walks);
  if (preference_for_one_row * cost_of_leaving < fewer) return StepSet::of({Step::InnerLoops});
  return fewer < misses ? StepSet::of({Step::WholeLines}) : StepSet();
}

Node* is_crowded(const Module& body, const VectorPlan& plan, Builder& b) {
  const Lanes lanes(body, plan);
  const RowWalks walks(body, plan, lanes.accesses, b);
  std::set<const Node*> arrays;
  Node* load = b.i64(0);  // On one set, in lines for each lane, times `page`.
  for (const auto& [access, distance] : walks.distances) {
    if (!arrays.insert(access->operand(0)).second) continue;
    Node* alignment = b.both(distance, b.sub(b.i64(0), distance));
    load = b.add(load, b.binary(UMin, alignment, b.i64(page)));
  }
  return b.compare(ULt, b.i64(ways * page / plan.lanes), load);
}

}  // namespace kc::schedule
