#include "runtime/core/scheduler.hpp"

#include <fmt/format.h>

#include "runtime/system/machine.hpp"
#include "runtime/system/thread_pool.hpp"

namespace kc::runtime {
namespace {

std::optional<ForcedSchedule> parse_forced(const char* value) {
  if (!value || !*value) return std::nullopt;
  std::string_view name = value;
  ForcedSchedule forced;
  if (name.starts_with("cpu:")) forced.kind = DeviceKind::Cpu;
  if (name.starts_with("cuda:")) forced.kind = DeviceKind::Gpu;
  if (forced.kind) name.remove_prefix(name.find(':') + 1);
  const std::optional<StepSet> steps = schedule::parse_steps(name);
  if (!steps)
    throw DeviceError(
        fmt::format("KERNELC_SCHEDULE is '{}': it takes words joined by '+', after an optional 'cpu:' or "
                    "'cuda:', and each word is one of: checked, {}",
                    value, fmt::join(schedule::step_names, ", ")));
  forced.steps = *steps;
  return forced;
}

}  // namespace

Target host_target(DeviceKind kind) {
  if (kind != DeviceKind::Cpu) return {.kind = kind, .threads = thread_count()};
  static const std::int64_t cache_bytes = last_cache_bytes();
  return {.kind = kind, .threads = thread_count(), .vector_bytes = vector_bytes(), .cache_bytes = cache_bytes};
}

const std::optional<ForcedSchedule>& forced_schedule() {
  static const std::optional<ForcedSchedule> forced = parse_forced(std::getenv("KERNELC_SCHEDULE"));
  return forced;
}

schedule::Policy Scheduler::policy_for(DeviceKind kind) {
  const std::optional<ForcedSchedule>& forced = forced_schedule();
  if (!forced || kind == DeviceKind::Interpreter || forced->kind.value_or(kind) != kind) return {};
  return {.allowed = forced->steps, .is_forced = true};
}

Scheduler::Scheduler(const Specialisation& specialisation, Target target)
    : specialisation_(specialisation), target_(target), policy_(policy_for(target.kind)), candidates_(fetch(0)) {}

schedule::Candidates Scheduler::fetch(int unrolled_extent) const {
  const auto find = [&] { return schedule::candidates(specialisation_, target_, unrolled_extent); };
  if (target_.kind == DeviceKind::Interpreter) return find();  // That takes less time than reading a file.
  const std::string key =
      fmt::format("candidates {} {} {}", static_cast<int>(target_.kind), target_.vector_bytes, unrolled_extent);
  return schedule::Candidates::from_bytes(specialisation_.fetch(key, [&] { return find().bytes(); }).bytes,
                                          specialisation_.source().arguments.size());
}

Schedule Scheduler::choose(const schedule::LaunchFacts& launch, StepSet allowed) const {
  const schedule::Policy policy{.allowed = policy_.allowed & allowed, .is_forced = policy_.is_forced};
  const Schedule chosen = schedule::choose(specialisation_.source(), candidates_, target_, launch, policy).value();
  if (target_.kind != DeviceKind::Gpu || !chosen.has(Step::Unroll)) return chosen;

  std::unique_lock lock(mutex_);
  auto found = unrolled_.find(chosen.unrolled_extent);
  if (found == unrolled_.end()) found = unrolled_.emplace(chosen.unrolled_extent, fetch(chosen.unrolled_extent)).first;
  lock.unlock();
  const std::optional<Schedule> unrolled =
      schedule::choose(specialisation_.source(), found->second, target_, launch, policy);
  return unrolled ? *unrolled : choose(launch, allowed.without(Step::Unroll));
}

}  // namespace kc::runtime
