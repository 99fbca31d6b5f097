// Chooses a schedule for each launch of one specialisation.
#pragma once
#include "runtime/core/device.hpp"

namespace kc::runtime {

using schedule::Schedule, schedule::Step, schedule::StepSet, schedule::Target;

Target host_target(DeviceKind kind);

/// What KERNELC_SCHEDULE says.
struct ForcedSchedule {
  std::optional<DeviceKind> kind;  ///< From a prefix. Without one, it is for the cpu device and for GPUs.
  StepSet steps;
};

/// Throws a DeviceError if the variable's value is bad.
const std::optional<ForcedSchedule>& forced_schedule();

/// Safe to share between threads.
class Scheduler {
 public:
  /// Takes the candidates from the disk cache if they are there, in which case no transform runs.
  Scheduler(const Specialisation& specialisation, Target target);

  const Target& target() const { return target_; }
  const schedule::Conditions& conditions() const { return candidates_.conditions; }

  /// For a GPU, the launch's slots must hold device addresses.
  Schedule choose(const schedule::LaunchFacts& launch, StepSet allowed = StepSet::all()) const;

  static schedule::Policy policy_for(DeviceKind kind);

 private:
  schedule::Candidates fetch(int unrolled_extent) const;

  const Specialisation& specialisation_;
  Target target_;
  schedule::Policy policy_;
  schedule::Candidates candidates_;

  mutable std::mutex mutex_;
  mutable std::map<int, schedule::Candidates> unrolled_;  ///< For a GPU, by the extent.
};

}  // namespace kc::runtime
