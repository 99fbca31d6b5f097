// The numbers that the IR has no type for. Their operators are a few operations, or routines of kc::detail::soft.
#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;
using ir::Type;

namespace {

Node* widened(ir::Builder& b, Node* flag) { return b.resize(flag, Type::I64, false); }

Values shift_int128(ir::Builder& b, const Values& x, Node* count, Op shift) {
  const bool left = shift == Op::Shl;
  Node *source = x[left ? 0 : 1], *target = x[left ? 1 : 0];  // Bits cross from one word to the other.
  const Op along = left ? Op::Shl : Op::LShr, back = left ? Op::LShr : Op::Shl;
  Node* within = b.binary(Op::And, count, b.i64(63));
  Node* crossing = b.binary(back, b.binary(back, source, b.i64(1)), b.sub(b.i64(63), within));
  Node* is_short = b.compare(Op::Eq, b.binary(Op::And, count, b.i64(64)), b.i64(0));
  Node* shifted = b.binary(shift, source, within);
  target = b.select(is_short, b.binary(Op::Or, b.binary(along, target, within), crossing), shifted);
  source = b.select(is_short, shifted, shift == Op::AShr ? b.binary(shift, source, b.i64(63)) : b.i64(0));
  return left ? Values{source, target} : Values{target, source};
}

bool is_promoted_operator(const Expr* e) {
  const auto* binary = dyn_cast<BinaryOperator>(e);
  const auto* unary = dyn_cast<UnaryOperator>(e);
  return (binary && (binary->isAdditiveOp() || binary->isMultiplicativeOp())) ||
         (unary && (unary->getOpcode() == UO_Plus || unary->getOpcode() == UO_Minus));
}

}  // namespace

Values FunctionLowering::call_soft(llvm::StringRef name, llvm::ArrayRef<Values> operands) {
  const FunctionDecl* routine = support_function(name, "soft");
  KC_ASSERT(routine);
  return invoke(routine, joined(operands));
}

// Clang computes an expression of _Float16 in float, and rounds only its result.
void FunctionLowering::leave_unrounded(const Expr* operand) {
  operand = operand->IgnoreParens();
  if (!is_promoted_operator(operand) || !unrounded_.insert(operand).second) return;
  for (const Stmt* child : operand->children()) leave_unrounded(cast<Expr>(child));
}

Values FunctionLowering::evaluate_half(const Expr* e) {
  if (!is_promoted_operator(e) || unrounded_.contains(e)) return dispatch(e, nullptr);
  for (const Stmt* child : e->children()) leave_unrounded(cast<Expr>(child));
  return convert(dispatch(e, nullptr), context_.FloatTy, e->getType());
}

Values FunctionLowering::negated(const Values& x, QualType type) {
  if (types_.soft(type) == Soft::Extended) return {x[0], b_.binary(Op::Xor, x[1], b_.i64(0x8000))};
  if (is_float(x[0]->type)) return {b_.emit(Op::Neg, x[0]->type, x)};
  return operate(BO_Sub, zero_parts(type), type, x, type);
}

Values FunctionLowering::operate_on_extended(BinaryOperatorKind kind, const Values& a, const Values& b) {
  switch (kind) {
    case BO_Add: return call_soft("add_extended", {a, b});
    case BO_Sub: return call_soft("add_extended", {a, negated(b, context_.LongDoubleTy)});
    case BO_Mul: return call_soft("multiply_extended", {a, b});
    case BO_Div: return call_soft("divide_extended", {a, b});
    default: return {compare(kind, call_soft("order", {a, b})[0], b_.real(Type::F32, 0), true)};
  }
}

Values FunctionLowering::operate_on_int128(BinaryOperatorKind kind, const Values& a, const Values& b, QualType type) {
  const bool is_signed = types_.is_signed(type);
  const auto word = [&](int i) { return operate_on_numbers(kind, a[i], b[i], is_signed && i == 1); };
  switch (kind) {
    case BO_Add: return {word(0), b_.add(word(1), widened(b_, b_.compare(Op::ULt, word(0), a[0])))};
    case BO_Sub: return {word(0), b_.sub(word(1), widened(b_, b_.compare(Op::ULt, a[0], b[0])))};
    case BO_Mul: return call_soft("multiply", {a, b});
    case BO_Div:
    case BO_Rem:
      b_.emit(Op::Require, Type::Void, {convert(b, type, context_.BoolTy)[0], convert(a, type, context_.LongTy)[0]},
              static_cast<std::uint64_t>(ir::Fault::Division));
      return call_soft(kind == BO_Div ? "divide" : "modulo", {a, b, {b_.boolean(is_signed)}});
    case BO_Shl:
    case BO_Shr:
      return shift_int128(b_, a, b_.resize(b[0], Type::I64, false),
                          kind == BO_Shl ? Op::Shl
                          : is_signed    ? Op::AShr
                                         : Op::LShr);
    case BO_And:
    case BO_Or:
    case BO_Xor: return {word(0), word(1)};
    default: return {b_.select(b_.compare(Op::Eq, a[1], b[1]), word(0), word(1))};
  }
}

Values FunctionLowering::convert_to_half(const Values& value, QualType from) {
  Node* near = types_.soft(from) == Soft::Extended ? call_soft("odd_float_from_extended", value)[0]
               : value[0]->type == Type::F64       ? call_soft("odd_float_from_double", value)[0]
                                                   : convert(value, from, context_.FloatTy)[0];
  return {b_.emit(Op::FromHalf, Type::F32, {b_.emit(Op::ToHalf, Type::I16, {near})})};
}

// Either type is of two words. Other integers pass through 128 bits, and other floats through long double.
Values FunctionLowering::convert_wide(const Values& value, QualType from, QualType to) {
  const Soft source = types_.soft(from), result = types_.soft(to);
  const Values is_signed{b_.boolean(types_.is_signed(from))};
  const auto through = [&](QualType between) { return convert(convert(value, from, between), between, to); };
  if (source == result) return value;
  if (to->isBooleanType()) return operate(BO_NE, value, from, zero_parts(from), from);
  const std::string_view format = result == Soft::Extended ? "extended" : types_.size(to) == 8 ? "double" : "float";
  if (source == Soft::Int128) {
    if (!to->isFloatingType()) return {b_.resize(value[0], types_.scalar(to), false)};
    return call_soft(fmt::format("{}_from_integer", format), {value, is_signed});
  }
  if (source == Soft::Extended) {
    if (to->isFloatingType()) return call_soft(fmt::format("{}_from_extended", format), value);
    const Values width{b_.constant(Type::I32, 8 * types_.size(to))};
    return convert(call_soft("integer_from_extended", {value, width, {b_.boolean(types_.is_signed(to))}}),
                   context_.Int128Ty, to);
  }
  if (from->isFloatingType()) {
    if (result == Soft::Int128) return through(context_.LongDoubleTy);
    return call_soft("extended_from_double", convert(value, from, context_.DoubleTy));
  }
  if (result == Soft::Extended) return through(context_.Int128Ty);
  Node* low = b_.resize(value[0], Type::I64, types_.is_signed(from));
  return {low, types_.is_signed(from) ? b_.binary(Op::AShr, low, b_.i64(63)) : b_.i64(0)};
}

Values FunctionLowering::as_stored(Values value, QualType type) {
  const Soft soft = types_.soft(element_of(type));
  for (std::size_t i = 0; i < value.size(); ++i) {
    if (soft == Soft::Half) value[i] = b_.emit(Op::ToHalf, Type::I16, {value[i]});
    if (soft == Soft::Extended && i % 2) value[i] = b_.resize(value[i], Type::I16, false);
  }
  return value;
}

Node* FunctionLowering::load_part(const Address& at, QualType type, int part) {
  const Soft soft = types_.soft(element_of(type));
  const Type held = types_.parts(type)[part];
  const bool is_short = soft == Soft::Half || (soft == Soft::Extended && part % 2);
  Node* stored = b_.load(is_short ? Type::I16 : held, at.object, moved(at, std::int64_t{part} * size_of(held)).offset);
  return soft == Soft::Half ? b_.emit(Op::FromHalf, held, {stored}) : b_.resize(stored, held, false);
}

}  // namespace kc::frontend
