// The device that is always there. It keeps every check, and so is the reference for the others.
#include <fmt/core.h>

#include "compiler/ir/text.hpp"
#include "runtime/device.hpp"
#include "runtime/fault.hpp"
#include "runtime/interpreter/machine.hpp"
#include "runtime/reduction.hpp"

namespace kc::runtime {
namespace {

using detail::divide_up;
using interpreter::Machine;
using interpreter::Program;

constexpr Index tasks_per_thread = 32;

class InterpretedReducer final : public Reducer {
 public:
  static constexpr Index tile_size = Index{128} * Program::reduction_batch;

  InterpretedReducer(const Program& program, const Launch& launch, FirstFault& first)
      : program_(program),
        count_(launch.count),
        first_(first),
        machine_(program, launch.slots, launch.shape, tile_size) {}

  bool reduce_tile(Index tile, ir::Bits* total) override {
    machine_.reduce(tile * tile_size, tile * tile_size + std::min(tile_size, count_ - tile * tile_size), total);
    return is_sound();
  }
  bool join(ir::Bits* totals) override { return machine_.call(ir::combine_phase, totals), is_sound(); }
  bool finish(ir::Bits* total) override { return machine_.call(ir::finish_phase, total), is_sound(); }

 private:
  bool is_sound() {
    if (machine_.fault()) first_.offer(program_.module, *machine_.fault());
    return !machine_.fault();
  }

  const Program& program_;
  Index count_;
  FirstFault& first_;
  Machine machine_;
};

class InterpretedVersion : public Version {
 public:
  explicit InterpretedVersion(std::string_view text) : program_(ir::parse(text)) {}

  void run(const Launch& launch) override {
    launch.use_host_memory();
    FirstFault first;
    if (program_.module.is_reduction()) {
      run_reduction(divide_up(launch.count, InterpretedReducer::tile_size), tasks_per_thread * thread_count(),
                    program_.module.total.size(), first, [&] { return InterpretedReducer(program_, launch, first); });
    } else {
      run_each(launch, first);
    }
    first.throw_if_any(launch.name, launch.origin);
  }

 private:
  void run_each(const Launch& launch, FirstFault& first) const {
    const Index per_task =
        divide_up(divide_up(launch.count, program_.batch), tasks_per_thread * thread_count()) * program_.batch;
    run_tasks(divide_up(launch.count, per_task), [&](Index task) {
      return first.attempt([&] {
        const Index begin = task * per_task, size = std::min(per_task, launch.count - begin);
        Machine machine(program_, launch.slots, launch.shape, size);
        machine.run(begin, begin + size);
        if (machine.fault()) first.offer(program_.module, *machine.fault());
        return !machine.fault();
      });
    });
  }

  Program program_;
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
