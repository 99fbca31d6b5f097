// The candidates of the cpu device, and the interpreter's two.
#include <algorithm>
#include <cmath>

#include "compiler/analysis/privatisable.hpp"
#include "compiler/analysis/settings.hpp"
#include "compiler/schedule/cpu/cost.hpp"
#include "compiler/schedule/cpu/launch_tests.hpp"
#include "compiler/schedule/cpu/thresholds.hpp"
#include "compiler/schedule/targets.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::schedule {
namespace {

using enum Step;
using Limits = CpuThresholds;

/// How a launch does without atomic instructions.
struct Privatisation {
  ArgumentSet arrays = 0;
  bool has_one_thread = false;
};

// Takes the quickest of atomics, a copy for each thread, and one thread.
Privatisation choose_privatisation(const Question& question) {
  const auto& [source, conditions, target, launch, is_forced] = question;
  const bool is_cpu = target.kind == DeviceKind::Cpu;
  const auto count = static_cast<double>(launch.count), threads = static_cast<double>(target.threads);
  const double stretch = loop_stretch(source, conditions, launch),
               work = count * stretch * conditions.nanoseconds_per_index;
  if (conditions.atomic_arrays && (threads == 1 || (!is_forced && work < 2 * Limits::task_nanoseconds)))
    return {conditions.atomic_arrays, true};
  if (conditions.privatisable.empty() || (!is_cpu && !is_forced && launch.count < Limits::fewest_to_privatise))
    return {};

  const double locking = count * stretch * (is_cpu ? conditions.atomics_per_index : 1) * Limits::atomic_time;
  ArgumentSet copied = 0, added = 0;
  double copying = 0;
  for (std::size_t i = 0; i < launch.array_count; ++i) {
    const ArrayExtent& array = launch.array(i);
    if (conditions.privatisable[array.slot] == ir::Type::Void || array.bytes() == 0) continue;
    added |= set_of(array.slot);
    const double time = static_cast<double>(array.bytes()) * Limits::copy_time_per_byte;
    if (!is_forced && (time > locking / threads || array.bytes() > Limits::most_copied / target.threads)) continue;
    copied |= set_of(array.slot);
    copying += time;
  }
  const double shared = (work + (copied == added ? 0 : locking)) / threads + copying;
  return is_cpu && !is_forced && work < shared ? Privatisation{conditions.atomic_arrays, true} : Privatisation{copied};
}

/// How many vectors of so many lanes the launch has.
std::int64_t count_vectors(const LaunchFacts& launch, std::int64_t lanes) {
  const std::int64_t extent = launch.shape[VectorAxis::of(launch.shape).axis];
  return launch.count / extent * ((extent - 1) / lanes + 1);
}

bool fills_lanes_and_threads(const Question& question, std::int64_t lanes) {
  const LaunchFacts& launch = question.launch;
  return launch.shape[VectorAxis::of(launch.shape).axis] >= lanes &&
         count_vectors(launch, lanes) >= 2 * question.target.threads;
}

StepSet steps_that_pass_tests(const Question& question) {
  if (!question.conditions.tests) return {};
  StepSet steps;
  const unsigned answers = evaluate_guard(*question.conditions.tests, question.launch);
  for (std::size_t i = 0; i < launch_tested_steps.size(); ++i) steps.add(launch_tested_steps[i], answers >> i & 1);
  return fills_lanes_and_threads(question, question.target.vector_bytes / 4) ? steps : steps.without(Vector);
}

/// With few indices, lanes along the launch stay idle, and so do threads.
bool should_vectorise_loops(const Question& question) {
  const auto& [source, conditions, target, launch, is_forced] = question;
  if (conditions.nanoseconds_along_loops == 0 || is_forced) return is_forced;
  const std::int64_t lanes = conditions.lanes, vectors = count_vectors(launch, lanes);
  if (fills_lanes_and_threads(question, lanes)) return false;
  const double stretch = loop_stretch(source, conditions, launch);
  const auto time = [&](std::int64_t parts, double each) {
    const double alone = static_cast<double>(parts) * each * stretch;
    if (alone < 2 * Limits::task_nanoseconds) return alone;
    return std::ceil(static_cast<double>(parts) / target.threads) * each * stretch;
  };
  // If no vector would be full, a tie goes to the code that leaves no lane idle.
  const double gain = launch.shape[VectorAxis::of(launch.shape).axis] < lanes ? 1 : Limits::gain_along_loops;
  return time(launch.count, conditions.nanoseconds_along_loops) <=
         gain * time(vectors, static_cast<double>(lanes) * conditions.nanoseconds_per_index);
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

void note_atomics(Conditions& conditions, const ir::Module& body) {
  const auto is_atomic = [](const ir::Node& node) {
    return node.kind() == ir::Kind::Write && node.op != ir::Op::Store && node.operand(0)->op == ir::Op::Argument;
  };
  // A kernel that waits may be waiting for a thread of the program.
  if (body.is_reduction() || contains(body, [](const ir::Node& node) { return node.op == ir::Op::Pause; })) return;
  walk(body, [&](const ir::Node& node) {
    conditions.atomic_arrays |= is_atomic(node) ? set_of(node.operand(0)->immediate) : 0;
  });
  conditions.atomics_per_index = std::max(count_runs(body.entry().region(), is_atomic), 1.0);
}

/// Notes what the time of a launch depends on.
void note_costs(Conditions& conditions, const Lowered& lowered, const Target& target) {
  conditions.nanoseconds_per_index = lowered.vectors.cost;
  conditions.lanes = std::min(lowered.vectors.index_lanes(), target.vector_bytes / 4);
  if (conditions.lanes > 1) conditions.nanoseconds_along_loops = lowered.vectors.cost_along_loops;
  conditions.tests = launch_tests(lowered.body, lowered.vectors);
  note_atomics(conditions, lowered.body);
  const analysis::LoopBounds bounds = analysis::find_loop_bounds(lowered.body);
  for (const std::size_t argument : bounds.arguments) conditions.loop_bounds |= set_of(argument);
  conditions.has_loaded_bound = bounds.has_loaded;
  conditions.has_unknown_bound = bounds.has_unknown;
}

}  // namespace

double loop_stretch(const ir::Module& source, const Conditions& conditions, const LaunchFacts& launch) {
  // The code outside the loops does not shrink with them.
  double trips = conditions.has_unknown_bound || conditions.loop_bounds == 0 ? assumed_trips : assumed_trips / 8;
  for (ArgumentSet rest = conditions.loop_bounds; rest != 0; rest &= rest - 1) {
    const int slot = std::countr_zero(rest);
    trips = std::max(trips, static_cast<double>(ir::as_signed(source.arguments[slot].type, launch.slots[slot])));
  }
  // Loops over ranges from memory mostly share out an array among the indices.
  for (std::size_t i = 0; conditions.has_loaded_bound && i < launch.array_count; ++i) {
    const ArrayExtent& array = launch.array(i);
    const auto elements = static_cast<double>(array.bytes()) / static_cast<double>(source.arguments[array.slot].size);
    trips = std::max(trips, elements / static_cast<double>(launch.count));
  }
  return trips / assumed_trips;
}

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
    // The first two overrule the cost model, which chooses the width of all the others.
    for (const Step step : {Scalar, Vector, InnerLoops, Unroll, Coarsen, WholeLines, Stream}) rank({Prove, step});
    rank({Prove});
    rank({Edge});

    const Schedule plain{.steps = StepSet::of({Prove}),
                         .vector_axis = VectorAxis::from(kernel.assumptions().shape_class)};
    CoarseningChoice choice;
    bool has_maths = false;
    StepSet tested;
    kernel.inspect(target, plain, [&](const Lowered& lowered) {
      choice = choose_coarsening(lowered.body, lowered.vectors);
      has_maths = contains(lowered.body, [](const ir::Node& node) { return node.op == ir::Op::Math; });
      note_costs(conditions, lowered, target);
      if (conditions.tests) tested = lowered.vectors.alternatives;
    });
    conditions.coarsening = choice.coarsening;
    conditions.last_index_steers = source.rank() > 1 && transforms::last_index_steers(source);
    conditions.never_pays = StepSet::of({Scalar, Edge});
    conditions.never_pays.add(Vector, !tested.has(Vector));
    conditions.never_pays.add(Coarsen, !choice.pays);

    const bool is_plain_launch = !source.is_reduction() && !source.has_groups();
    found.possible = found.possible | tested | StepSet::of({Prove, Scalar, Vector});
    found.possible.add(Privatise, conditions.atomic_arrays != 0);
    found.possible.add(InnerLoops, conditions.nanoseconds_along_loops > 0);
    found.possible.add(Coarsen, choice.coarsening.count > 1);
    found.possible.add(Unroll, is_plain_launch && source.rank() > 1);
    const auto is_only_written = [](const analysis::Use& use) { return use.writes && !use.reads; };
    found.possible.add(Stream,
                       is_plain_launch && std::ranges::any_of(analysis::argument_uses(source), is_only_written));
    found.possible.add(Edge, !source.is_reduction());

    const bool depends_on_width = source.is_reduction() || kernel.assumptions().fast_math || has_maths;
    found.changes_bits.add(Scalar, depends_on_width);
    found.changes_bits.add(Vector, depends_on_width);
    found.changes_bits.add(InnerLoops, kernel.assumptions().fast_math);
  }
  rank({});
  return found;
}

StepSet applicable_on_host(const Question& question) {
  StepSet steps = question.is_forced ? StepSet::of({Prove, Scalar, Vector, Edge, WholeLines})
                                     : StepSet::of({Prove}) | steps_that_pass_tests(question);
  steps.add(Privatise, choose_privatisation(question).arrays != 0);
  steps.add(InnerLoops, should_vectorise_loops(question));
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
  if (steps.has(Privatise)) {
    const Privatisation chosen = choose_privatisation(question);
    schedule.privatised = chosen.arrays;
    schedule.has_one_thread = chosen.has_one_thread;
  }
  schedule.has_huge_array = launch.has_huge_array();
  if (steps.has(Stream)) schedule.streamed = arrays_to_stream(question);
  if (steps.has(Coarsen)) schedule.coarsening = question.conditions.coarsening;
  if (!steps.has(Unroll)) return schedule;
  schedule.unrolled_extent = static_cast<int>(launch.shape.back());
  schedule.vector_axis = axis_when_unrolled(launch);
  return schedule;
}

Schedule checked_schedule(const Schedule& main, const LaunchFacts& launch, std::int64_t outside) {
  Schedule checked{.steps = main.steps & StepSet::of({Privatise, Scalar, Vector, InnerLoops}),
                   .vector_axis = VectorAxis::of(launch.shape),
                   .privatised = main.privatised,
                   .has_huge_array = main.has_huge_array};
  checked.steps.add(Edge, outside < launch.count / Limits::thin_edge);
  return checked;
}

}  // namespace kc::schedule
