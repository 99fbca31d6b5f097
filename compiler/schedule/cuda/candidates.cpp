// The candidates of a GPU. To find whether a step is possible, it is tried on a copy of the kernel.
#include <algorithm>

#include "compiler/analysis/alignment.hpp"
#include "compiler/analysis/privatisable.hpp"
#include "compiler/analysis/stack_frame.hpp"
#include "compiler/analysis/uniformity.hpp"
#include "compiler/analysis/waiting_loops.hpp"
#include "compiler/ir/verify.hpp"
#include "compiler/schedule/cuda/thresholds.hpp"
#include "compiler/schedule/targets.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::schedule {
namespace {

using namespace ir;
using namespace transforms;
using enum Step;
using Limits = CudaThresholds;
using Outcome = std::optional<StepCondition>;

Node* extent_of(int axis, Builder& guard) { return guard.add(guard.on_axis(Op::BoxLast, axis), guard.i64(1)); }

Node* count_indices(const Module& module, Builder& guard) {
  Node* count = guard.i64(1);
  for (int axis = 0; axis < module.rank(); ++axis) count = guard.mul(count, extent_of(axis, guard));
  return count;
}

Node* at_least(Node* value, std::int64_t least, Builder& guard) {
  return guard.compare(Op::SLe, guard.i64(least), value);
}

std::int64_t local_bytes(const Module& module) { return analysis::stack_frame_of(module, Op::Private).size; }

/// A load in a loop counts as eight.
std::int64_t count_loads(const Region& region) {
  std::int64_t count = 0;
  for (const Node* node : region) {
    count += node->op == Op::Load ? 1 : 0;
    for (const Region& inner : node->regions) count += (node->op == Op::Loop ? 8 : 1) * count_loads(inner);
  }
  return std::min<std::int64_t>(count, INT32_MAX);
}

Outcome use_vector_accesses(Module& module, const SpecialisedKernel& kernel, Builder& guard) {
  if (local_bytes(module) > Limits::local_bytes_to_copy) return std::nullopt;
  const VectorLimits limits{.access_bytes = Limits::access_bytes,
                            .element_bytes = Limits::element_bytes,
                            .bytes_per_index = Limits::bytes_per_index,
                            .operations = Limits::operations_with_vectors,
                            .reduction_width = reduction_width(kernel.checked())};
  const Assumptions& assumed = kernel.assumptions();
  Node* is_aligned = vectorise_accesses(module, limits, assumed.disjoint, assumed.fast_math, guard);
  return is_aligned ? Outcome({.is_legal = is_aligned, .pays = is_aligned}) : std::nullopt;
}

/// It pays where the loops run along rows, or the launch is too small to fill a GPU. A quarter of a warp needs fewer
/// shuffles, and shares loads with the other quarters, but makes fewer threads.
Outcome use_warps(Module& module, const WarpShare& share, Builder& guard) {
  const std::optional<WarpLoops> loops = spread_over_warp(module, share, guard);
  if (!loops) return std::nullopt;
  if (share.vector_bytes) return StepCondition{.is_legal = loops->is_aligned, .pays = loops->is_aligned};
  const int lanes = share.lanes;
  Node* indices = count_indices(module, guard);
  Node* pays = guard.boolean(false);
  std::int64_t fewest_for_quarters = Limits::few_indices;
  if (loops->accesses == WarpLoops::Accesses::Better)
    pays = at_least(loops->trips, Limits::fewest_trips_per_lane * lanes, guard);
  if (loops->accesses == WarpLoops::Accesses::Same) {
    pays = guard.both(at_least(loops->trips, Limits::many_trips, guard),
                      guard.compare(Op::SLe, indices, guard.i64(Limits::few_indices)));
    fewest_for_quarters /= lanes;  // It does not wait for memory, so it needs only enough threads to fill a GPU.
  }
  if (lanes < warp_size) pays = guard.both(pays, at_least(indices, fewest_for_quarters + 1, guard));
  return StepCondition{.is_legal = loops->is_legal, .pays = pays, .changes_bits = loops->reorders_floats};
}

Outcome stage(Module& module, const Assumptions& assumed, Builder& guard) {
  if (!assumed.disjoint || count_nodes(module.entry().region()) > Limits::operations_with_vectors) return std::nullopt;
  Node* trips = stage_rows(module, Limits::staged_bytes, assumed.fast_math, guard);
  if (!trips) return std::nullopt;
  return StepCondition{.is_legal = guard.boolean(true),
                       .pays = guard.both(at_least(trips, Limits::fewest_staged, guard),
                                          at_least(extent_of(module.rank() - 1, guard), Limits::fewest_staged, guard))};
}

/// The arrays that the kernel only adds to, in places that several indices may share. Whether their copies fit is up
/// to applicable_on_gpu().
Outcome privatise(Module& module, bool disjoint, Builder& guard) {
  const auto adds = [](const Node& node) { return node.op == Op::AtomicAdd; };
  if (!contains(module.entry().region(), adds) || !disjoint || module.is_reduction() || !module.group.empty())
    return std::nullopt;
  const analysis::Provenance provenance(module, module.entry());
  const analysis::Alignment alignment(module);
  const analysis::Uniformity lanes(module, analysis::Uniformity::along_axis(module.rank() - 1));
  const auto is_worthwhile = [&](const Node& add) {
    const analysis::Variation place = lanes.of(add.operand(1));
    // In shared memory only 32-bit integers have an instruction. The rest retry, as a whole warp on one element would.
    if (place.is_uniform()) return add.type == Type::I32;
    return place.is_varying() || module.rank() > 1;
  };
  const std::vector<Type> types = analysis::privatisable_arguments(module);
  std::set<std::size_t> wanted, misaligned;
  walk(module, [&](const Node& add) {
    if (!adds(add) || add.operand(0)->op != Op::Argument) return;
    const std::size_t array = add.operand(0)->immediate;
    if (types[array] != Type::Void && width_of(add.type) >= 32 && is_worthwhile(add)) wanted.insert(array);
    if (alignment.of_access(add, provenance) != size_of(add.type)) misaligned.insert(array);
  });
  StepCondition condition{.is_legal = guard.boolean(true), .pays = guard.boolean(true)};
  std::size_t count = 0;
  for (const std::size_t array : wanted) {
    if (misaligned.contains(array) || count == Limits::most_privatised) continue;
    module.arguments[array].is_privatised = true;
    condition.changes_bits |= is_float(types[array]);
    ++count;
  }
  return count > 0 ? Outcome(condition) : std::nullopt;
}

/// It pays if neighbouring rows load much the same, as in a stencil or a matrix product. A thread would need a copy of
/// a local array for each row, and could pass the limit of its memory.
Outcome coarsen_rows(Module& module, bool disjoint, Builder& guard) {
  const Coarsening rows{.axis = module.rank() - 2, .count = Limits::rows_at_once};
  if (module.rank() < 2 || module.is_reduction() || local_bytes(module) > 0 ||
      count_nodes(module.entry().region()) > Limits::operations_to_coarsen || !can_jam(module, rows.axis))
    return std::nullopt;
  Module jammed = copy_of(module);
  jam(jammed, rows);
  if (disjoint) reuse_loads(jammed);
  remove_dead_code(jammed.entry());
  const std::int64_t before = rows.count * count_loads(module.entry().region());
  const std::int64_t saved = before - count_loads(jammed.entry().region());
  coarsen(module, rows, [&](Builder& b, const Values&) { return Rewriter(jammed.entry(), b).write_inline({}); });

  Node* pays = guard.boolean(saved >= Limits::loads_saved_per_row * rows.count &&
                             saved * Limits::loads_per_saved_load >= before);
  pays = guard.both(pays, at_least(count_indices(module, guard), Limits::fewest_to_coarsen, guard));
  pays = guard.both(pays, at_least(extent_of(rows.axis, guard), 4 * rows.count + 1, guard));
  return StepCondition{.is_legal = guard.boolean(true), .pays = pays};
}

/// It pays if the last index decides which code runs, since the lanes of a warp then take turns. With an extent of 0,
/// this gives the condition and changes nothing.
Outcome unroll(Module& module, int extent, bool disjoint, Builder& guard) {
  if (module.rank() < 2 || module.is_reduction() || !module.group.empty() || module.functions.size() > 1 ||
      local_bytes(module) > 0 || contains(module.entry().region(), [](const Node& node) { return can_fault(node.op); }))
    return std::nullopt;
  Node* last = extent_of(module.rank() - 1, guard);
  Node* has_rows =
      guard.compare(Op::SLe, guard.mul(last, guard.i64(Limits::fewest_rows)), count_indices(module, guard));
  const StepCondition condition{.is_legal = guard.compare(Op::SLe, last, guard.i64(Limits::longest_unrolled)),
                                .pays = guard.both(guard.boolean(last_index_steers(module)), has_rows)};
  if (extent == 0) return condition;
  Module unrolled = copy_of(module);
  unroll_last_axis(unrolled, extent);
  simplify(unrolled.entry());
  if (disjoint) reuse_loads(unrolled);
  remove_dead_code(unrolled.entry());
  if (count_nodes(unrolled.entry().region()) > Limits::operations_unrolled) return std::nullopt;
  module = std::move(unrolled);
  return condition;
}

bool is_narrow(const Question& question) {
  const LaunchFacts& launch = question.launch;
  for (std::size_t slot = 0; slot < launch.slots.size(); ++slot)
    if (question.source.arguments[slot].role == Role::Extent && launch.slots[slot] >= Limits::narrow_limit)
      return false;
  for (std::size_t i = 0; i < launch.array_count; ++i)
    if (launch.array(i).bytes() >= Limits::narrow_limit) return false;
  return std::ranges::max(launch.shape) < Limits::narrow_limit;
}

/// Each array must run forwards from its first element, within its part of shared memory.
bool copies_fit(const Question& question) {
  const std::vector<Type>& types = question.conditions.privatisable;
  const std::size_t count = types.size() - std::ranges::count(types, Type::Void);
  for (std::size_t i = 0; count > 0 && i < question.launch.array_count; ++i) {
    const ArrayExtent& array = question.launch.array(i);
    if (types[array.slot] == Type::Void) continue;
    if (array.begin != array.offset || array.bytes() > Limits::bytes_of_each_copy(count)) return false;
  }
  return count > 0;
}

}  // namespace

int reduction_width(const Module& checked) {
  const auto may_be_long = [](const Node& node) { return node.op == Op::Loop || node.op == Op::Call; };
  const bool is_heavy =
      checked.accumulator.size() > Limits::accumulator_parts || contains(checked.entry().region(), may_be_long);
  return is_heavy ? 1 : Limits::reduction_width;
}

void coarsen_reduction(Module& module, int width) {
  const Coarsening along_row{.axis = module.rank() - 1, .count = width};
  const bool is_small = local_bytes(module) <= Limits::local_bytes_to_copy &&
                        count_nodes(module.entry().region()) <= Limits::operations_with_vectors;
  coarsen(module, along_row, is_small ? copies_in_turn(module, along_row) : nullptr);
}

Outcome apply_gpu_step(Step step, Module& module, const SpecialisedKernel& kernel, const Schedule& schedule,
                       Builder& guard) {
  const Assumptions& assumed = kernel.assumptions();
  const WarpShare share{.lanes = step == QuarterWarp ? quarter_warp : warp_size,
                        .vector_bytes = step == VectorLoads || schedule.has(VectorLoads) ? Limits::access_bytes : 0,
                        .disjoint = assumed.disjoint,
                        .fast_math = assumed.fast_math};
  switch (step) {
    case VectorAccesses: return use_vector_accesses(module, kernel, guard);
    case WarpPerIndex:
    case QuarterWarp:
    case VectorLoads: return use_warps(module, share, guard);
    case Stage: return stage(module, assumed, guard);
    case Privatise: return privatise(module, assumed.disjoint, guard);
    case Coarsen: return coarsen_rows(module, assumed.disjoint, guard);
    case Unroll: return unroll(module, schedule.unrolled_extent, assumed.disjoint, guard);
    default: return std::nullopt;
  }
}

Prospects gpu_prospects(const SpecialisedKernel& kernel, int unrolled_extent) {
  const Proved& proved = kernel.proved({.kind = DeviceKind::Gpu});
  Prospects found{.ranking = {}, .possible = StepSet::of({Prove, Narrow})};
  const auto rank = [&](StepSet steps) {
    found.ranking.push_back(steps | StepSet::of({Prove, Narrow}));
    found.ranking.push_back(steps | StepSet::of({Prove}));
  };
  if (unrolled_extent) rank(StepSet::of({Unroll, VectorAccesses}));
  rank(StepSet::of({Unroll}));
  if (!unrolled_extent) {
    for (const StepSet steps :
         {StepSet::of({QuarterWarp, VectorLoads}), StepSet::of({QuarterWarp}), StepSet::of({WarpPerIndex, VectorLoads}),
          StepSet::of({WarpPerIndex}), StepSet::of({Stage}), StepSet::of({Privatise, VectorAccesses}),
          StepSet::of({Privatise}), StepSet::of({Coarsen}), StepSet::of({VectorAccesses}), StepSet()})
      rank(steps);
    found.ranking.emplace_back();
  }

  Conditions& conditions = found.conditions;
  conditions.proof = copy_of(proved.guard);
  Module& tests = conditions.tests.emplace(proved.guard.blank());
  Function& function = tests.functions.emplace_back("conditions", Types(), Types(2 * tested_steps.size(), Type::I1));
  Builder guard(function);
  Values results(2 * tested_steps.size(), guard.boolean(false));
  const auto try_step = [&](Step step, Module& module) {
    const Outcome outcome = apply_gpu_step(step, module, kernel, {.unrolled_extent = unrolled_extent}, guard);
    if (!outcome || outcome->is_legal->is(0)) return false;
    found.possible.add(step);
    found.changes_bits.add(step, outcome->changes_bits);
    conditions.never_pays.add(step, outcome->pays->is(0));
    if (const std::size_t i = std::ranges::find(tested_steps, step) - tested_steps.begin(); i < tested_steps.size()) {
      results[i] = guard.both(outcome->is_legal, outcome->pays);
      results[tested_steps.size() + i] = outcome->is_legal;
    }
    return true;
  };
  // These steps move accesses, which could take one out of a lock, or give a thread several indices, one of which could
  // wait for another.
  if (analysis::find_waiting_loops(proved.body).empty()) {
    Module module = copy_of(proved.body);
    if (try_step(Unroll, module) && unrolled_extent) try_step(VectorAccesses, module);
    if (!unrolled_extent && try_step(Privatise, module)) {
      conditions.privatisable = analysis::privatisable_arguments(module);
      for (std::size_t i = 0; i < module.arguments.size(); ++i)
        if (!module.arguments[i].is_privatised) conditions.privatisable[i] = Type::Void;
    }
    for (const Step step : {QuarterWarp, WarpPerIndex, VectorLoads, Stage, Coarsen, VectorAccesses})
      if (!unrolled_extent) try_step(step, module = copy_of(proved.body));
  }
  guard.exit(&function.body(), results);
  remove_dead_code(function);
  verify(tests, "candidates");
  return found;
}

StepSet applicable_on_gpu(const Question& question) {
  const Conditions& conditions = question.conditions;
  if (!conditions.proof || !conditions.tests || !evaluate_guard(*conditions.proof, question.launch)) return {};
  StepSet steps = StepSet::of({Prove});
  steps.add(Narrow, is_narrow(question));
  steps.add(Privatise, copies_fit(question));
  const unsigned results = evaluate_guard(*conditions.tests, question.launch);
  for (std::size_t i = 0; i < tested_steps.size(); ++i)
    steps.add(tested_steps[i], results >> (question.is_forced ? tested_steps.size() + i : i) & 1);
  return steps;
}

}  // namespace kc::schedule
