// C++ widens bytes to int before it computes with them, but most such values fit in 16 bits.
#include "compiler/analysis/constant_range.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace ir;
using analysis::Interval;
using enum Op;

bool is_signed_short(Interval range) { return range.low >= INT16_MIN && range.high <= INT16_MAX; }
bool is_unsigned_short(Interval range) { return range.low >= 0 && range.high <= UINT16_MAX; }

/// Of an operation whose operands fit in 16 bits.
std::optional<Interval> combine(Op op, Interval a, Interval b) {
  const bool is_positive = a.low >= 0 && b.low >= 0, is_by_constant = b.low == b.high && b.low > 0;
  switch (op) {
    case Add: return Interval{a.low + b.low, a.high + b.high};
    case Sub: return Interval{a.low - b.high, a.high - b.low};
    case Mul: {
      const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      return Interval{low, high};
    }
    case Select: return Interval{std::min(a.low, b.low), std::max(a.high, b.high)};
    case SMin: return Interval{std::min(a.low, b.low), std::min(a.high, b.high)};
    case SMax: return Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Shl: return is_by_constant && b.low < 16 ? combine(Mul, a, {1 << b.low, 1 << b.low}) : std::nullopt;
    case AShr:
      return is_by_constant && b.low < 16 ? std::optional(Interval{a.low >> b.low, a.high >> b.low}) : std::nullopt;
    case SDiv: return is_by_constant ? std::optional(Interval{a.low / b.low, a.high / b.low}) : std::nullopt;
    case LShr: return is_positive ? combine(AShr, a, b) : std::nullopt;
    case UDiv: return is_positive ? combine(SDiv, a, b) : std::nullopt;
    case And: return is_positive ? std::optional(Interval{0, std::min(a.high, b.high)}) : std::nullopt;
    case Or:
    case Xor: return is_positive ? std::optional(Interval{0, a.high + b.high}) : std::nullopt;
    default: return std::nullopt;
  }
}

/// The operation for operands that fit only without a sign.
Op without_sign(Op op) {
  constexpr std::array<std::pair<Op, Op>, 6> pairs{
      {{SMin, UMin}, {SMax, UMax}, {AShr, LShr}, {SDiv, UDiv}, {SLt, ULt}, {SLe, ULe}}};
  const auto* found = std::ranges::find(pairs, op, &std::pair<Op, Op>::first);
  return found == pairs.end() ? op : found->second;
}

class ArithmeticNarrower : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  /// Nothing unless it is an i32 that fits in 16 bits.
  std::optional<Interval> range_of(const Node* value) const {
    if (value->type != Type::I32) return std::nullopt;
    std::optional<Interval> range = find_or(ranges_, value);
    if (value->is_constant()) range = {value->integer(), value->integer()};
    if (value->op == ZExt) range = {0, static_cast<std::int64_t>(mask_of(value->operand(0)->type))};
    if (value->op == SExt) range = {signed_min(value->operand(0)->type), signed_max(value->operand(0)->type)};
    return range && (is_signed_short(*range) || is_unsigned_short(*range)) ? range : std::nullopt;
  }

  void rewrite(const Node& node) override {
    if (node.kind() != Kind::Pure || node.operands.size() < 2 || !narrow(node)) Rewriter::rewrite(node);
  }

  bool narrow(const Node& node) {
    const std::size_t first = node.op == Select;
    const std::optional<Interval> a = range_of(node.operand(first)), b = range_of(node.operand(first + 1));
    if (!a || !b) return false;
    const bool compares = node.op == Eq || node.op == Ne || node.op == SLt || node.op == SLe;
    ranges_[&node] = combine(node.op, *a, *b);
    const std::optional<Interval> range = range_of(&node);
    const bool is_signed = is_signed_short(*a) && is_signed_short(*b);
    const bool reads_signs = compares || without_sign(node.op) != node.op;
    if ((!compares && !range) || (reads_signs && !is_signed && (a->low < 0 || b->low < 0))) return false;
    Builder& to = builder();
    Values operands = mapped(node.operands);
    for (std::size_t i = first; i < operands.size(); ++i) operands[i] = to.resize(operands[i], Type::I16, false);
    Node* value = to.emit(is_signed ? node.op : without_sign(node.op), compares ? Type::I1 : Type::I16, operands);
    bind(&node, compares ? value : to.resize(value, Type::I32, range->low < 0));
    return true;
  }

  std::map<const Node*, std::optional<Interval>> ranges_;
};

}  // namespace

void narrow_arithmetic(Function& function) {
  Function narrowed = rewritten<ArithmeticNarrower>(function);
  remove_dead_code(narrowed);
  const auto operations = [&](Type type) {
    return count_nodes(narrowed.region(), [&](const Node& node) {
      return node.kind() == Kind::Pure && node.operands.size() > 1 && node.type == type;
    });
  };
  // Among operations of 32 bits, a few of 16 would save less than their conversions cost.
  if (2 * operations(Type::I16) >= operations(Type::I32)) function = std::move(narrowed);
}

}  // namespace kc::transforms
