#include "compiler/schedule/lower.hpp"

#include <fmt/core.h>

#include "compiler/analysis/waiting_loops.hpp"
#include "compiler/autodiff/in_kernel.hpp"
#include "compiler/ir/log_topics.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/ir/verify.hpp"
#include "compiler/schedule/cpu/lanes.hpp"
#include "compiler/schedule/cpu/thresholds.hpp"
#include "compiler/schedule/cuda/thresholds.hpp"
#include "compiler/schedule/targets.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::schedule {
namespace {

using namespace analysis;
using namespace ir;
using namespace transforms;

/// Runs transforms over its own copy of a module. After each it verifies, and prints if KERNELC_LOG has `passes`.
class Runner {
 public:
  explicit Runner(const Module& source) : module(copy_of(source)) {}

  template <class Pass>
  void operator()(std::string_view name, Pass pass) {
    if constexpr (std::is_invocable_v<Pass, Module&>) {
      pass(module);
    } else {
      for (Function& function : module.functions) pass(function);
    }
    if (logs(Topic::Passes)) fmt::print(stderr, "; after {}\n{}", name, print(module));
    verify(module, name);
  }

  Module module;
};

}  // namespace

Module specialise(const Module& source, const Bindings& bindings, Unrolling unrolling) {
  Runner run(source);
  run("bind_arguments", [&](Module& module) { bind_arguments(module, bindings); });
  // Constants decide where recursion ends, and which loops unroll.
  run("specialise_calls", [&](Module& module) { specialise_calls(module, unrolling); });
  if (autodiff::takes_derivatives(run.module))
    run("differentiate", [&](Module& module) { autodiff::differentiate(module, bindings.disjoint); });
  if (autodiff::has_derivative_notes(run.module)) {
    run("strip_derivatives", autodiff::strip_derivatives);
    run("remove_dead_functions", remove_dead_functions);
  }
  run("assemble_words", assemble_words);
  run("settle_group", settle_group);
  run("split_reduction", split_reduction);
  run("lay_out_memory", lay_out_memory);  // Only now is it known what stays in memory, and how large it is.
  run("count_trips", count_trips);
  run("rebase_pointers", rebase_pointers);
  run("carry_loads", carry_loads);
  run("move_code", move_code);
  return std::move(run.module);
}

Proved prove(const Module& checked, Proof proof, bool fast_math, Doubts doubts) {
  Runner run(checked);
  Module guard = checked.blank();
  guard.accumulator.clear();
  run("prove_bounds",
      [&](Module& module) { guard.functions.push_back(prove_bounds(module, proof, fast_math, doubts)); });
  verify(guard, "prove_bounds");
  run("simplify", simplify);    // Without its checks, a branch may be a select and a load may repeat another.
  run("move_code", move_code);  // Without its checks, a row's address can leave the loop.
  return {std::move(run.module), std::move(guard)};
}

const Module& SpecialisedKernel::checked() const {
  const std::lock_guard lock(mutex_);
  if (checked_) return *checked_;
  const bool may_have_lane_loops =
      assumptions_.bindings.warp_size == 0 && !source_.has_groups() && !autodiff::takes_derivatives(source_);
  checked_ =
      specialise(source_, assumptions_.bindings, may_have_lane_loops ? Unrolling::SpareLaneLoops : Unrolling::Full);
  return *checked_;
}

const Proved& SpecialisedKernel::proved(const Target& target) const {
  const std::lock_guard lock(mutex_);
  if (const auto found = proved_.find(target.kind); found != proved_.end()) return found->second;
  // A CPU can split a launch around the box where its guard holds.
  if (target.kind != DeviceKind::Gpu)
    return proved_[target.kind] = prove(checked(), Proof::Interior, assumptions_.fast_math);
  // A GPU cannot. It inlines the calls first if that stays small, so that their checks are proved too.
  if (checked().functions.size() > 1 && !checked().is_reduction()) {
    Runner run(checked());
    bool is_flat = false;
    run("flatten", [&](Module& module) { is_flat = flatten(module, CudaThresholds::operations_with_checks); });
    if (is_flat) {
      Proved flat = prove(run.module, Proof::Launch, assumptions_.fast_math);
      if (count_nodes(flat.body.entry().region()) <= CudaThresholds::operations_to_flatten)
        return proved_[target.kind] = std::move(flat);
    }
  }
  return proved_[target.kind] = prove(checked(), Proof::Launch, assumptions_.fast_math);
}

namespace {

/// A CPU unrolls the source, so that the constant indices can end recursions, and help the proof.
std::optional<Proved> unroll_and_prove(const SpecialisedKernel& kernel, const Schedule& schedule) {
  constexpr std::size_t budget = CpuThresholds::operations_unrolled_with_checks;
  const Assumptions& assumptions = kernel.assumptions();
  if (count_nodes(kernel.source().entry().region()) * schedule.unrolled_extent > budget) return std::nullopt;
  Runner run(kernel.source());
  run("unroll_last_axis", [&](Module& module) { unroll_last_axis(module, schedule.unrolled_extent); });
  try {
    run.module = specialise(run.module, assumptions.bindings);
  } catch (const Refusal&) {  // The copies together may be past a limit that one is within.
    return std::nullopt;
  }
  bool is_flat = false;
  run("flatten", [&](Module& module) { is_flat = flatten(module, budget); });  // Only the entry's checks can be proved.
  if (!is_flat) return std::nullopt;
  Proved proved = prove(run.module, Proof::Interior, assumptions.fast_math);
  if (contains(proved.body.entry().region(), [](const Node& node) { return can_fault(node.op); })) return std::nullopt;
  run.module = std::move(proved.body);
  if (assumptions.disjoint) run("reuse_loads", reuse_loads);
  run("remove_dead_code", remove_dead_code);
  if (count_nodes(run.module.entry().region()) > CpuThresholds::operations_unrolled) return std::nullopt;
  return Proved{std::move(run.module), std::move(proved.guard)};
}

void hoist(Runner& run, bool disjoint) {
  if (is_loop_free(run.module)) return;
  run("hoist_accesses", [&](Module& module) { hoist_accesses(module, disjoint); });
  run("move_code", move_code);
}

void split(Runner& run, const FunctionLimits& limits) {
  run("split_long_functions", [&](Module& module) { split_long_functions(module, limits); });
}

/// Unrolls the loops that were spared for a CPU's lanes, unless the lanes do lie along loops.
void unroll_spared_loops(Runner& run, const SpecialisedKernel& kernel, const Target& target, const Schedule& schedule) {
  if (!run.module.group.empty() || schedule.has(Step::Edge) ||
      std::ranges::none_of(run.module.functions, has_loops_to_unroll))
    return;
  VectorPlan plan;
  if (target.kind == DeviceKind::Cpu) {
    run.module = copy_of(run.module);  // Puts the ids in program order.
    plan = plan_vectors(run.module, kernel, target, schedule);
  }
  if (plan.along_loops) return;
  const Unrolling how = plan.skips_in_searches ? Unrolling::SpareSearches : Unrolling::Full;
  run("unroll_loops", [&](Function& function) { unroll_loops(function, how); });
  run("move_code", move_code);
}

/// Improves the loops for the plan's lanes.
void shape_loops(Runner& run, const VectorPlan& plan) {
  const bool has_lanes = plan.index_lanes() > 1;
  if (contains(run.module.entry().region(), [](const Node& node) { return is_range_check(node.op); })) {
    run("guard_loops", [&](Module& module) {
      const Lanes lanes(module, has_lanes ? plan : VectorPlan());
      guard_loops(module, plan.fast_math, has_lanes ? &lanes.uniformity : nullptr);
    });
    hoist(run, plan.disjoint);
    run.module = copy_of(run.module);
  }
  const auto factors = has_lanes ? find_row_walks(run.module, Lanes(run.module, plan), plan.vector_bytes / 4)
                                 : std::map<const Node*, int>();
  if (factors.empty()) return;
  run("unroll_partly", [&](Module& module) { unroll_partly(module.entry(), factors); });
  run("forward_memory", [&](Module& module) { forward_memory(module, plan.disjoint); });
  run("move_code", move_code);
}

bool lower_for_host(Runner& run, Lowered& lowered, const SpecialisedKernel& kernel, const Target& target,
                    const Schedule& schedule) {
  if (schedule.privatised || schedule.streamed) {
    run("mark_arrays", [&](Module& module) {
      for (std::size_t i = 0; i < module.arguments.size(); ++i) {
        module.arguments[i].is_privatised = schedule.privatised & set_of(i);
        module.arguments[i].is_streamed = schedule.streamed & set_of(i);
      }
    });
  }
  const bool is_cpu = target.kind == DeviceKind::Cpu, disjoint = kernel.assumptions().disjoint;
  unroll_spared_loops(run, kernel, target, schedule);
  if (is_cpu && !schedule.has(Step::Edge)) {
    run("forward_memory", [&](Module& module) { forward_memory(module, disjoint); });
    if (disjoint && !is_loop_free(run.module)) run("reroll_loops", reroll_loops);
    hoist(run, disjoint);
  }
  // The interpreter runs a whole group in lockstep, but the cpu device runs a group's vectors in turn.
  if (is_cpu && !run.module.group.empty()) {
    if (run.module.group_size() == 1) {
      run.module = copy_of(run.module);
      shape_loops(run, {.fast_math = kernel.assumptions().fast_math, .disjoint = disjoint});
    }
    if (!schedule.has(Step::Edge))
      run("jam_threads", [](Module& module) { jam_threads(module, CpuThresholds::threads_at_once); });
    run("converge_warps", converge_warps);
    run("exchange_through_memory", exchange_through_memory);
    run("split_at_barriers", split_at_barriers);
    run("remove_dead_code", remove_dead_code);  // Not simplify, which would take a thread's memory for the group's.
  }
  if (!analysis::find_waiting_loops(run.module).empty()) run("suspend_waiting_loops", suspend_waiting_loops);
  if (!is_cpu) return true;
  if (run.module.group.empty()) split(run, CpuThresholds::functions);
  run.module = copy_of(run.module);  // Puts the ids in program order.
  lowered.vectors = plan_vectors(run.module, kernel, target, schedule);
  if (!schedule.has(Step::Edge) && run.module.group.empty() && !is_loop_free(run.module))
    shape_loops(run, lowered.vectors);
  if (lowered.vectors.has_narrow_elements) run("narrow_arithmetic", narrow_arithmetic);
  if (schedule.has(Step::Coarsen)) {
    if (!can_jam(run.module, schedule.coarsening.axis)) return false;
    run("jam", [&](Module& module) { jam(module, schedule.coarsening); });
  }
  if (!is_loop_free(run.module)) run.module = copy_of(run.module);
  return true;
}

void lower_for_gpu(Runner& run, const SpecialisedKernel& kernel, const Schedule& schedule) {
  Function unused("conditions", {}, {});
  Builder guard(unused);
  for (const Step step : {Step::Unroll, Step::WarpPerIndex, Step::QuarterWarp, Step::Stage, Step::Privatise,
                          Step::Coarsen, Step::VectorAccesses}) {
    if (!schedule.has(step)) continue;
    run(step_names[static_cast<std::size_t>(step)],
        [&](Module& module) { KC_ASSERT(apply_gpu_step(step, module, kernel, schedule, guard)); });
  }
  // With or without vector accesses, a thread of a reduction takes the same indices, so that the order is the same.
  if (run.module.is_reduction() && run.module.threads.coarsening.count < reduction_width(kernel.checked()))
    run("coarsen", [&](Module& module) { coarsen_reduction(module, reduction_width(kernel.checked())); });
  if (schedule.has(Step::Prove) && run.module.group.empty() && !is_loop_free(run.module) &&
      contains(run.module.entry().region(), [](const Node& node) { return can_fault(node.op); })) {
    // NVRTC moves no load past a check, and each check in a loop costs it a branch.
    hoist(run, kernel.assumptions().disjoint);
    run.module = copy_of(run.module);
    shape_loops(run, {.fast_math = kernel.assumptions().fast_math, .disjoint = kernel.assumptions().disjoint});
    run("unroll_partly", [](Module& module) {
      unroll_partly(module.entry(), find_checked_gathers(module.entry(), CudaThresholds::longest_gather,
                                                         CudaThresholds::gathers_at_once));
    });
  }
  if (schedule.has(Step::Prove) && !is_loop_free(run.module)) run("widen_counters", widen_counters);
  if (schedule.has(Step::Narrow)) run("narrow_offsets", narrow_offsets);
  run("move_code", move_code);
  split(run, CudaThresholds::functions);
}

}  // namespace

void SpecialisedKernel::inspect(const Target& target, const Schedule& schedule,
                                const std::function<void(const Lowered&)>& look) const {
  Lowered lowered = lower(*this, target, schedule).value();
  look(lowered);
  const std::lock_guard lock(mutex_);
  inspected_ = {target, schedule, std::move(lowered)};
}

std::optional<Lowered> lower(const SpecialisedKernel& kernel, const Target& target, const Schedule& schedule) {
  {
    const std::lock_guard lock(kernel.mutex_);
    auto inspected = std::exchange(kernel.inspected_, std::nullopt);
    if (inspected && inspected->target == target && inspected->schedule == schedule)
      return std::move(inspected->lowered);
  }
  if (logs(Topic::Passes)) fmt::print(stderr, "; the schedule is {}\n", name_of(schedule.steps));
  std::optional<Proved> own;
  if (target.kind == DeviceKind::Cpu && schedule.has(Step::Unroll)) {
    own = unroll_and_prove(kernel, schedule);
    if (!own) return std::nullopt;
  } else if (schedule.doubts) {
    own = prove(kernel.checked(), Proof::Interior, kernel.assumptions().fast_math, schedule.doubts);
  }
  const Proved* proved = own ? &*own : schedule.has(Step::Prove) ? &kernel.proved(target) : nullptr;
  Runner run(proved ? proved->body : kernel.checked());
  Lowered lowered;
  if (proved) lowered.guard = copy_of(proved->guard);
  if (target.kind == DeviceKind::Gpu) {
    lower_for_gpu(run, kernel, schedule);
  } else if (!lower_for_host(run, lowered, kernel, target, schedule)) {
    return std::nullopt;
  }
  lowered.body = std::move(run.module);
  return lowered;
}

}  // namespace kc::schedule
