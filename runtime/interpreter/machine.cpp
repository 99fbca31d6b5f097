#include "runtime/interpreter/machine.hpp"

#include <atomic>
#include <cstring>
#include <numeric>
#include <utility>

#include "compiler/ir/semantics.hpp"
#include "runtime/print.hpp"

namespace kc::runtime::interpreter {
namespace {

using namespace ir;

bool has_gaps(const Lanes& lanes) { return lanes.back() - lanes.front() >= std::ssize(lanes); }

/// Most often the lanes are a range, which makes for a faster loop.
template <class Visit>
void for_each_lane(const Lanes& lanes, const Visit& visit) {
  if (lanes.empty() || has_gaps(lanes)) {
    for (const int lane : lanes) visit(lane);
  } else {
    for (std::int64_t lane = lanes.front(), last = lanes.back(); lane <= last; ++lane) visit(lane);
  }
}

template <class Word>
void access_as(const Node& node, const Lanes& lanes, Bits* result, const std::array<const Bits*, 4> in) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto address = [=](std::int64_t lane) { return reinterpret_cast<Word*>(in[0][lane] + in[1][lane]); };
  if (node.op == Op::Load) {
    const Bits mask = mask_of(node.type);
    for_each_lane(lanes, [=](std::int64_t lane) {
      Word word;
      std::memcpy(&word, address(lane), sizeof word);
      result[lane] = word & mask;
    });
  } else if (node.op == Op::Store) {
    for_each_lane(lanes, [=](std::int64_t lane) { std::memcpy(address(lane), &in[2][lane], sizeof(Word)); });
  } else if (node.op == Op::AtomicAdd && is_integer(node.type)) {
    for (const int lane : lanes)
      result[lane] =
          std::atomic_ref(*address(lane)).fetch_add(static_cast<Word>(in[2][lane]), std::memory_order_relaxed);
  } else {
    for (const int lane : lanes) {
      const std::atomic_ref<Word> element(*address(lane));
      Word old = element.load(std::memory_order_relaxed);
      while (!element.compare_exchange_weak(old, static_cast<Word>(updated(node, old, in[2][lane], in[3][lane])),
                                            std::memory_order_relaxed)) {
      }
      result[lane] = old;
    }
  }
}

void step_index(Coordinates& index, std::span<const std::int64_t> shape) {
  for (std::size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
}

}  // namespace

Bits updated(const Node& node, Bits old, Bits a, Bits b) {
  const Type type = node.type;
  const Op less = is_float(type) ? Op::Lt : node.immediate ? Op::ULt : Op::SLt;
  switch (node.op) {
    case Op::AtomicAdd: return compute(Op::Add, type, type, 0, old, a, 0);
    case Op::AtomicMin: return compute(less, Type::I1, type, 0, a, old, 0) ? a : old;
    case Op::AtomicMax: return compute(less, Type::I1, type, 0, old, a, 0) ? a : old;
    case Op::AtomicCas: return old == a ? b : old;
    default: return a;
  }
}

Coordinates coordinates_of(std::int64_t position, std::span<const std::int64_t> shape) {
  Coordinates index{};
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) index[axis] = position % shape[axis];
  return index;
}

Machine::Machine(const Program& program, std::span<const Bits> slots, std::span<const std::int64_t> shape,
                 std::int64_t most, const MakeWatcher& make_watcher)
    : program_(program),
      shape_(shape),
      width_(static_cast<int>(std::min<std::int64_t>(program.batch, most)) * program.group_size),
      registers_(static_cast<std::size_t>(program.registers + 1) * width_),
      private_memory_(program.frame.size * width_ / sizeof(std::max_align_t) + 1),
      shared_memory_(program.shared.size * (width_ / program.group_size) / sizeof(std::max_align_t) + 1),
      waiting_(program.constructs),
      others_(program.constructs),
      is_shuffled_(program.constructs) {
  for (const auto& [leaf, reg] : program.leaves) {
    const Bits value = leaf->op == Op::Constant   ? leaf->immediate
                       : leaf->op == Op::Argument ? slots[leaf->immediate]
                       : leaf->op == Op::Global   ? reinterpret_cast<Bits>(program.globals[leaf->immediate].data())
                                                  : 0;
    std::fill_n(at(reg), width_, value);
    if (leaf->op == Op::LaunchIndex) launch_indices_.emplace_back(leaf->immediate, reg);
    if (leaf->op != Op::ThreadIndex) continue;
    for (int lane = 0; lane < width_; ++lane)
      at(reg)[lane] = coordinates_of(lane % program.group_size, program.module.group)[leaf->immediate];
  }
  if (make_watcher) watcher_ = make_watcher(*this);
}

Lanes Machine::first_lanes(std::int64_t count) {
  Lanes lanes(count);
  std::iota(lanes.begin(), lanes.end(), 0);
  return lanes;
}

Lanes Machine::start_batch(std::int64_t first, std::int64_t end) {
  const std::int64_t size = program_.group_size, count = std::min(width_ / size, end - first);
  const std::size_t last_axis = shape_.size() - 1;
  first_ = first;
  Coordinates index = coordinates_of(first, shape_);
  for (std::int64_t done = 0, run = 0; done < count; done += run) {  // Runs along the last axis, or single groups.
    run = size > 1 ? 1 : std::min(count - done, shape_[last_axis] - index[last_axis]);
    for (const auto& [axis, reg] : launch_indices_) {
      Bits* lanes = at(reg) + done * size;
      const Bits start = index[axis];
      axis == last_axis&& size == 1 ? std::iota(lanes, lanes + run, start)
                                    : std::fill(lanes, lanes + run * size, start);
    }
    index[last_axis] += run - 1;
    step_index(index, shape_);
  }
  return first_lanes(count * size);
}

void Machine::run_function(const Step& function, Lanes& lanes, std::optional<std::int64_t> first) {
  if (watcher_) watcher_->start_batch(first);
  enter(function, lanes);
  if (watcher_ && !fault_) watcher_->end_batch();
}

void Machine::run(std::int64_t first, std::int64_t end) {
  const Step& entry = program_.functions[0];
  for (; first < end && !fault_; first += width_ / program_.group_size) {
    Lanes lanes = start_batch(first, end);
    run_function(entry, lanes, first);
    move(entry.parameters, entry.results, lanes);  // A reduction's running totals.
  }
}

void Machine::reduce(std::int64_t first, std::int64_t end, Bits* total) {
  const Step &step = program_.functions[step_phase], &combine = program_.functions[combine_phase];
  const std::vector<int>& totals = step.parameters;
  const std::size_t parts = totals.size();
  call(start_phase, total);
  for (std::size_t i = 0; i < parts; ++i) std::fill_n(at(totals[i]), width_, total[i]);
  run(first, end);
  for (std::int64_t count = std::min<std::int64_t>(width_, end - first); count > 1 && !fault_; count -= count / 2) {
    for (std::size_t i = 0; i < parts; ++i) {
      std::copy_n(at(totals[i]), count / 2, at(combine.parameters[i]));
      std::copy_n(at(totals[i]) + (count - count / 2), count / 2, at(combine.parameters[parts + i]));
    }
    Lanes lanes = first_lanes(count / 2);
    run_function(combine, lanes, std::nullopt);
    move(totals, combine.results, lanes);
  }
  for (std::size_t i = 0; i < parts; ++i) total[i] = *at(totals[i]);
}

void Machine::call(Phase phase, Bits* values) {
  const Step& function = program_.functions[phase];
  for (std::size_t i = 0; i < function.parameters.size(); ++i) *at(function.parameters[i]) = values[i];
  Lanes lanes{0};
  run_function(function, lanes, std::nullopt);
  for (std::size_t i = 0; i < function.results.size(); ++i) values[i] = *at(function.results[i]);
}

// All at once, since a loop's parameters may swap.
void Machine::move(const std::vector<int>& to, const std::vector<int>& from, const Lanes& lanes) {
  const bool may_swap = std::ranges::find_first_of(from, to) != from.end();
  staging_.resize(std::max(staging_.size(), may_swap ? from.size() * width_ : 0));
  for (std::size_t i = 0; may_swap && i < from.size(); ++i) std::copy_n(at(from[i]), width_, &staging_[i * width_]);
  for (std::size_t i = 0; i < from.size(); ++i) {
    const Bits* source = may_swap ? &staging_[i * width_] : at(from[i]);
    Bits* target = at(to[i]);
    if (!lanes.empty() && !has_gaps(lanes)) {
      std::copy_n(source + lanes.front(), lanes.size(), target + lanes.front());
    } else {
      for (const int lane : lanes) target[lane] = source[lane];
    }
  }
}

// Moves the lanes whose condition is false to `others`, which is empty.
void Machine::split(const Bits* condition, Lanes& lanes, Lanes& others) {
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

void Machine::leave(const Step& exit, Lanes& lanes) {
  move(exit.results, exit.operands, lanes);
  Lanes& waiting = waiting_[exit.result];
  if (waiting.empty()) return waiting.swap(lanes);
  waiting.insert(waiting.end(), lanes.begin(), lanes.end());
  is_shuffled_[exit.result] = true;
}

// Puts lanes in order without comparing them.
void Machine::sort(Lanes& lanes) {
  is_running_.assign(width_, 0);
  for (const int lane : lanes) is_running_[lane] = 1;
  int* next = lanes.data();
  for (int lane = 0; next != lanes.data() + lanes.size(); next += is_running_[lane++]) *next = lane;
}

// On return, `lanes` are those that reached the construct's end.
void Machine::enter(const Step& construct, Lanes& lanes) {
  if (construct.node->op == Op::If) {
    Lanes& others = others_[construct.result];
    split(at(construct.operands[0]), lanes, others);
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
void Machine::execute(const std::vector<Step>& region, Lanes& lanes, const Step& construct) {
  for (const Step& step : region) {
    if (lanes.empty() || fault_) break;
    const std::vector<int>& in = step.operands;
    switch (step.kind) {
      case Kind::Pure:  // Idle lanes in between may compute too: nothing reads what they get.
        step.evaluate(*step.node, at(step.result), at(in[0]), at(in[in.size() / 2]), at(in.back()), lanes.front(),
                      lanes.back() + 1);
        break;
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

void Machine::make_object(const Step& step, const Lanes& lanes) {
  const bool is_shared = step.node->op == Op::Shared;
  const passes::Frame& frame = is_shared ? program_.shared : program_.frame;
  const Bits first =
      reinterpret_cast<Bits>((is_shared ? shared_memory_ : private_memory_).data()) + frame.offsets.at(step.node);
  for (const int lane : lanes)
    at(step.result)[lane] = first + (is_shared ? lane / program_.group_size : lane) * frame.size;
}

void Machine::take_effect(const Step& step, Lanes& lanes) {
  const std::vector<int>& in = step.operands;
  switch (step.node->op) {
    case Op::Print: return print(step, lanes);
    case Op::Barrier: return;
    case Op::Shuffle:
      for (const int lane : lanes)
        at(step.result)[lane] = at(in[0])[lane - lane % program_.group_size + at(in[1])[lane]];
      return;
    case Op::Call: {
      const Step& callee = program_.functions[step.node->immediate];
      move(callee.parameters, in, lanes);
      enter(callee, lanes);
      return move(step.results, callee.results, lanes);
    }
    default: KC_UNREACHABLE("the interpreter met an operation that it cannot run");
  }
}

void Machine::access(const Step& step, const Lanes& lanes) {
  const std::vector<int>& in = step.operands;
  const std::array<const Bits*, 4> operands{at(in[0]), at(in[1]), at(in[std::min<std::size_t>(2, in.size() - 1)]),
                                            at(in.back())};
  switch (size_of(step.node->accessed_type())) {
    case 1: return access_as<std::uint8_t>(*step.node, lanes, at(step.result), operands);
    case 2: return access_as<std::uint16_t>(*step.node, lanes, at(step.result), operands);
    case 4: return access_as<std::uint32_t>(*step.node, lanes, at(step.result), operands);
    default: return access_as<std::uint64_t>(*step.node, lanes, at(step.result), operands);
  }
}

void Machine::print(const Step& step, const Lanes& lanes) {
  for (const int lane : lanes) {
    std::vector<Bits> values;
    for (const int operand : step.operands) values.push_back(at(operand)[lane]);
    print_from_kernel(step.node->name.c_str(), values.data());
  }
}

void Machine::check(const Step& step, const Lanes& lanes) {
  const Op op = step.node->op;
  const Bits *a = at(step.operands[0]), *limit = at(step.operands.back());
  if (op != Op::Require && step.result != step.operands[0])
    std::copy(a + lanes.front(), a + lanes.back() + 1, at(step.result) + lanes.front());
  if (op == Op::AssumeIndex) return;
  Bits doubts = 0;  // A quick look, in vectors. No limit is negative.
  if (op == Op::Require) {
    for_each_lane(lanes, [&](std::int64_t lane) { doubts |= a[lane] - 1; });
  } else {
    for_each_lane(lanes, [&](std::int64_t lane) { doubts |= a[lane] | (limit[lane] - 1 - a[lane]); });
  }
  if (doubts >> 63 == 0) return;
  const auto failed = op == Op::Require ? std::ranges::find_if(lanes, [&](int lane) { return !a[lane]; })
                                        : std::ranges::find_if(lanes, [&](int lane) { return a[lane] >= limit[lane]; });
  if (failed == lanes.end()) return;
  const std::vector<std::int64_t>& group = program_.module.group;
  const Coordinates thread = coordinates_of(*failed % program_.group_size, group);
  Coordinates index = coordinates_of(first_ + *failed / program_.group_size, shape_);
  for (std::size_t axis = 0; axis < group.size(); ++axis) index[axis] = index[axis] * group[axis] + thread[axis];
  fault_ = FaultRecord{fault_sites(program_.module).at(step.node), index, {}};
  for (std::size_t skipped = op == Op::Require, i = skipped; i < step.operands.size(); ++i)
    fault_->values[i - skipped] = static_cast<std::int64_t>(at(step.operands[i])[*failed]);
}

}  // namespace kc::runtime::interpreter
