#include "compiler/schedule/cpu/vector_plan.hpp"

#include <algorithm>
#include <utility>

#include "compiler/analysis/loop_counter.hpp"
#include "compiler/analysis/stack_frame.hpp"
#include "compiler/schedule/cpu/cost.hpp"
#include "compiler/schedule/cpu/thresholds.hpp"
#include "compiler/schedule/lower.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::schedule {
namespace {

using namespace ir;
using analysis::Uniformity;
using analysis::Variation;

using Limits = CpuThresholds;

bool is_loop(const Node& node) { return node.op == Op::Loop; }
int words_of(Type type) { return (size_of(type) + 3) / 4; }

/// Whether any of the loop's accesses would be a gather or a scatter.
bool has_gathers(const Node& loop, const Uniformity& uniformity) {
  return contains(loop.regions[0], [&](const Node& node) {
    if (!node.accesses_memory()) return false;
    const Variation offset = uniformity.of(node.operand(1));
    return !offset.is_uniform() && !offset.is_linear(size_of(node.accessed_type()));
  });
}

/// Whether LLVM can vectorise this loop, with contiguous accesses: it has one test, and does nothing but compute, load
/// and store. A sum of floats needs fast_math, and a store needs to know that arrays are disjoint.
bool can_vectorise_trips(const Module& module, const Node& loop, const VectorPlan& plan) {
  const Node* next = next_of(loop);
  int tests = 0;
  for (const Node* node : loop.regions[0]) {
    const bool is_plain = node->kind() == Kind::Pure
                              ? node->op != Op::Math
                              : node->op == Op::Load || node == next || (node->op == Op::Store && plan.disjoint);
    if (!is_plain && !(leaving_arm(*node) && ++tests == 1)) return false;
  }
  if (!next) return false;
  std::map<const Node*, Variation> given;
  for (const Node* parameter : loop.parameters) {
    const Node* following = next->operand(index_in_owner(*parameter));
    const bool adds = following->op == Op::Add && std::ranges::count(following->operands, parameter) == 1;
    const bool accumulates = adds || (following->op == Op::Fma && following->operand(2) == parameter);
    if (!accumulates || (is_float(parameter->type) && !plan.fast_math)) return false;
    const Node* step = analysis::counter_step(*parameter);
    given[parameter] = step && step->is_constant() ? Variation::linear(step->integer()) : Variation::varying();
  }
  const Uniformity across_trips(module, [&](const Node& node) {
    const auto found = given.find(&node);
    return found == given.end() ? std::nullopt : std::optional(found->second);
  });
  return !has_gathers(loop, across_trips);
}

/// Whether masked code would take LLVM many seconds to compile, as a switch with hundreds of cases does.
bool is_too_divergent(const Module& module, const Uniformity& uniformity) {
  return count_nodes(module, [&](const Node& node) { return uniformity.diverges(node); }) >
         Limits::divergent_constructs;
}

/// The group's last axis that fills a vector, or else its longest.
int thread_lane_axis(const Module& body, int lanes) {
  int best = 0;
  for (int axis = 1; axis < body.rank(); ++axis)
    if (body.group[axis] >= std::min<std::int64_t>(body.group[best], lanes)) best = axis;
  return best;
}

/// How many vectors run at once. Each operation waits for the one before it, and several vectors hide that wait while
/// the values that they carry fit in the registers.
int vectors_in_flight(int carried_words, bool diverges) {
  return carried_words == 1 && !diverges ? 4 : carried_words <= 4 ? 2 : 1;
}

/// What the choice of lanes depends on.
struct LoopProfile {
  LoopProfile(const Module& body, const Uniformity& uniformity, const VectorPlan& plan) {
    walk(body, [&](const Node& node) {
      ++size;
      calls_maths = calls_maths || node.op == Op::Math;
      has_doubles = has_doubles || node.type == Type::F64;
      if (!is_loop(node) || contains(node.regions[0], is_loop)) return;
      const bool loop_gathers = has_gathers(node, uniformity);
      ++innermost_loops;
      better_across_trips += loop_gathers && can_vectorise_trips(body, node, plan);
      gathers = gathers || loop_gathers;
      diverges = diverges || uniformity.diverges(node);
      int words = 0;
      for (const Node* parameter : node.parameters)
        words += uniformity.of(parameter).is_varying() ? words_of(parameter->type) : 0;
      carried_words = std::max(carried_words, words);
    });
    is_small = size <= Limits::operations_to_copy && body.functions.size() == (body.is_reduction() ? phase_count : 1);
  }

  std::size_t size = 0;
  int innermost_loops = 0, better_across_trips = 0, carried_words = 0;
  bool diverges = false, gathers = false, calls_maths = false, has_doubles = false, is_small = false;
};

VectorPlan::Reason reason_for_one_lane(const Module& body, const Schedule& schedule, const VectorPlan& plan,
                                       const LoopProfile& profile, const Uniformity& uniformity) {
  if (schedule.has(Step::Scalar)) return VectorPlan::Reason::Forced;
  if (schedule.has(Step::Vector)) return VectorPlan::Reason::None;
  if (is_too_divergent(body, uniformity)) return VectorPlan::Reason::Divergent;
  // The lanes of a reduction decide its order, so only fast_math lets them depend on more than the kernel's source.
  if (body.is_reduction() && !plan.fast_math) return VectorPlan::Reason::None;
  // The scalar maths functions round differently, which would show as a seam.
  if (schedule.has(Step::Edge) && !profile.calls_maths && profile.innermost_loops == 0) return VectorPlan::Reason::Edge;
  if (profile.innermost_loops > 0 && profile.better_across_trips == profile.innermost_loops)
    return VectorPlan::Reason::InnerLoop;
  const Accesses accesses(body, uniformity, plan.lanes, plan.disjoint);
  const bool is_cheaper =
      estimate_cost(body, uniformity, accesses, 1) < estimate_cost(body, uniformity, accesses, plan.lanes);
  return is_cheaper ? VectorPlan::Reason::Cheaper : VectorPlan::Reason::None;
}

int vectors_for(const Module& body, const Module& source, const Schedule& schedule, const VectorPlan& plan,
                const LoopProfile& profile) {
  if (schedule.vector_axis.is_short) return 1;
  if (body.is_reduction()) {
    int words = 0;
    for (const Type part : body.accumulator) words += words_of(part);
    return is_loop_free(source) ? vectors_in_flight(words, false) : 1;
  }
  if (profile.gathers || !profile.is_small || schedule.has(Step::Edge)) return 1;
  if (body.group.empty() && analysis::stack_frame_of(body, Op::Private).size > 0) return 1;
  int vectors = profile.carried_words > 0 ? vectors_in_flight(profile.carried_words, profile.diverges) : 1;
  // A maths function is one long chain, or a call that empties the registers anyway. Those of several vectors overlap.
  if (profile.calls_maths && profile.innermost_loops == 0 && profile.size <= Limits::operations_with_maths)
    vectors = profile.has_doubles ? 2 : 4;
  while (vectors > 1 && !body.group.empty() && body.group[plan.lane_axis] % (vectors * plan.lanes) != 0) vectors /= 2;
  return vectors;
}

/// The words of a vector that its registers can carry, with a quarter left for the rest.
int room_for_carried(const VectorPlan& plan) { return (plan.vector_bytes == 64 ? 32 : 16) * 3 / 4; }

}  // namespace

Uniformity::Seeds lane_seeds(const Module& body, int axis) {
  if (!body.group.empty()) return Uniformity::along_thread_axis(axis);
  if (!body.is_reduction()) return Uniformity::along_axis(axis);
  return [&body, others = Uniformity::along_axis(axis)](const Node& node) {
    const bool is_accumulator = node.op == Op::Parameter && (node.owner == &body.functions[step_phase].body() ||
                                                             node.owner == &body.functions[combine_phase].body());
    return is_accumulator ? std::optional(Variation::varying()) : others(node);
  };
}

bool is_loop_free(const Module& module) {
  return !contains(module, [](const Node& node) { return node.op == Op::Loop || node.op == Op::Call; });
}

// Neighbours on the axis before the lanes are worth running together if they share a good part of their loads.
CoarseningChoice choose_coarsening(const Module& body, const VectorPlan& plan) {
  const bool is_scalar = plan.lanes == 1;
  if (is_scalar ? plan.reason != VectorPlan::Reason::InnerLoop : plan.lane_axis == 0) return {};
  const LoopProfile profile(body, Uniformity(body, lane_seeds(body, plan.lane_axis)), plan);
  Coarsening block{.axis = is_scalar ? plan.lane_axis : plan.lane_axis - 1,
                   .count = profile.carried_words * 4 <= room_for_carried(plan) ? 4 : 2};
  // Where they read neighbouring elements, as in a transpose, more of them use more of each cache line.
  if (profile.size <= Limits::operations_to_repeat && profile.innermost_loops == 0 && !is_scalar) block.count = 8;
  if (profile.size * block.count > Limits::operations_to_copy || !transforms::can_jam(body, block.axis)) return {};
  if (profile.carried_words * block.count > room_for_carried(plan)) return {.coarsening = block};

  Module jammed = copy_of(body);
  transforms::jam(jammed, block);
  const auto loads_of = [&](const Module& module) {
    const Uniformity uniformity(module, lane_seeds(module, plan.lane_axis));
    return count_loads(module, Accesses(module, uniformity, plan.lanes, plan.disjoint), plan.lanes);
  };
  return {.coarsening = block, .pays = loads_of(jammed) < Limits::loads_left * block.count * loads_of(body)};
}

VectorPlan plan_vectors(const Module& body, const SpecialisedKernel& kernel, const Target& target,
                        const Schedule& schedule) {
  const int width = target.vector_bytes / 4;
  VectorPlan plan{.lane_axis = body.group.empty() ? schedule.vector_axis.axis : thread_lane_axis(body, width),
                  .lanes = width,
                  .vector_bytes = target.vector_bytes,
                  .fast_math = kernel.assumptions().fast_math,
                  .disjoint = kernel.assumptions().disjoint};
  const Uniformity uniformity(body, lane_seeds(body, plan.lane_axis));
  const LoopProfile profile(body, uniformity, plan);

  plan.reason = reason_for_one_lane(body, schedule, plan, profile, uniformity);
  const bool is_vectorised = plan.reason == VectorPlan::Reason::None;
  const int costed_lanes = is_vectorised ? width : 1;
  plan.cost = estimate_cost(body, uniformity, Accesses(body, uniformity, costed_lanes, plan.disjoint), costed_lanes) /
              Limits::instructions_per_nanosecond;
  plan.lanes = is_vectorised ? width * vectors_for(body, kernel.source(), schedule, plan, profile) : 1;
  plan.keeps_order = plan.fast_math && profile.calls_maths && plan.lanes > width;

  const bool takes_whole_blocks = schedule.has(Step::Coarsen) || schedule.has(Step::Unroll);
  plan.unmasked_main = plan.lanes == 1 || takes_whole_blocks || (!schedule.has(Step::Edge) && profile.is_small);
  plan.masked_tail = !takes_whole_blocks;
  const bool is_straight = profile.innermost_loops == 0 && !schedule.vector_axis.is_short;
  if (schedule.has(Step::Prove) && !takes_whole_blocks && is_straight && profile.size <= Limits::operations_to_repeat &&
      plan.lanes <= width && !profile.calls_maths && body.functions.size() == 1)
    plan.repeats = 4;
  plan.loop_axes = body.rank() - schedule.has(Step::Unroll);

  if (schedule.has(Step::Coarsen)) {
    plan.block = schedule.coarsening;
    if (plan.lanes == width && is_straight && profile.size > Limits::operations_to_repeat && !profile.has_doubles)
      plan.lanes *= 2;
    while (plan.lanes > width && profile.carried_words * plan.block.count * plan.lanes / width > room_for_carried(plan))
      plan.lanes /= 2;
  }
  return plan;
}

}  // namespace kc::schedule
