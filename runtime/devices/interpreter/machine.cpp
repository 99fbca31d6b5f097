#include "runtime/devices/interpreter/machine.hpp"

#include <numeric>
#include <utility>

#include "runtime/core/fault.hpp"
#include "runtime/devices/host/print.hpp"

namespace kc::runtime::interpreter {
namespace {

using namespace ir;

void step_index(Coordinates& index, std::span<const std::int64_t> shape) {
  for (std::size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
}

Lanes first_lanes(std::int64_t count) {
  Lanes lanes(count);
  std::iota(lanes.begin(), lanes.end(), 0);
  return lanes;
}

}  // namespace

Machine::Machine(const Program& program, std::span<const Bits> slots, std::span<const std::int64_t> shape,
                 std::int64_t most, const MakeWatcher& make_watcher)
    : registers(program.registers + 1,
                static_cast<int>(std::min<std::int64_t>(program.batch, most)) * program.group_size),
      program_(program),
      blocks_(program.blocks_of(shape)),
      shape_(blocks_.data(), shape.size()),
      private_memory_(program.frame.size * width() / sizeof(std::max_align_t) + 1),
      shared_memory_(program.shared.size * (width() / program.group_size) / sizeof(std::max_align_t) + 1),
      waiting_(program.constructs),
      others_(program.constructs),
      is_shuffled_(program.constructs),
      positions_{.step = program.step_for(shape_)} {
  for (const auto& [leaf, reg] : program.leaves) {
    const Bits value = leaf->op == Op::Constant       ? leaf->immediate
                       : leaf->op == Op::Argument     ? slots[leaf->immediate]
                       : leaf->op == Op::LaunchExtent ? shape[leaf->immediate]
                       : leaf->op == Op::Global       ? reinterpret_cast<Bits>(program.globals[leaf->immediate].data())
                                                      : 0;
    registers.set(reg, {value});
    if (leaf->op == Op::LaunchIndex) launch_indices_.emplace_back(leaf->immediate, reg);
    if (leaf->op != Op::ThreadIndex) continue;
    for (int lane = 0; lane < width(); ++lane)
      registers.overwrite(reg)[lane] = coordinates_of(lane % program.group_size, program.module.group)[leaf->immediate];
  }
  if (make_watcher) watcher_ = make_watcher(*this);
}

// Gives how many indices or groups the batch has. With a step, `first` and `end` count rows, and run() sets the last
// axis.
std::int64_t Machine::start_batch(std::int64_t first, std::int64_t end) {
  const std::int64_t size = program_.group_size;
  const std::span shape = shape_.first(shape_.size() - (positions_.step > 1));
  const std::size_t last_axis = shape.size() - 1;
  Coordinates index = coordinates_of(first, shape);
  const std::int64_t in_row = size > 1 ? 1 : shape[last_axis] - index[last_axis];
  std::int64_t count = std::min(width() / size, end - first);
  if (size == 1 && shape[last_axis] >= Program::long_row && !program_.module.is_reduction())
    count = std::min(count, in_row);
  if (count <= in_row) {
    for (const auto& [axis, reg] : launch_indices_)
      registers.set(reg, {static_cast<Bits>(index[axis]), axis == last_axis && size == 1});
    return count;
  }
  for (std::int64_t done = 0, run = 0; done < count; done += run) {  // Runs along the last axis, or single groups.
    run = size > 1 ? 1 : std::min(count - done, shape[last_axis] - index[last_axis]);
    for (const auto& [axis, reg] : launch_indices_) {
      Bits* lanes = registers.overwrite(reg) + done * size;
      if (axis == last_axis && size == 1) {
        std::iota(lanes, lanes + run, index[axis]);
      } else {
        std::fill_n(lanes, run * size, index[axis]);
      }
    }
    index[last_axis] += run - 1;
    step_index(index, shape);
  }
  return count;
}

void Machine::run_function(const Instruction& function, Lanes& lanes, std::optional<Positions> positions) {
  last_lane_ = lanes.back();
  if (watcher_) watcher_->start_batch(positions);
  enter(function, lanes);
  if (watcher_ && !fault_) watcher_->end_batch();
}

void Machine::run(std::int64_t first, std::int64_t end) {
  const Instruction& entry = program_.functions[0];
  const std::int64_t step = positions_.step;
  for (std::int64_t count = 0; first < end && !fault_; first += count * step) {
    count = start_batch(first / step, end / step);
    for (std::int64_t column = 0; column < step && !fault_; ++column) {
      for (const auto& [axis, reg] : launch_indices_)
        if (step > 1 && axis == shape_.size() - 1) registers.set(reg, {static_cast<Bits>(column)});
      positions_.first = first + column;
      Lanes lanes = first_lanes(count * program_.group_size);
      run_function(entry, lanes, positions_);
      merge(entry.parameters, entry.results, lanes);  // A reduction's running accumulators.
    }
  }
}

void Machine::reduce(std::int64_t first, std::int64_t end, Bits* accumulator) {
  const Instruction &step = program_.functions[step_phase], &combine = program_.functions[combine_phase];
  const std::vector<int>& accumulators = step.parameters;
  const std::size_t parts = accumulators.size();
  call(start_phase, accumulator);
  for (std::size_t i = 0; i < parts; ++i) registers.set(accumulators[i], {accumulator[i]});
  run(first, end);
  for (std::int64_t count = std::min<std::int64_t>(width(), end - first); count > 1 && !fault_; count -= count / 2) {
    for (std::size_t i = 0; i < parts; ++i) {
      std::copy_n(registers.read(accumulators[i]), count / 2, registers.overwrite(combine.parameters[i]));
      std::copy_n(registers.read(accumulators[i]) + (count - count / 2), count / 2,
                  registers.overwrite(combine.parameters[parts + i]));
    }
    Lanes lanes = first_lanes(count / 2);
    run_function(combine, lanes, std::nullopt);
    merge(accumulators, combine.results, lanes);
  }
  for (std::size_t i = 0; i < parts; ++i) accumulator[i] = registers.value(accumulators[i], 0);
}

void Machine::call(Phase phase, Bits* values) {
  const Instruction& function = program_.functions[phase];
  for (std::size_t i = 0; i < function.parameters.size(); ++i) registers.set(function.parameters[i], {values[i]});
  Lanes lanes{0};
  run_function(function, lanes, std::nullopt);
  for (std::size_t i = 0; i < function.results.size(); ++i) values[i] = registers.value(function.results[i], 0);
}

// Keeps the other lanes of `to`.
void Machine::merge(const std::vector<int>& to, const std::vector<int>& from, const Lanes& lanes) {
  for (std::size_t i = 0; i < from.size(); ++i) registers.merge(to[i], from[i], lanes);
}

// All at once, since a loop's parameters may swap.
void Machine::move(const std::vector<int>& to, const std::vector<int>& from, const Lanes& lanes) {
  const int count = static_cast<int>(from.size());
  bool may_swap = false;
  for (int i = 1; i < count && !may_swap; ++i) may_swap = std::count(to.begin(), to.begin() + i, from[i]) > 0;
  for (int i = 0; may_swap && i < count; ++i) registers.copy(program_.spare + i, from[i], lanes);
  for (int i = 0; i < count; ++i) registers.copy(to[i], may_swap ? program_.spare + i : from[i], lanes);
}

// Moves the lanes whose condition is false to `others`, which is empty.
void Machine::split(int tested, Lanes& lanes, Lanes& others) {
  if (registers.is_uniform(tested)) return registers.is_zero(tested) ? lanes.swap(others) : void();
  const Bits* condition = registers.read(tested);
  std::size_t holding = 0;
  for_each_lane(lanes, [&](std::int64_t lane) { holding += condition[lane]; });
  if (holding == lanes.size()) return;
  if (holding == 0) return lanes.swap(others);
  others.resize(lanes.size() - holding + 1);
  int *kept = lanes.data(), *other = others.data();
  for (const int lane : lanes) {
    *kept = *other = lane;
    kept += condition[lane];
    other += 1 - condition[lane];
  }
  lanes.resize(holding);
  others.pop_back();
}

void Machine::leave(const Instruction& exit, Lanes& lanes) {
  Lanes& waiting = waiting_[exit.result];
  if (waiting.empty()) {
    move(exit.results, exit.operands, lanes);
    return waiting.swap(lanes);
  }
  merge(exit.results, exit.operands, lanes);
  waiting.insert(waiting.end(), lanes.begin(), lanes.end());
  is_shuffled_[exit.result] = true;
}

// Puts lanes in order without comparing them.
void Machine::sort(Lanes& lanes) {
  is_running_.assign(width(), 0);
  for (const int lane : lanes) is_running_[lane] = 1;
  int* next = lanes.data();
  for (int lane = 0; next != lanes.data() + lanes.size(); next += is_running_[lane++]) *next = lane;
}

// On return, `lanes` are those that reached the construct's end.
void Machine::enter(const Instruction& construct, Lanes& lanes) {
  if (construct.node->op == Op::If) {
    Lanes& others = others_[construct.result];
    split(construct.operands[0], lanes, others);
    execute(construct.regions[0], lanes, construct);
    execute(construct.regions[1], others, construct);
  } else {
    move(construct.parameters, construct.operands, lanes);
    while (!lanes.empty()) execute(construct.regions[0], lanes, construct);
  }
  lanes.swap(waiting_[construct.result]);
  if (std::exchange(is_shuffled_[construct.result], false)) sort(lanes);
}

// On return, `lanes` are those that go round the loop again.
void Machine::execute(const std::vector<Instruction>& region, Lanes& lanes, const Instruction& construct) {
  for (const Instruction& step : region) {
    if (lanes.empty() || fault_) break;
    const std::vector<int>& in = step.operands;
    switch (step.kind) {
      case Kind::Pure: calculate(step, lanes); break;
      case Kind::Read:
      case Kind::Write: access(step, lanes); break;
      case Kind::Check: check(step, lanes); break;
      case Kind::Construct: enter(step, lanes); break;
      case Kind::Object: make_object(step, lanes); break;
      case Program::probe: watcher_->watch(step, lanes); break;
      case Kind::Terminator:
        KC_ASSERT(step.node->op != Op::Unreachable);
        if (step.node->op == Op::Next) return move(construct.parameters, in, lanes);
        leave(step, lanes);
        break;
      default: take_effect(step, lanes);
    }
  }
  lanes.clear();
}

void Machine::make_object(const Instruction& step, const Lanes& lanes) {
  const bool is_shared = step.node->op == Op::Shared;
  const analysis::StackFrame& frame = is_shared ? program_.shared : program_.frame;
  const Bits first =
      reinterpret_cast<Bits>((is_shared ? shared_memory_ : private_memory_).data()) + frame.offsets.at(step.node);
  if (!is_shared) return registers.set(step.result, {first, static_cast<Bits>(frame.size)});
  if (last_lane_ < program_.group_size) return registers.set(step.result, {first});
  Bits* objects = registers.overwrite(step.result);
  for (const int lane : lanes) objects[lane] = first + lane / program_.group_size * frame.size;
}

int Machine::source_of(const Instruction& shuffle, int lane) {
  const int position = lane % program_.group_size;
  const int first = lane - (shuffle.node->op == Op::Shuffle ? position : position % warp_size);
  return first + static_cast<int>(registers.value(shuffle.operands[1], lane));
}

// The lanes are whole warps, in order.
void Machine::take_ballot(const Instruction& step, const Lanes& lanes) {
  for (auto warp = lanes.begin(); warp != lanes.end();) {
    const int size = std::min(warp_size, program_.group_size - *warp % program_.group_size);
    Bits votes = 0;
    for (int i = 0; i < size; ++i) votes |= registers.value(step.operands[0], *warp + i) << i;
    std::fill_n(registers.overwrite(step.result) + *warp, size, votes);
    warp += size;
  }
}

void Machine::take_effect(const Instruction& step, Lanes& lanes) {
  const std::vector<int>& in = step.operands;
  switch (step.node->op) {
    case Op::Print: return print(step, lanes);
    case Op::Barrier:
    case Op::WarpBarrier: return;
    case Op::Fence: return std::atomic_thread_fence(std::memory_order_seq_cst);
    case Op::Ballot: return take_ballot(step, lanes);
    case Op::AtIndex:
      announced_.resize(width());
      for (const int lane : lanes) announced_[lane] = registers.value(in[0], lane);
      return;
    case Op::Pause:
      if (!FirstFault::pause()) throw FirstFault::Abandoned();
      return;
    case Op::Shuffle:
    case Op::WarpShuffle:
      for (const int lane : lanes)
        registers.overwrite(step.result)[lane] = registers.value(in[0], source_of(step, lane));
      return;
    case Op::Call: {
      const Instruction& callee = program_.functions[step.node->immediate];
      move(callee.parameters, in, lanes);
      enter(callee, lanes);
      return move(step.results, callee.results, lanes);
    }
    default: KC_UNREACHABLE("the interpreter met an operation that it cannot run");
  }
}

void Machine::print(const Instruction& step, const Lanes& lanes) {
  for (const int lane : lanes) {
    std::vector<Bits> values;
    for (const int operand : step.operands) values.push_back(registers.value(operand, lane));
    print_from_kernel(step.node->name.c_str(), values.data());
  }
}

void Machine::record_fault(const Instruction& check, int lane) {
  const std::vector<std::int64_t>& group = program_.module.group;
  const Coordinates thread = coordinates_of(lane % program_.group_size, group);
  Coordinates index = coordinates_of(positions_.first + lane / program_.group_size * positions_.step, shape_);
  const ThreadLayout& threads = program_.module.threads;
  if (!announced_.empty()) index[threads.coarsening.axis] = static_cast<std::int64_t>(announced_[lane]);
  for (std::size_t axis = 0; axis < group.size() && threads.threads_per_index == 1; ++axis)
    index[axis] = index[axis] * group[axis] + thread[axis];
  fault_ = FaultRecord{fault_sites(program_.module).at(check.node), index, {}};
  for (std::size_t skipped = check.node->op == Op::Require, i = skipped; i < check.operands.size(); ++i)
    fault_->values[i - skipped] = static_cast<std::int64_t>(registers.value(check.operands[i], lane));
}

}  // namespace kc::runtime::interpreter
