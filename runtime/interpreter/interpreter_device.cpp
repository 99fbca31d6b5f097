// The device that is always there. It keeps every check, and so is the reference for the others.
#include <fmt/core.h>

#include "compiler/ir/text.hpp"
#include "runtime/device.hpp"
#include "runtime/fault.hpp"
#include "runtime/interpreter/machine.hpp"
#include "runtime/thread_pool.hpp"

namespace kc::runtime {
namespace {

class InterpretedVersion : public Version {
 public:
  explicit InterpretedVersion(std::string_view text) : program_(ir::parse(text)) {}

  void run(const Launch& launch) override {
    launch.use_host_memory();
    constexpr Index tasks_per_thread = 32;
    const Index batches = (launch.count - 1) / program_.batch + 1;
    const Index per_task = ((batches - 1) / (tasks_per_thread * thread_count()) + 1) * program_.batch;
    FirstFault first;
    run_tasks((launch.count - 1) / per_task + 1, [&](Index task) {
      try {
        const Index begin = task * per_task, size = std::min(per_task, launch.count - begin);
        const auto fault = interpreter::Machine(program_, launch.slots, launch.shape, size).run(begin, begin + size);
        if (fault) first.offer(program_.module, *fault);
        return !fault;
      } catch (...) {
        first.offer(std::current_exception());
        return false;
      }
    });
    first.throw_if_any(launch.name);
  }

 private:
  interpreter::Program program_;
};

class Interpreter : public Device {
 public:
  std::string name() const override { return "interpreter"; }
  std::string description() const override { return fmt::format("the reference, {} threads", thread_count()); }

  std::unique_ptr<Version> compile(std::shared_ptr<const Specialisation> specialisation) override {
    const auto built = specialisation->fetch(name(), [&] { return ir::print(specialisation->checked()); });
    specialisation->log(name(), built.cached);
    return std::make_unique<InterpretedVersion>(built.bytes);
  }
};

}  // namespace

std::unique_ptr<Device> open_interpreter() { return std::make_unique<Interpreter>(); }

}  // namespace kc::runtime
