#include "runtime/devices/checker/marks.hpp"

#include "compiler/ir/semantics.hpp"

namespace kc::runtime::checker {
namespace {

using namespace ir;
using enum Op;

/// Exact for bitwise operations, through which bit-fields and `&&` pass.
Bits undefined_bits(const Node& node, std::span<const Marked> operands) {
  const Marked &a = operands.front(), &b = operands[operands.size() / 2], &c = operands.back();
  const Type from = node.operand(0)->type;
  const Bits either = a.undefined | b.undefined;
  switch (node.op) {
    case Select: return (b.value ^ c.value) | b.undefined | c.undefined;  // Its condition is undefined.
    case And: return either & (a.value | a.undefined) & (b.value | b.undefined);
    case Or: return either & (~a.value | a.undefined) & (~b.value | b.undefined);
    case Xor: return either;
    case Shl:
    case LShr:
    case AShr: return b.undefined ? ~Bits{0} : compute(node.op, node.type, from, 0, a.undefined, b.value, 0);
    case Trunc:
    case SExt:
    case ZExt:
    case Bitcast: return compute(node.op, node.type, from, 0, a.undefined, 0, 0);
    case Eq:
    case Ne: return is_float(from) || ((a.value ^ b.value) & ~either) == 0;
    default: return ~Bits{0};
  }
}

/// Whether a NaN that goes in may come out. The 16-bit floats are converted and negated as integers.
bool carries_nan(const Node& node, Bits result) {
  if (is_float(node.type)) return is_nan(node.type, result);
  constexpr std::array carriers{Bitcast, ToHalf, Trunc, ZExt, Shl, LShr, And, Or, Xor};
  return node.type != Type::I1 && std::ranges::count(carriers, node.op) > 0;
}

bool makes_nan(const Node& node, std::span<const Marked> operands, Bits result) {
  const Type from = node.operand(0)->type;
  return is_nan(node.type, result) && is_float(from) &&
         std::ranges::none_of(operands, [&](const Marked& operand) { return is_nan(from, operand.value); });
}

}  // namespace

Marked mark_result(const Instruction& probe, std::span<const Marked> operands, Bits result, Bits thread) {
  const Node& node = *probe.node;
  if (node.op == Select && !operands[0].undefined) return operands[operands[0].value ? 1 : 2];
  if (const auto source = std::ranges::find_if(operands, &Marked::undefined); source != operands.end()) {
    const Bits undefined = undefined_bits(node, operands) & mask_of(node.type);
    const Origin origin = source->origin;
    if (!undefined) return {result};
    if (node.op == Bitcast) return {result, undefined, origin};
    return {result, undefined,
            origin.site() ? Origin(Taint::Derived, origin.site(), origin.thread())
                          : Origin(Taint::Derived, probe.site, thread)};
  }
  if (makes_nan(node, operands, result)) return {result, 0, {Taint::Nan, probe.site, thread}};
  const auto source = std::ranges::find_if(operands, &Marked::is_made_nan);
  return {result, 0, source != operands.end() && carries_nan(node, result) ? source->origin : Origin()};
}

}  // namespace kc::runtime::checker
