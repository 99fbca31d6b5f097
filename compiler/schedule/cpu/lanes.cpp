#include "compiler/schedule/cpu/lanes.hpp"

#include "compiler/schedule/cpu/cost.hpp"
#include "compiler/schedule/cpu/divisions.hpp"
#include "compiler/schedule/cpu/thresholds.hpp"

namespace kc::schedule {
namespace {

using namespace ir;
using analysis::Uniformity;
using analysis::Variation;
using Limits = CpuThresholds;

/// Lanes are consecutive launch indices or threads.
Uniformity::Seeds index_seeds(const Module& body, int axis, std::vector<const Node*> divisions) {
  if (!body.group.empty()) return Uniformity::along_thread_axis(axis);
  if (!body.is_reduction() && divisions.empty()) return Uniformity::along_axis(axis);
  return [&body, divisions = std::move(divisions), others = Uniformity::along_axis(axis)](const Node& node) {
    if (node.kind() == Kind::Pure && std::ranges::count(divisions, &node))
      return std::optional(Variation::linear(is_remainder(node)));
    const bool is_accumulator =
        body.is_reduction() && node.op == Op::Parameter &&
        (node.owner == &body.functions[step_phase].body() || node.owner == &body.functions[combine_phase].body());
    return is_accumulator ? std::optional(Variation::varying()) : others(node);
  };
}

/// Lists the loops by how many levels of loops they hold. Returns one more than the most of those.
std::size_t list_by_height(const Region& region, std::vector<Values>& loops) {
  std::size_t most = 0;
  for (Node* node : region) {
    std::size_t height = 0;
    for (const Region& inner : node->regions) height = std::max(height, list_by_height(inner, loops));
    if (node->op == Op::Loop && height < loops.size()) loops[height].push_back(node);
    most = std::max(most, height + (node->op == Op::Loop));
  }
  return most;
}

/// Several vectors hide the wait for a total or a maths function, and fill a register with narrow elements.
int vectors_for(const Node& loop, const LaneLoop& lanes, const Accesses& accesses, const VectorPlan& plan) {
  const auto is_scattered = [&](const Node& node) {
    return node.op == Op::Loop || (node.accesses_memory() && accesses.pattern_of(node) > Accesses::Pattern::Transposed);
  };
  if (contains(loop.regions[0], is_scattered) || !lanes.seldom_changes) return 1;
  const auto moves_words = [](const Node& node) {
    return node.accesses_memory() && size_of(node.accessed_type()) <= 4;
  };
  int carried = 0, vectors = contains(loop.regions[0], moves_words) ? 4 : 2;
  for (const auto& [parameter, operation] : lanes.reductions) carried += words_of(parameter->type);
  for (const analysis::Choice& choice : lanes.choices) {
    carried += words_of(lanes.counted.counter->type);
    for (const Node* parameter : choice.parameters) carried += words_of(parameter->type);
  }
  // Bytes fill a register even if the loop is expected to be short, unless it is known to be.
  const auto moves_more = [](const Node& node) { return node.accesses_memory() && size_of(node.accessed_type()) > 1; };
  const bool may_be_long = !contains(loop.regions[0], moves_more) && !constant_trips(lanes.counted);
  while (vectors > 1 && (vectors * carried > room_for_carried(plan) ||
                         vectors * count_nodes(loop.regions[0]) > Limits::operations_with_maths ||
                         (!may_be_long && vectors * plan.lanes > expected_trips(loop))))
    vectors /= 2;
  return vectors;
}

/// Tiles are cut for whole vectors.
bool needs_whole_vectors(const Node& loop, const Accesses& accesses) {
  return contains(loop.regions[0], [&](const Node& node) {
    return node.op == Op::Math || (node.accesses_memory() && accesses.pattern_of(node) > Accesses::Pattern::Contiguous);
  });
}

void choose_widths(const Node& loop, LaneLoop& lanes, const Accesses& accesses, const VectorPlan& plan) {
  lanes.lanes = plan.lanes;
  lanes.vectors = vectors_for(loop, lanes, accesses, plan);
  if (plan.lanes < Limits::fewest_lanes || needs_whole_vectors(loop, accesses)) return;
  lanes.has_short_vectors = lanes.is_tested() && lanes.reductions.empty() && lanes.choices.empty();
  if (plan.lanes >= 2 * Limits::fewest_lanes && constant_trips(lanes.counted) == plan.lanes / 2) lanes.lanes /= 2;
}

/// In each nest, the loops that gain most from having the lanes.
class LoopChooser {
 public:
  LoopChooser(const Module& body, const VectorPlan& plan) {
    std::vector<Values> by_height(Limits::tallest_lane_loop + 1);
    for (const Function& function : body.functions) list_by_height(function.region(), by_height);
    const Uniformity across_launch(body, index_seeds(body, plan.lane_axis, {}));
    const Accesses one_lane(body, across_launch, 1, plan.disjoint);
    Estimator scalar(body, across_launch, one_lane, 1);
    const analysis::Aliasing aliasing(body, plan.disjoint);
    for (const Values& loops : by_height) {
      LaneLoops candidates;
      for (const Node* loop : loops)
        if (auto lanes = LaneLoop::of(*loop, plan.fast_math)) candidates.emplace(loop, std::move(*lanes));
      if (candidates.empty()) continue;
      for (const Function& function : body.functions) find_running_sums(function.region(), candidates);
      const Uniformity uniformity(body, trip_seeds(body, candidates));
      const Accesses accesses(body, uniformity, plan.lanes, plan.disjoint, false);
      Estimator wide(body, uniformity, accesses, plan.lanes);
      for (auto& [loop, lanes] : candidates) {
        if (!has_independent_trips(*loop, uniformity, plan.disjoint, true)) {
          std::optional<analysis::Overlaps> overlaps = analysis::Overlaps::of(*loop, uniformity, aliasing, plan.lanes);
          if (!overlaps) continue;
          lanes.overlaps = std::move(*overlaps);
        }
        choose_widths(*loop, lanes, accesses, plan);
        const double before = scalar.of_construct(*loop, false), after = wide.of_lane_loop(*loop, lanes);
        if (after > Limits::gain_along_loops * before) continue;
        savings_[loop] = before - after;
        possible_.emplace(loop, std::move(lanes));
      }
    }
  }

  /// Adds the best loops of the region, and returns what they save each time that it runs.
  double choose(const Region& region, LaneLoops& chosen) const {
    double total = 0;
    for (const Node* node : region) {
      LaneLoops inner;
      double saving = 0;
      for (const Region& part : node->regions) saving += choose(part, inner);
      if (node->op == Op::Loop) saving *= expected_trips(*node);
      if (find_or(savings_, node) > saving) {
        saving = savings_.at(node);
        inner = {{node, possible_.at(node)}};
      }
      chosen.merge(inner);
      total += saving;
    }
    return total;
  }

 private:
  LaneLoops possible_;
  std::map<const Node*, double> savings_;
};

LaneLoops choose_loops(const Module& body, const VectorPlan& plan, double& saving) {
  LaneLoops chosen;
  const LoopChooser chooser(body, plan);
  for (const Function& function : body.functions) saving += chooser.choose(function.region(), chosen);
  return chosen;
}

}  // namespace

Lanes::Lanes(const Module& body, const VectorPlan& plan)
    : loops(plan.along_loops ? choose_loops(body, plan, saving) : LaneLoops()),
      divisions(plan.cuts_rows ? find_divisions(body, plan.lane_axis) : std::vector<const Node*>()),
      uniformity(body, plan.index_lanes() > 1 ? index_seeds(body, plan.lane_axis, divisions) : trip_seeds(body, loops)),
      accesses(body, uniformity, std::min(plan.lanes, plan.vector_bytes / 4), plan.disjoint, !plan.along_loops,
               plan.takes_lines) {
  for (const auto& [loop, form] : loops)
    for (const auto& [total, result] : form.running_sums) running_sums[result] = total;
}

std::map<const Node*, int> find_row_walks(const Module& body, const Lanes& lanes, int width,
                                          std::map<const Node*, int>* accesses) {
  LaneLoops straight;
  walk(body.entry().region(), [&](const Node& loop) {
    const auto counted = loop.op == Op::Loop ? analysis::CountedLoop::of(loop) : std::nullopt;
    if (!counted || lanes.uniformity.diverges(loop)) return;
    const auto is_plain = [&](const Node* node) {
      return node->kind() == Kind::Pure || node->is_load_or_store() || node == counted->test || node->op == Op::Next;
    };
    if (std::ranges::all_of(loop.regions[0], is_plain)) straight.emplace(&loop, LaneLoop{*counted});
  });
  std::map<const Node*, int> factors;
  if (straight.empty()) return factors;
  const Uniformity across_trips(body, trip_seeds(body, straight));
  for (const auto& [loop, form] : straight) {
    const auto most_trips =
        std::min(static_cast<std::int64_t>(expected_trips(*loop)),
                 static_cast<std::int64_t>(Limits::operations_to_walk_rows / loop->regions[0].size()));
    for (const Node* node : loop->regions[0]) {
      if (!node->is_load_or_store() || lanes.accesses.pattern_of(*node) != Accesses::Pattern::Strided) continue;
      const int size = size_of(node->accessed_type()), factor = lanes.accesses.elements_in_part(size, most_trips);
      const Variation offset = across_trips.of(node->operand(1));
      if ((!offset.is_linear(size) && !offset.is_linear(-size)) || factor < std::min(16 / size, width)) continue;
      factors[loop] = std::max(factors[loop], factor);
      if (accesses) (*accesses)[node] = factor;
    }
  }
  return factors;
}

}  // namespace kc::schedule
