// The candidates of the cpu device, and the interpreter's two.
#include <algorithm>

#include "compiler/analysis/privatisable.hpp"
#include "compiler/schedule/cpu/thresholds.hpp"
#include "compiler/schedule/targets.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::schedule {
namespace {

using enum Step;
using Limits = CpuThresholds;

ArgumentSet arrays_to_privatise(const Question& question) {
  const auto& [source, conditions, target, launch, is_forced] = question;
  if (conditions.privatisable.empty() || (!is_forced && launch.count < Limits::fewest_to_privatise)) return 0;
  ArgumentSet chosen = 0;
  for (std::size_t i = 0; i < launch.array_count; ++i) {
    const ArrayExtent& array = launch.array(i);
    const ir::Type type = conditions.privatisable[array.slot];
    if (type == ir::Type::Void || array.bytes() == 0) continue;
    const bool pays = array.bytes() <= Limits::largest_copy &&
                      array.bytes() / size_of(type) * Limits::indices_per_element * target.threads <= launch.count;
    if (is_forced || pays) chosen |= set_of(array.slot);
  }
  return chosen;
}

/// Other things need some of the cache too.
ArgumentSet arrays_to_stream(const Question& question) {
  const LaunchFacts& launch = question.launch;
  const std::int64_t quarter = std::clamp(question.target.cache_bytes, Limits::least_cache, Limits::most_cache) / 4;
  std::int64_t touched = 0;
  for (std::size_t i = 0; i < launch.array_count; ++i) touched += launch.array(i).bytes();
  ArgumentSet chosen = 0;
  for (std::size_t i = 0; i < launch.array_count; ++i) {
    const ArrayExtent& array = launch.array(i);
    const bool pays = array.bytes() >= quarter && touched >= 3 * quarter && launch.shape.back() >= Limits::long_row &&
                      array.bytes() / Limits::most_bytes_per_index <= launch.count;
    if (!array.use.reads && (question.is_forced || pays)) chosen |= set_of(array.slot);
  }
  return chosen;
}

/// The body does the whole last axis, so the lanes lie along another.
VectorAxis axis_when_unrolled(const LaunchFacts& launch) {
  return {.axis = VectorAxis::of(launch.shape.first(launch.shape.size() - 1)).axis};
}

bool should_unroll(const Question& question) {
  const LaunchFacts& launch = question.launch;
  const std::int64_t last = launch.shape.back();
  if (launch.shape.size() == 1 || last == 1 || last > Limits::longest_unrolled) return false;
  return question.is_forced || ((question.conditions.last_index_steers || last < Limits::fewest_lanes) &&
                                launch.shape[axis_when_unrolled(launch).axis] >= Limits::fewest_unrolled_rows);
}

bool should_coarsen(const Question& question) {
  const auto& [source, conditions, target, launch, is_forced] = question;
  const auto [axis, count] = conditions.coarsening;
  if (count == 1 || is_forced) return count > 1;
  return !conditions.never_pays.has(Coarsen) && launch.shape[axis] >= std::int64_t{2} * count * target.threads &&
         static_cast<double>(launch.count) * conditions.nanoseconds_per_index > Limits::long_nanoseconds;
}

}  // namespace

VectorAxis VectorAxis::of(std::span<const std::int64_t> shape) {
  if (shape.size() == 1) return {};
  for (int axis = static_cast<int>(shape.size()); axis-- > 0;)
    if (shape[axis] >= Limits::fewest_lanes) return {axis, shape[axis] < Limits::short_axis};
  return {static_cast<int>(shape.size() - 1), true};
}

Prospects host_prospects(const SpecialisedKernel& kernel, const Target& target) {
  const ir::Module& source = kernel.source();
  Prospects found;
  Conditions& conditions = found.conditions;
  if (kernel.assumptions().disjoint && !source.is_reduction()) {
    const std::vector<ir::Type> types = analysis::privatisable_arguments(source);
    found.possible.add(Privatise, std::ranges::count(types, ir::Type::Void) < std::ssize(types));
    found.changes_bits.add(Privatise, std::ranges::any_of(types, [](ir::Type type) { return is_float(type); }));
    if (found.possible.has(Privatise)) conditions.privatisable = types;
  }
  const auto rank = [&](std::initializer_list<Step> steps) {
    found.ranking.push_back(StepSet::of(steps) | StepSet::of({Privatise}));
    found.ranking.push_back(StepSet::of(steps));
  };
  if (target.kind == DeviceKind::Cpu) {
    // The first two never pay, since the cost model chooses the width of all the others.
    for (const Step step : {Scalar, Vector, Unroll, Coarsen, Stream}) rank({Prove, step});
    rank({Prove});
    rank({Edge});

    const Schedule plain{.steps = StepSet::of({Prove}),
                         .vector_axis = VectorAxis::from(kernel.assumptions().shape_class)};
    const Lowered lowered = lower(kernel, target, plain).value();
    const CoarseningChoice choice = choose_coarsening(lowered.body, lowered.vectors);
    conditions.coarsening = choice.coarsening;
    conditions.nanoseconds_per_index = lowered.vectors.cost;
    conditions.last_index_steers = source.rank() > 1 && transforms::last_index_steers(source);
    conditions.never_pays = StepSet::of({Scalar, Vector, Edge});
    conditions.never_pays.add(Coarsen, !choice.pays);

    const bool is_plain_launch = !source.is_reduction() && !source.has_groups();
    found.possible = found.possible | StepSet::of({Prove, Scalar, Vector});
    found.possible.add(Coarsen, choice.coarsening.count > 1);
    found.possible.add(Unroll, is_plain_launch && source.rank() > 1);
    const auto is_only_written = [](const analysis::Use& use) { return use.writes && !use.reads; };
    found.possible.add(Stream,
                       is_plain_launch && std::ranges::any_of(analysis::argument_uses(source), is_only_written));
    found.possible.add(Edge, !source.is_reduction());

    const bool depends_on_width = source.is_reduction() || kernel.assumptions().fast_math ||
                                  contains(lowered.body, [](const ir::Node& node) { return node.op == ir::Op::Math; });
    found.changes_bits.add(Scalar, depends_on_width);
    found.changes_bits.add(Vector, depends_on_width);
  }
  rank({});
  return found;
}

StepSet applicable_on_host(const Question& question) {
  StepSet steps = question.is_forced ? StepSet::of({Prove, Scalar, Vector, Edge}) : StepSet::of({Prove});
  steps.add(Privatise, arrays_to_privatise(question) != 0);
  steps.add(Coarsen, should_coarsen(question));
  if (question.launch.count < Limits::large_launch && !question.is_forced) return steps;
  steps.add(Unroll, should_unroll(question));
  steps.add(Stream, arrays_to_stream(question) != 0);
  return steps;
}

Schedule host_schedule(StepSet steps, const Question& question) {
  const LaunchFacts& launch = question.launch;
  Schedule schedule{.steps = steps};
  if (question.target.kind == DeviceKind::Cpu) schedule.vector_axis = VectorAxis::of(launch.shape);
  if (steps.has(Privatise)) schedule.privatised = arrays_to_privatise(question);
  if (steps.has(Stream)) schedule.streamed = arrays_to_stream(question);
  if (steps.has(Coarsen)) schedule.coarsening = question.conditions.coarsening;
  if (!steps.has(Unroll)) return schedule;
  schedule.unrolled_extent = static_cast<int>(launch.shape.back());
  schedule.vector_axis = axis_when_unrolled(launch);
  for (std::size_t i = 0; i < launch.slots.size(); ++i)
    if (question.source.arguments[i].role == ir::Role::Stride && launch.slots[i] == ir::Bits(launch.shape.back()))
      schedule.packed_strides |= set_of(i);
  return schedule;
}

Schedule checked_schedule(const Schedule& main, const LaunchFacts& launch, std::int64_t outside) {
  Schedule checked{.steps = main.steps & StepSet::of({Privatise, Scalar, Vector}),
                   .vector_axis = VectorAxis::of(launch.shape),
                   .privatised = main.privatised};
  checked.steps.add(Edge, outside < launch.count / Limits::thin_edge);
  return checked;
}

}  // namespace kc::schedule
