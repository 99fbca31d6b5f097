// The device that is always there. It keeps every check, and so is the reference for the others. If KERNELC_SCHEDULE
// names a target, it runs what that target's device would be given instead, which tests the transforms by themselves.
#include <fmt/core.h>

#include "compiler/ir/bytes.hpp"
#include "compiler/ir/text.hpp"
#include "runtime/core/scheduler.hpp"
#include "runtime/devices/interpreter/machine.hpp"
#include "runtime/system/thread_pool.hpp"

namespace kc::runtime {
namespace {

class InterpretedExecutable : public Executable {
 public:
  InterpretedExecutable(std::shared_ptr<const Specialisation> specialisation, DeviceKind kind)
      : specialisation_(std::move(specialisation)), scheduler_(*specialisation_, host_target(kind)) {
    find({});  // A Graph expects compiling to be done, and so refusals thrown, when it records the launch.
  }

  void run(const Launch& launch) override {
    launch.use_host_memory();
    const schedule::LaunchFacts facts = launch.facts();
    const Schedule chosen = scheduler_.choose(facts);
    const Compiled* variant = find(chosen);
    // The cpu device would split such a launch between variants.
    const bool has_whole_blocks = launch.shape[chosen.coarsening.axis] % chosen.coarsening.count == 0;
    if (!variant || !has_whole_blocks || (variant->guard && evaluate_guard(*variant->guard, facts) % 2 == 0))
      variant = find({});
    interpreter::run(variant->program, launch);
  }

 private:
  struct Compiled {
    interpreter::Program program;
    std::optional<ir::Module> guard;
  };

  const Compiled* find(const Schedule& schedule) {
    const std::lock_guard lock(mutex_);
    for (const auto& [own, variant] : variants_)
      if (own == schedule) return variant.get();
    const Target& target = scheduler_.target();
    const std::string key = fmt::format("interpreter {} {}", static_cast<int>(target.kind), schedule.key());
    const auto built = specialisation_->fetch(key, [&] {
      ir::ByteWriter out;
      if (const auto lowered = lower(*specialisation_, target, schedule)) {
        out.text(ir::print(lowered->body));
        out.text(lowered->guard ? ir::print(*lowered->guard) : "");
      }
      return out.bytes;
    });
    if (variants_.empty()) specialisation_->log("interpreter", built.cached);
    if (built.bytes.empty()) return variants_.emplace_back(schedule, nullptr).second.get();
    ir::ByteReader in{built.bytes};
    auto variant = std::make_unique<Compiled>(Compiled{interpreter::Program(ir::parse(in.view())), {}});
    if (const std::string_view guard = in.view(); !guard.empty()) variant->guard = ir::parse(guard);
    return variants_.emplace_back(schedule, std::move(variant)).second.get();
  }

  std::shared_ptr<const Specialisation> specialisation_;
  Scheduler scheduler_;
  std::mutex mutex_;
  std::vector<std::pair<Schedule, std::unique_ptr<Compiled>>> variants_;
};

class Interpreter : public Device {
 public:
  std::string name() const override { return "interpreter"; }
  DeviceKind kind() const override { return DeviceKind::Interpreter; }
  std::string description() const override { return fmt::format("the reference, {} threads", thread_count()); }

  int shape_class(std::span<const Index> shape) const override {
    return target_kind() == DeviceKind::Cpu ? schedule::VectorAxis::of(shape).number() : 0;
  }

  std::unique_ptr<Executable> compile(std::shared_ptr<const Specialisation> specialisation) override {
    return std::make_unique<InterpretedExecutable>(std::move(specialisation), target_kind());
  }

 private:
  DeviceKind target_kind() const { return forced_schedule() ? forced_schedule()->kind.value_or(kind()) : kind(); }
};

/// It interprets only what has no lambda to call: a graph's launches, and a module's.
class HostDevice : public Interpreter {
 public:
  std::string name() const override { return "host"; }
  std::string description() const override { return "the lambda as Clang compiled it, for debuggers"; }
  bool runs_host_code() const override { return true; }
};

}  // namespace

std::unique_ptr<Device> open_host_device() { return std::make_unique<HostDevice>(); }

std::unique_ptr<Device> open_interpreter() { return std::make_unique<Interpreter>(); }

}  // namespace kc::runtime
