// What each target gives candidates(), choose() and lower().
#pragma once
#include "compiler/ir/builder.hpp"
#include "compiler/schedule/candidates.hpp"

namespace kc::schedule {

/// What a target finds out about a kernel.
struct Prospects {
  std::vector<StepSet> ranking;  ///< All the combinations of steps that the target has, with the best first.
  StepSet possible = {}, changes_bits = {};
  Conditions conditions = {};
};

/// The arguments of choose().
struct Question {
  const ir::Module& source;
  const Conditions& conditions;
  const Target& target;
  const LaunchFacts& launch;
  bool is_forced;
};

// cpu/candidates.cpp, which also serves the interpreter.
Prospects host_prospects(const SpecialisedKernel& kernel, const Target& target);
StepSet applicable_on_host(const Question& question);
Schedule host_schedule(StepSet steps, const Question& question);

// cuda/candidates.cpp
Prospects gpu_prospects(const SpecialisedKernel& kernel, int unrolled_extent);
StepSet applicable_on_gpu(const Question& question);

/// The two conditions of a step, as values of a guard.
struct StepCondition {
  ir::Node *is_legal, *pays;
  bool changes_bits = false;
};

/// Gives nothing, and changes nothing, if the step does not suit the module. `schedule` has the settings, and the
/// steps that modify this one.
std::optional<StepCondition> apply_gpu_step(Step step, ir::Module& module, const SpecialisedKernel& kernel,
                                            const Schedule& schedule, ir::Builder& guard);

/// How many neighbours a thread of a reduction takes at a time. It decides the order in which they are combined, so
/// it follows from the checked kernel alone and not from its schedule.
int reduction_width(const ir::Module& checked);
void coarsen_reduction(ir::Module& module, int width);

}  // namespace kc::schedule
