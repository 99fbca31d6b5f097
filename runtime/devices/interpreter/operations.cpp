// The operations that neither branch nor call: arithmetic, accesses and checks.
#include <atomic>
#include <cstring>

#include "compiler/ir/semantics.hpp"
#include "runtime/devices/interpreter/machine.hpp"

namespace kc::runtime::interpreter {
namespace {

using namespace ir;

/// Small enough that no batch's worth of steps can wrap in 64 bits.
bool is_gentle(Bits step) { return step + (Bits{1} << 40) < Bits{1} << 41; }

/// Whether the line has the same order as signed and as unsigned numbers.
bool keeps_its_sign(Line line, Type type, int last) {
  return line.step == 0 || (line.base | line.at(last)) <= mask_of(type) >> 1;
}

/// Whether an operation on these two is a line if its first, second and last lanes are on one. Sums and multiples are
/// lines but for wrapping, a minimum or a maximum bends one way only, and a comparison changes at most once.
bool is_settled_by_three_lanes(const Node& node, Line a, Line b, int last) {
  const Type from = node.operand(0)->type;
  if (is_float(from)) return false;
  switch (node.op) {
    case Op::Add:
    case Op::Sub:
    case Op::Trunc:
    case Op::SExt:
    case Op::ZExt: return true;
    case Op::Mul: return a.step == 0 || b.step == 0;
    case Op::Shl: return b.step == 0;
    case Op::SMin:
    case Op::SMax:
    case Op::SLt:
    case Op::SLe:
    case Op::UMin:
    case Op::UMax:
    case Op::ULt:
    case Op::ULe: return keeps_its_sign(a, from, last) && keeps_its_sign(b, from, last);
    default: return false;
  }
}

template <class Word>
Word* word_at(Bits address) {
  return reinterpret_cast<Word*>(address);  // NOLINT(performance-no-int-to-ptr)
}

template <class Word, class AddressOf>
void access_at(const Instruction& step, Registers& registers, const Lanes& lanes, AddressOf address) {
  const Node& node = *step.node;
  if (node.op == Op::Load) {
    return for_each_lane(lanes,
                         [=, result = registers.overwrite(step.result), mask = mask_of(node.type)](std::int64_t lane) {
                           result[lane] = read_as<Word>(word_at<std::byte>(address(lane))) & mask;
                         });
  }
  const Bits *a = registers.read(step.operands[2]), *b = registers.read(step.operands.back());
  if (node.op == Op::Store) {
    return for_each_lane(lanes, [=](std::int64_t lane) {
      const auto word = static_cast<Word>(a[lane]);
      std::memcpy(word_at<std::byte>(address(lane)), &word, sizeof word);
    });
  }
  Bits* result = registers.overwrite(step.result);
  for (const int lane : lanes) {
    const std::atomic_ref<Word> element(*word_at<Word>(address(lane)));
    if (node.op == Op::AtomicLoad) {
      result[lane] = element.load(std::memory_order_acquire);
      continue;
    }
    if (node.op == Op::AtomicAdd && is_integer(node.type)) {
      result[lane] = element.fetch_add(static_cast<Word>(a[lane]), std::memory_order_acq_rel);
      continue;
    }
    Word old = element.load(std::memory_order_relaxed);
    while (!element.compare_exchange_weak(old, static_cast<Word>(updated(node, old, a[lane], b[lane])),
                                          std::memory_order_acq_rel)) {
    }
    result[lane] = old;
  }
}

/// An atomic addition to a task's private copy. Nothing uses the old values.
template <class Word>
void add_alone(const Instruction& step, Registers& registers, const Lanes& lanes) {
  const Node& node = *step.node;
  const Bits object = registers.value(step.operands[0], 0);
  const Bits *offsets = registers.read(step.operands[1]), *values = registers.read(step.operands[2]);
  const auto sum = [=](std::int64_t lane) -> Word& { return *word_at<Word>(object + offsets[lane]); };
  if (is_integer(node.type))
    return for_each_lane(lanes, [=](std::int64_t lane) { sum(lane) += static_cast<Word>(values[lane]); });
  for (const int lane : lanes) sum(lane) = static_cast<Word>(updated(node, sum(lane), values[lane], 0));
}

template <class Word>
void access_as(const Instruction& step, Registers& registers, const Lanes& lanes, bool is_privatised) {
  if (is_privatised) return add_alone<Word>(step, registers, lanes);
  const int object = step.operands[0], offset = step.operands[1];
  if (!registers.line(object)) {
    const Bits *objects = registers.read(object), *offsets = registers.read(offset);
    return access_at<Word>(step, registers, lanes, [=](std::int64_t lane) { return objects[lane] + offsets[lane]; });
  }
  Line line = *registers.line(object);
  if (!registers.line(offset)) {
    const Bits* offsets = registers.read(offset);
    if (line.step == 0)
      return access_at<Word>(step, registers, lanes, [=](std::int64_t lane) { return line.base + offsets[lane]; });
    return access_at<Word>(step, registers, lanes, [=](std::int64_t lane) { return line.at(lane) + offsets[lane]; });
  }
  line = {line.base + registers.line(offset)->base, line.step + registers.line(offset)->step};
  if (line.step == 0 && step.node->op == Op::Load)
    return registers.set(step.result, {read_as<Word>(word_at<std::byte>(line.base)) & mask_of(step.node->type)});
  if (line.step != sizeof(Word))
    return access_at<Word>(step, registers, lanes, [=](std::int64_t lane) { return line.at(lane); });
  access_at<Word>(step, registers, lanes, [first = word_at<Word>(line.base)](std::int64_t lane) {
    return reinterpret_cast<Bits>(first + lane);
  });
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
    case Op::AtomicAnd: return old & a;
    case Op::AtomicOr: return old | a;
    case Op::AtomicXor: return old ^ a;
    case Op::AtomicLoad: return old;
    default: return a;
  }
}

void Machine::calculate(const Instruction& step, const Lanes& lanes) {
  const Node& node = *step.node;
  const std::vector<int>& in = step.operands;
  const int first = in[0], second = in[in.size() / 2], third = in.back();
  const Line *a = registers.line(first), *b = registers.line(second), *c = registers.line(third);
  if (a && a->step == 0 && node.op == Op::Select) return registers.copy(step.result, a->base ? second : third, lanes);
  if (a && b && c) {
    std::array<Bits, 3> got{};
    if ((a->step | b->step | c->step) == 0) {
      step.evaluate(node, got.data(), &a->base, &b->base, &c->base, 0, 1);
      return registers.set(step.result, {got[0]});
    }
    if (is_settled_by_three_lanes(node, *a, *b, last_lane_)) {
      const std::array x{a->base, a->at(1), a->at(last_lane_)}, y{b->base, b->at(1), b->at(last_lane_)};
      step.evaluate(node, got.data(), x.data(), y.data(), y.data(), 0, 3);
      const Line line{got[0], got[1] - got[0]};
      if (line.at(last_lane_) == got[2] && is_gentle(line.step)) return registers.set(step.result, line);
    }
  }
  // Idle lanes in between compute too: nothing reads what they get.
  step.evaluate(node, registers.overwrite(step.result), registers.read(first), registers.read(second),
                registers.read(third), lanes.front(), lanes.back() + 1);
}

void Machine::access(const Instruction& step, const Lanes& lanes) {
  const Node& object = *step.node->operand(0);
  const bool is_privatised = object.op == Op::Argument && (program_.privatised & schedule::set_of(object.immediate));
  switch (size_of(step.node->accessed_type())) {
    case 1: return access_as<std::uint8_t>(step, registers, lanes, is_privatised);
    case 2: return access_as<std::uint16_t>(step, registers, lanes, is_privatised);
    case 4: return access_as<std::uint32_t>(step, registers, lanes, is_privatised);
    default: return access_as<std::uint64_t>(step, registers, lanes, is_privatised);
  }
}

void Machine::check(const Instruction& step, const Lanes& lanes) {
  const Op op = step.node->op;
  const int tested = step.operands[0], limit = step.operands.back();
  if (op != Op::Require) registers.copy(step.result, tested, lanes);
  if (op == Op::AssumeIndex) return;
  const auto passes = [&](int lane) {
    return op == Op::Require ? registers.value(tested, lane) != 0
                             : registers.value(tested, lane) < registers.value(limit, lane);
  };
  if (registers.line(tested) && (op == Op::Require || registers.is_uniform(limit))) {
    if (passes(lanes.front()) && passes(lanes.back())) return;
  } else {
    Bits doubts = 0;  // A vectorisable test for whether any lane may fail. No limit is negative.
    const Bits *a = registers.read(tested), *b = op == Op::Require ? nullptr : registers.read(limit);
    if (b) for_each_lane(lanes, [&](std::int64_t lane) { doubts |= a[lane] | (b[lane] - 1 - a[lane]); });
    if (!b) for_each_lane(lanes, [&](std::int64_t lane) { doubts |= a[lane] - 1; });
    if (doubts >> 63 == 0) return;
  }
  if (const auto failed = std::ranges::find_if_not(lanes, passes); failed != lanes.end()) record_fault(step, *failed);
}

}  // namespace kc::runtime::interpreter
