#include "compiler/schedule/cpu/vector_plan.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/analysis/provenance.hpp"
#include "compiler/analysis/search_loops.hpp"
#include "compiler/analysis/stack_frame.hpp"
#include "compiler/schedule/cpu/cost.hpp"
#include "compiler/schedule/cpu/crowding.hpp"
#include "compiler/schedule/cpu/divisions.hpp"
#include "compiler/schedule/cpu/lanes.hpp"
#include "compiler/schedule/cpu/thresholds.hpp"
#include "compiler/schedule/lower.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::schedule {
namespace {

using namespace ir;

using Limits = CpuThresholds;

bool is_loop(const Node& node) { return node.op == Op::Loop; }
bool is_search(const Node& node) { return analysis::SearchLoop::of(node).has_value(); }

/// Whether masked code would take LLVM many seconds to compile, as a switch with hundreds of cases does, or
/// hundreds of accesses that are made lane by lane.
bool is_too_divergent(const Module& module, const Lanes& lanes) {
  const auto diverges = [&](const Node& node) { return lanes.uniformity.diverges(node); };
  const auto is_scattered = [&](const Node& node) {
    return node.accesses_memory() && lanes.accesses.pattern_of(node) > Accesses::Pattern::Transposed &&
           !lanes.accesses.tile_of(node);
  };
  return count_nodes(module, diverges) > Limits::divergent_constructs ||
         count_nodes(module, is_scattered) > Limits::scattered_accesses;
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
  LoopProfile(const Module& body, const Lanes& lanes) {
    walk(body, [&](const Node& node) {
      ++size;
      calls_maths = calls_maths || node.op == Op::Math;
      has_doubles = has_doubles || node.type == Type::F64;
      if (node.accesses_memory()) note_access(node, lanes.accesses);
      if (!is_loop(node) || contains(node.regions[0], is_loop)) return;
      ++innermost_loops;
      gathers = gathers || contains(node.regions[0], [&](const Node& inner) {
                  return inner.accesses_memory() && lanes.accesses.pattern_of(inner) > Accesses::Pattern::Contiguous;
                });
      scatters = scatters || contains(node.regions[0], [&](const Node& inner) {
                   return inner.op == Op::Store && lanes.accesses.pattern_of(inner) > Accesses::Pattern::Transposed;
                 });
      diverges = diverges || lanes.uniformity.diverges(node);
      int words = 0;
      for (const Node* parameter : node.parameters)
        words += lanes.uniformity.of(parameter).is_varying() ? words_of(parameter->type) : 0;
      carried_words = std::max(carried_words, words);
    });
    is_small = size <= Limits::operations_to_copy && body.functions.size() == (body.is_reduction() ? phase_count : 1);
  }

  void note_access(const Node& access, const Accesses& accesses) {
    const Accesses::Pattern pattern = accesses.pattern_of(access);
    const Tile* tile = accesses.tile_of(access);
    has_local_array = has_local_array || access.operand(0)->op == Op::Private;
    if (pattern == Accesses::Pattern::Contiguous || (tile && tile->is_dense)) {
      narrowest = std::min(narrowest, size_of(access.accessed_type()));
    } else if (pattern == Accesses::Pattern::Gathered || !access.is_load_or_store()) {
      is_scattered = true;
    }
  }

  std::size_t size = 0;
  int innermost_loops = 0, carried_words = 0;
  int narrowest = 4;                       ///< The bytes of an element that is moved in whole vectors.
  bool gathers = false, scatters = false;  ///< In an innermost loop.
  bool has_local_array = false;
  bool is_scattered = false, diverges = false, calls_maths = false, has_doubles = false, is_small = false;
};

/// What forbids lanes along the launch, or makes them needless, whatever they would cost.
VectorPlan::Reason reason_for_one_index(const Module& body, const Schedule& schedule, const VectorPlan& plan,
                                        const LoopProfile& profile, const Lanes& lanes) {
  if (schedule.has(Step::Scalar) || schedule.has(Step::InnerLoops)) return VectorPlan::Reason::Forced;
  if (schedule.has(Step::Vector)) return VectorPlan::Reason::None;
  if (is_too_divergent(body, lanes)) return VectorPlan::Reason::Divergent;
  if (body.is_reduction() && !plan.fast_math) return VectorPlan::Reason::None;
  // The scalar maths functions round differently, which would show as a seam.
  if (schedule.has(Step::Edge) && !profile.calls_maths && profile.innermost_loops == 0) return VectorPlan::Reason::Edge;
  return !body.group.empty() && body.group_size() == 1 && !profile.calls_maths ? VectorPlan::Reason::Cheaper
                                                                               : VectorPlan::Reason::None;
}

/// Whether such loops gain from arithmetic in 16 bits. LLVM has better instructions for a sum of products of bytes.
bool stores_bytes_and_sums_nothing(const LaneLoops& loops) {
  const auto stores_byte = [](const Node& node) { return node.op == Op::Store && node.accessed_type() == Type::I8; };
  return std::ranges::all_of(loops, [](const auto& loop) { return loop.second.reductions.empty(); }) &&
         std::ranges::any_of(loops, [&](const auto& loop) { return contains(loop.first->regions[0], stores_byte); });
}

/// Short loops spend much of their time on the ends of their lanes. Below how many trips lanes along the launch would
/// be faster, or 0.
int short_trips(const Module& body, const VectorPlan& plan, const Lanes& trips, Estimator scalar, Estimator wide) {
  Estimator along_loops(body, trips.uniformity, trips.accesses, plan.lanes);
  scalar.lane_loops = &trips.loops;
  scalar.along_loops = &along_loops;
  for (int limit = Limits::vectors_in_long_loop * plan.lanes; limit > plan.lanes; limit /= 2) {
    scalar.open_trips = wide.open_trips = along_loops.open_trips = (limit + limit / 2) / 2;
    if (wide.of_index() < scalar.of_index()) return limit;
  }
  return 0;
}

/// Chooses among lanes along the launch, lanes along inner loops, and scalar code, and estimates the time.
void choose_axis(VectorPlan& plan, const Module& body, const Schedule& schedule, const Lanes& lanes,
                 const LoopProfile& profile) {
  Estimator scalar(body, lanes.uniformity, lanes.accesses, 1), wide(body, lanes.uniformity, lanes.accesses, plan.lanes);
  find_row_walks(body, lanes, plan.lanes, &wide.tiled);
  plan.reason = reason_for_one_index(body, schedule, plan, profile, lanes);
  const double scalar_cost = scalar.of_index(), wide_cost = wide.of_index();

  // The lanes of a reduction decide its order, so only fast_math lets them depend on more than the kernel's source.
  const bool is_fixed = schedule.has(Step::Scalar) || schedule.has(Step::Vector) || schedule.has(Step::Unroll) ||
                        (body.is_reduction() && !plan.fast_math);
  VectorPlan along_loops = plan;
  along_loops.along_loops = true;
  along_loops.cuts_rows = false;
  const bool may_have_loops = !is_fixed && profile.innermost_loops > 0 && body.group_size() == 1;
  std::optional<Lanes> trips;
  const double saving = may_have_loops ? trips.emplace(body, along_loops).saving : 0;
  const double loops_cost = std::max(scalar_cost - saving, scalar_cost / (4 * plan.lanes));
  if (plan.reason == VectorPlan::Reason::None && !schedule.has(Step::Vector) &&
      (plan.fast_math || !body.is_reduction())) {
    const bool loses_to_scalar = scalar_cost * (profile.scatters ? Limits::gain_with_scatters : 1) < wide_cost;
    const bool loses_to_loops = saving > 0 && (profile.gathers || profile.diverges || profile.has_local_array) &&
                                loops_cost < Limits::gain_along_loops * wide_cost;
    if (loses_to_scalar || loses_to_loops) plan.reason = VectorPlan::Reason::Cheaper;
    if (loses_to_loops && !loses_to_scalar) plan.short_trips = short_trips(body, plan, *trips, scalar, wide);
    plan.alternatives.add(Step::Vector, plan.short_trips > 0);
  }

  // Erring high only costs a wake-up of the other threads, while erring low leaves cores idle.
  const bool is_wide = plan.reason == VectorPlan::Reason::None;
  scalar.errs_high = wide.errs_high = true;
  const double scalar_time = scalar.of_index() / Limits::instructions_per_nanosecond;
  // Where no loop can have the lanes, the code is scalar. That would change the bits of a maths function.
  if (saving > 0 || (may_have_loops && !profile.calls_maths && !body.is_reduction() && body.group.empty()))
    plan.cost_along_loops = scalar_time * loops_cost / scalar_cost;
  plan.along_loops = !is_wide && saving > 0;
  plan.has_narrow_elements = trips && plan.along_loops && stores_bytes_and_sums_nothing(trips->loops);
  plan.cost = is_wide            ? wide.of_index() / Limits::instructions_per_nanosecond
              : plan.along_loops ? plan.cost_along_loops
                                 : scalar_time;
  // Other lanes would change the bits of a maths function.
  if (is_wide && may_have_loops && !body.is_reduction())
    plan.alternatives = remedy_for_crowding(body, plan, lanes, profile.calls_maths ? HUGE_VAL : loops_cost - wide_cost);
  plan.skips_in_searches =
      !is_wide && plan.reason != VectorPlan::Reason::Edge && count_nodes(body, is_search) <= Limits::searches_to_widen;
  if (!is_wide && !plan.along_loops) plan.lanes = 1;
  plan.cuts_rows = plan.cuts_rows && is_wide;
}

int vectors_for(const Module& body, const SpecialisedKernel& kernel, const Schedule& schedule, const VectorPlan& plan,
                const LoopProfile& profile) {
  if (schedule.vector_axis.is_short) return 1;
  if (body.is_reduction()) {
    int words = 0;
    for (const Type part : body.accumulator) words += words_of(part);
    return is_loop_free(kernel.source()) ? vectors_in_flight(words, false) : 1;
  }
  // Jammed threads share the loads of a vector, and two vectors share each of their scalars.
  if (body.group != kernel.checked().group && body.group[plan.lane_axis] % (2L * plan.lanes) == 0) return 2;
  if (!profile.is_small || schedule.has(Step::Edge)) return 1;
  if (body.group.empty() && analysis::stack_frame_of(body, Op::Private).size > 0) return 1;
  int vectors = profile.carried_words > 0 ? vectors_in_flight(profile.carried_words, profile.diverges) : 1;
  // Each step of a search waits for its gather. In other loops, more rows at once would only crowd the cache.
  if (profile.gathers) vectors = profile.diverges ? std::min(vectors, 2) : 1;
  // A maths function is one long chain, or a call that empties the registers anyway. Those of several vectors overlap.
  if (profile.calls_maths && profile.innermost_loops == 0 && profile.size <= Limits::operations_with_maths)
    vectors = profile.has_doubles ? 2 : 4;
  // Narrow elements should fill a register.
  if (!profile.gathers && !profile.is_scattered && !profile.has_doubles && profile.carried_words <= 1)
    vectors = std::max(vectors, 4 / profile.narrowest);
  while (vectors > 1 && !body.group.empty() && body.group[plan.lane_axis] % (vectors * plan.lanes) != 0) vectors /= 2;
  return vectors;
}

/// Whether to run an index twice gives what once does.
bool is_idempotent(const Module& body, bool disjoint) {
  const auto is_updated = [](const analysis::Use& use) { return use.reads && use.writes; };
  return disjoint && !body.is_reduction() && body.group.empty() &&
         std::ranges::none_of(analysis::argument_uses(body), is_updated) &&
         !contains(body, [](const Node& node) { return node.op == Op::Print; });
}

/// The loads that differ between lanes, by how often they run. One that is not contiguous and in no Tile counts for
/// each lane.
double loads_in(const Module& body, const VectorPlan& plan) {
  const Lanes lanes(body, plan);
  std::set<const Node*> wide;
  for (const auto& [loop, form] : lanes.loops) walk(loop->regions[0], [&](const Node& node) { wide.insert(&node); });
  return count_runs(body.entry().region(), [&](const Node& node) {
    if (node.op != Op::Load) return 0;
    if (plan.along_loops && !wide.contains(&node)) return plan.lanes;
    const Accesses::Pattern form = lanes.accesses.pattern_of(node);
    return form == Accesses::Pattern::Broadcast ? 0 : form <= Accesses::Pattern::Transposed ? 1 : plan.lanes;
  });
}

CoarseningChoice coarsening_on(int axis, const Module& body, const VectorPlan& plan) {
  const LoopProfile profile(body, Lanes(body, plan));
  Coarsening block{.axis = axis, .count = profile.carried_words * 4 <= room_for_carried(plan) ? 4 : 2};
  // Where they read neighbouring elements, as in a transpose, more of them use more of each cache line.
  if (profile.size <= Limits::operations_to_repeat && profile.innermost_loops == 0) block.count = 8;
  while (block.count > 2 && profile.size * block.count > Limits::operations_to_copy) block.count /= 2;
  if (profile.size * block.count > Limits::operations_to_copy || !transforms::can_jam(body, block.axis)) return {};
  if (profile.carried_words * block.count > room_for_carried(plan)) return {.coarsening = block};

  Module jammed = copy_of(body);
  transforms::jam(jammed, block);
  return {.coarsening = block,
          .pays = loads_in(copy_of(jammed), plan) < Limits::loads_left * block.count * loads_in(body, plan)};
}

}  // namespace

bool is_loop_free(const Module& module) {
  return !contains(module, [](const Node& node) { return node.op == Op::Loop || node.op == Op::Call; });
}

// Neighbours on the axis before the lanes are worth running together if they share a good part of their loads. They
// then share what changes along the last axis, and so would not stay in the cache.
CoarseningChoice choose_coarsening(const Module& body, const VectorPlan& plan) {
  if (plan.lanes == 1 || plan.cuts_rows) return {};
  const CoarseningChoice outer =
      plan.lane_axis > 0 ? coarsening_on(plan.lane_axis - 1, body, plan) : CoarseningChoice();
  return outer.pays || !plan.along_loops ? outer : coarsening_on(plan.lane_axis, body, plan);
}

VectorPlan plan_vectors(const Module& body, const SpecialisedKernel& kernel, const Target& target,
                        const Schedule& schedule) {
  const int width = target.vector_bytes / 4;
  const bool takes_whole_blocks = schedule.has(Step::Coarsen) || schedule.has(Step::Unroll);
  VectorPlan plan{.lane_axis = body.group.empty() ? schedule.vector_axis.axis : thread_lane_axis(body, width),
                  .lanes = width,
                  .vector_bytes = target.vector_bytes,
                  .fast_math = kernel.assumptions().fast_math,
                  .disjoint = kernel.assumptions().disjoint,
                  .has_small_arrays = !schedule.has_huge_array,
                  .takes_lines = schedule.has(Step::WholeLines)};
  plan.cuts_rows = !takes_whole_blocks && !schedule.has(Step::Edge) && body.group.empty() &&
                   (plan.fast_math || !body.is_reduction()) && !find_divisions(body, plan.lane_axis).empty();
  const Lanes lanes(body, plan);
  const LoopProfile profile(body, lanes);
  choose_axis(plan, body, schedule, lanes, profile);
  plan.loop_axes = body.rank() - schedule.has(Step::Unroll);
  if (schedule.has(Step::Coarsen)) plan.block = schedule.coarsening;
  const bool is_straight = profile.innermost_loops == 0 && !schedule.vector_axis.is_short;
  if (plan.index_lanes() > 1) plan.lanes = width * vectors_for(body, kernel, schedule, plan, profile);
  if (schedule.has(Step::Prove) && !takes_whole_blocks && is_straight && profile.size <= Limits::operations_to_repeat &&
      plan.lanes <= width && !profile.calls_maths && body.functions.size() == 1)
    plan.repeats = 4;
  if (plan.index_lanes() == 1) return plan;

  plan.has_narrow_elements = profile.narrowest < 4 && plan.lanes > width;
  plan.keeps_order = plan.fast_math && profile.calls_maths && plan.lanes > width;
  plan.unmasked_main = takes_whole_blocks || (!schedule.has(Step::Edge) && profile.is_small);
  plan.overlaps_tail = plan.unmasked_main && is_idempotent(body, plan.disjoint);
  plan.masked_tail = !takes_whole_blocks;
  if (schedule.has(Step::Coarsen)) {
    if (plan.lanes == width && is_straight && profile.size > Limits::operations_to_repeat && !profile.has_doubles)
      plan.lanes *= 2;
    while (plan.lanes > width && profile.carried_words * plan.block.count * plan.lanes / width > room_for_carried(plan))
      plan.lanes /= 2;
  }
  // Accumulators, private memory and callees are laid out for one number of lanes, but the last two get only one
  // vector.
  plan.tail_lanes = body.is_reduction() || !body.group.empty() ? plan.lanes : width;
  return plan;
}

}  // namespace kc::schedule
