#include "compiler/ir/fold.hpp"

#include <algorithm>

#include "compiler/ir/semantics.hpp"

namespace kc::ir {
namespace {

using enum Op;

/// Stands for the distance between two different objects.
constexpr std::int64_t far_apart = std::int64_t{1} << 48;

bool selects_constants(const Node* node) {
  return node->op == Select && node->operand(1)->is_constant() && node->operand(2)->is_constant();
}

/// Whether the value is a constant below `limit`, or a choice among a few.
bool is_surely_below(const Node* value, Bits limit, int depth = 5) {
  if (value->op != Select) return value->is_constant() && value->immediate < limit;
  return depth > 0 && is_surely_below(value->operand(1), limit, depth - 1) &&
         is_surely_below(value->operand(2), limit, depth - 1);
}

/// Whether the node is an object that is not null and is no other such node.
bool is_own_object(const Node* node) {
  return node->op == Private || node->op == Shared || node->op == Global || node->op == FunctionRef;
}

Node* fold_add(Builder& b, Node* x, Node* y) {
  if (y->is(0)) return x;
  if (x->has_constant(Add)) {
    if (y->is_constant()) return b.add(x->operand(0), b.add(x->operand(1), y));
    return b.add(b.add(x->operand(0), y), x->operand(1));
  }
  if (y->has_constant(Add)) return b.add(b.add(x, y->operand(0)), y->operand(1));
  if (y->op == Sub && y->operand(1) == x) return y->operand(0);
  if (x->op == Sub && x->operand(1) == y) return x->operand(0);
  return nullptr;
}

Node* fold_sub(Builder& b, Node* x, Node* y) {
  if (x == y) return b.constant(x->type, 0);
  if (x->op == Bitcast && y->op == Bitcast && is_own_object(x->operand(0)) && is_own_object(y->operand(0)))
    return b.i64(x->operand(0)->id < y->operand(0)->id ? -far_apart : far_apart);
  if (y->is_constant()) return b.add(x, b.constant(x->type, 0 - y->immediate));
  if (x->has_constant(Add)) return b.add(b.sub(x->operand(0), y), x->operand(1));
  if (y->has_constant(Add)) return b.sub(b.sub(x, y->operand(0)), y->operand(1));
  if (x->op == Add && x->operand(0) == y) return x->operand(1);
  if (x->op == Add && x->operand(1) == y) return x->operand(0);
  if (x->op == Add && y->op == Add && x->operand(0) == y->operand(0)) return b.sub(x->operand(1), y->operand(1));
  if (y->op == Add && y->operand(0) == x) return b.sub(b.constant(x->type, 0), y->operand(1));
  if (y->op == Sub && y->operand(0) == x) return y->operand(1);
  return nullptr;
}

Node* fold_mul(Builder& b, Node* x, Node* y) {
  if (y->is(0)) return y;
  if (y->is(1)) return x;
  if (!y->is_constant()) return nullptr;
  if (x->has_constant(Mul)) return b.mul(x->operand(0), b.mul(x->operand(1), y));
  if (x->has_constant(Add)) return b.add(b.mul(x->operand(0), y), b.mul(x->operand(1), y));
  return nullptr;
}

Node* fold_not(Builder& b, Node* x) {
  if (x->operands.size() != 2) return nullptr;
  Node *left = x->operand(0), *right = x->operand(1);
  switch (x->op) {
    case Xor: return right->is(1) ? left : nullptr;
    case Eq: return b.compare(Ne, left, right);
    case Ne: return b.compare(Eq, left, right);
    case SLt: return b.compare(SLe, right, left);
    case SLe: return b.compare(SLt, right, left);
    case ULt: return b.compare(ULe, right, left);
    case ULe: return b.compare(ULt, right, left);
    default: return nullptr;
  }
}

Node* fold_integer(Builder& b, Op op, Node* x, Node* y) {
  switch (op) {
    case Add: return fold_add(b, x, y);
    case Sub: return fold_sub(b, x, y);
    case Mul: return fold_mul(b, x, y);
    case SDiv:
    case UDiv:
    case MulSat: return y->is(1) ? x : nullptr;
    case SRem:
    case URem: return y->is(1) ? b.constant(x->type, 0) : nullptr;
    case And: return y->is(0) ? y : y->is(-1) || x == y ? x : nullptr;
    case Or: return y->is(-1) ? y : y->is(0) || x == y ? x : nullptr;
    case Xor: return y->is(0) ? x : x->type == Type::I1 && y->is(1) ? fold_not(b, x) : nullptr;
    case Shl:
    case LShr:
    case AShr:
    case AddSat:
    case SubSat: return y->is(0) ? x : nullptr;
    case SMin:
    case SMax:
    case UMin:
    case UMax: return x == y ? x : nullptr;
    default: return nullptr;
  }
}

Node* fold_equality(Builder& b, Op op, Node* x, Node* y) {
  if (is_float(x->type)) return nullptr;
  if (x == y) return b.boolean(op == Eq);
  if (is_own_object(x) && y->is_constant()) return b.boolean(op == Ne);
  if (x->type == Type::I1 && y->is_constant()) return y->is(1) == (op == Eq) ? x : b.negate(x);
  if (x->op == ZExt && y->is_constant() && y->immediate <= mask_of(x->operand(0)->type))
    return b.compare(op, x->operand(0), b.constant(x->operand(0)->type, y->immediate));
  if (x->op == Sub && y->is(0)) return b.compare(op, x->operand(0), x->operand(1));
  return nullptr;
}

Node* fold_select(Builder& b, Node* condition, Node* x, Node* y) {
  if (condition->is_constant()) return condition->is(1) ? x : y;
  if (x == y) return x;
  if (condition->has_constant(Xor)) return b.select(condition->operand(0), y, x);
  if (x->op == Select && x->operand(0) == condition) return b.select(condition, x->operand(1), y);
  if (y->op == Select && y->operand(0) == condition) return b.select(condition, x, y->operand(2));
  if (x->type == Type::I1) {
    if (y->is_constant()) return y->is(0) ? b.binary(And, condition, x) : b.binary(Or, b.negate(condition), x);
    if (x->is_constant()) return x->is(1) ? b.binary(Or, condition, y) : b.binary(And, b.negate(condition), y);
  }
  bool is_signed = condition->op == SLt || condition->op == SLe;
  if (is_signed || condition->op == ULt || condition->op == ULe) {
    const Node *less = condition->operand(0), *greater = condition->operand(1);
    // C++ compares narrow integers as ints.
    if (less->op == greater->op && (less->op == ZExt || (less->op == SExt && is_signed)) && x->type != less->type) {
      is_signed = less->op == SExt;
      less = less->operand(0);
      greater = greater->operand(0);
    }
    if (x == less && y == greater) return b.binary(is_signed ? SMin : UMin, x, y);
    if (x == greater && y == less) return b.binary(is_signed ? SMax : UMax, x, y);
  }
  return nullptr;
}

Node* fold_conversion(Builder& b, Op op, Type type, Node* x, std::uint64_t immediate) {
  if (op == Bitcast && x->type == type) return x;
  if (op == Bitcast && x->op == Bitcast) return b.emit(Bitcast, type, x->operands);
  if (op != Trunc && op != SExt && op != ZExt) return nullptr;
  if (x->op == Trunc && x->immediate && op != Trunc) {
    Node* whole = x->operand(0);
    if (width_of(type) >= width_of(whole->type)) return b.resize(whole, type, false);
    return b.emit(Trunc, type, {whole}, 1);
  }
  if (x->op == ZExt || (x->op == SExt && op != ZExt && !immediate)) return b.resize(x->operand(0), type, x->op == SExt);
  return nullptr;
}

/// `f(c ? 1 : 2, 3)` is `c ? f(1, 3) : f(2, 3)`.
Node* fold_through_select(Builder& b, Op op, Type type, const Values& operands, std::uint64_t immediate) {
  const auto select = std::ranges::find_if(operands, selects_constants);
  if (select == operands.end()) return nullptr;
  Node* condition = (*select)->operand(0);
  std::array<Values, 2> arms;
  for (Node* operand : operands) {
    const bool chosen = selects_constants(operand) && operand->operand(0) == condition;
    if (!chosen && !operand->is_constant()) return nullptr;
    for (std::size_t arm = 0; arm < 2; ++arm) arms[arm].push_back(chosen ? operand->operand(arm + 1) : operand);
  }
  return b.select(condition, b.emit(op, type, arms[0], immediate), b.emit(op, type, arms[1], immediate));
}

/// An operation that makes a NaN from numbers is not folded, so that the checker can point at it.
bool makes_nan(Type type, const Values& constants, Bits result) {
  const auto is_number = [](const Node* x) { return is_float(x->type) && !std::isnan(as_real(x->type, x->immediate)); };
  return is_float(type) && std::isnan(as_real(type, result)) && std::ranges::all_of(constants, is_number);
}

}  // namespace

Node* fold(Builder& builder, Op op, Type type, const Values& operands, std::uint64_t immediate) {
  Node* x = operands[0];
  if (is_range_check(op)) {
    const Node* limit = operands[1];
    const bool inside = limit->is_constant() && is_surely_below(x, limit->immediate);
    return inside || (is_range_check(x->op) && x->operand(1) == limit) ? x : nullptr;
  }
  if (info(op).kind != Kind::Pure) return nullptr;
  if (op == MayOverlap)
    return x == operands[1] || x->is_constant() || is_own_object(x) || is_own_object(operands[1])
               ? builder.boolean(true)
               : nullptr;
  if (op == Select) return fold_select(builder, x, operands[1], operands[2]);
  if (std::ranges::all_of(operands, &Node::is_constant)) {
    const auto at = [&](std::size_t i) { return i < operands.size() ? operands[i]->immediate : 0; };
    const Bits result = compute(op, type, x->type, immediate, at(0), at(1), at(2));
    return makes_nan(type, operands, result) ? nullptr : builder.constant(type, result);
  }
  if (Node* chosen = fold_through_select(builder, op, type, operands, immediate)) return chosen;
  if (operands.size() == 1) return fold_conversion(builder, op, type, x, immediate);
  Node* y = operands[1];
  if (x == y && x->op == Undefined) return nullptr;  // Two variables that were never set, for the checker to find.
  if (op == Eq || op == Ne) return fold_equality(builder, op, x, y);
  if (x == y && (op == SLt || op == ULt || op == SLe || op == ULe)) return builder.boolean(op == SLe || op == ULe);
  return is_integer(x->type) ? fold_integer(builder, op, x, y) : nullptr;
}

}  // namespace kc::ir
