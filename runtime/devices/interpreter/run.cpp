// One launch on the interpreter, shared out among the threads.
#include "runtime/devices/host/privatised_arrays.hpp"
#include "runtime/devices/host/reduction.hpp"
#include "runtime/devices/interpreter/machine.hpp"

namespace kc::runtime::interpreter {
namespace {

using detail::divide_up;

constexpr Index tasks_per_thread = 32;

/// See run_reduction.
class InterpretedReducer {
 public:
  static constexpr Index tile_size = Index{128} * Program::reduction_batch;

  InterpretedReducer(const Program& program, const Launch& launch, Index count, FirstFault& first,
                     const MakeWatcher& make_watcher)
      : program_(program),
        count_(count),
        first_(first),
        machine_(program, launch.slots, launch.shape, tile_size, make_watcher) {}

  bool reduce_tile(Index tile, ir::Bits* accumulator) {
    machine_.reduce(tile * tile_size, tile * tile_size + std::min(tile_size, count_ - tile * tile_size), accumulator);
    return is_sound();
  }
  bool join(ir::Bits* accumulators) {
    machine_.call(ir::combine_phase, accumulators);
    return is_sound();
  }
  bool finish(ir::Bits* accumulator) {
    machine_.call(ir::finish_phase, accumulator);
    return is_sound();
  }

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

void run_each(const Program& program, const Launch& launch, Index count, FirstFault& first,
              const MakeWatcher& make_watcher) {
  const Index tasks = tasks_per_thread * thread_count();
  const ir::Coordinates blocks = program.blocks_of(launch.shape);
  const Index unit = program.batch * program.step_for(std::span(blocks).first(launch.shape.size()));
  const Index per_task = divide_up(divide_up(count, unit), tasks) * unit;
  PrivatisedArrays copies(launch, program.added_types, program.privatised);
  run_tasks(divide_up(count, per_task), [&](Index task) {
    return first.attempt([&] {
      const Index begin = task * per_task, size = std::min(per_task, count - begin);
      Machine machine(program, {copies.slots(), launch.slots.size()}, launch.shape, size, make_watcher);
      machine.run(begin, begin + size);
      if (machine.fault()) first.offer(program.module, *machine.fault());
      return !machine.fault();
    });
  });
  copies.merge();
}

}  // namespace

void run(const Program& program, const Launch& launch, const MakeWatcher& make_watcher) {
  const ir::Coordinates blocks = program.blocks_of(launch.shape);
  const Index count =
      std::reduce(blocks.begin(), blocks.begin() + std::ssize(launch.shape), Index{1}, std::multiplies());
  FirstFault first;
  if (program.module.is_reduction()) {
    run_reduction(divide_up(count, InterpretedReducer::tile_size), tasks_per_thread * thread_count(),
                  program.functions[ir::step_phase].parameters.size(), first,
                  [&] { return InterpretedReducer(program, launch, count, first, make_watcher); });
  } else {
    run_each(program, launch, count, first, make_watcher);
  }
  first.throw_if_any(launch.name, launch.origin);
}

}  // namespace kc::runtime::interpreter
