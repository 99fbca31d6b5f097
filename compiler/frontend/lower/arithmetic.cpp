// The built-in operators and conversions.
#include <clang/AST/ComparisonCategories.h>

#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

/// The real side of a number, and the imaginary one if it has one. Each is of `count` parts.
std::vector<Values> sides_of(const Values& number, std::size_t count) {
  if (number.size() == count) return {number};
  const auto middle = number.begin() + static_cast<std::ptrdiff_t>(count);
  return {Values(number.begin(), middle), Values(middle, number.end())};
}

/// Skips the wrappers for which Clang generates no code. Adds the left side of each comma to `skipped`.
const Expr* bare(const ASTContext& context, const Expr* e, std::vector<const Expr*>& skipped) {
  e = e->IgnoreParens();
  const Expr* inner = nullptr;
  bool taken = false;
  if (const auto* conversion = dyn_cast<CastExpr>(e); conversion && conversion->getCastKind() == CK_NoOp) {
    inner = conversion->getSubExpr();
  } else if (const auto* sign = dyn_cast<UnaryOperator>(e); sign && sign->getOpcode() == UO_Plus) {
    inner = sign->getSubExpr();
  } else if (const auto* list = dyn_cast<InitListExpr>(e); list && list->getNumInits() == 1) {
    inner = list->getInit(0);
  } else if (const auto* comma = dyn_cast<BinaryOperator>(e); comma && comma->isCommaOp()) {
    skipped.push_back(comma->getLHS());
    inner = comma->getRHS();
  } else if (const auto* choice = dyn_cast<ConditionalOperator>(e);
             choice && choice->getCond()->isEvaluatable(context) &&
             choice->getCond()->EvaluateAsBooleanCondition(taken, context)) {
    inner = taken ? choice->getTrueExpr() : choice->getFalseExpr();
  }
  return inner ? bare(context, inner, skipped) : e;
}

/// In a test of alignment, such as `uintptr_t(p) % 16` or `uintptr_t(p) / 4 & 3`, the cast of the pointer.
const Expr* aligned_pointer(const ASTContext& context, const BinaryOperator* test) {
  constexpr std::int64_t greatest = 4096;
  if (test->getOpcode() != BO_And && test->getOpcode() != BO_Rem) return nullptr;
  const Expr* e = test->getLHS()->IgnoreParens();
  while (e->getType()->isIntegerType()) {
    const auto* quotient = dyn_cast<BinaryOperator>(e);
    const auto* integral = dyn_cast<CastExpr>(e);
    if (integral ? integral->getCastKind() == CK_PointerToIntegral : !quotient || quotient->getOpcode() != BO_Div)
      break;
    e = (integral ? integral->getSubExpr() : quotient->getLHS())->IgnoreParens();
  }
  const auto* conversion = dyn_cast<CastExpr>(e);
  Expr::EvalResult bound;
  if (!conversion || conversion->getCastKind() != CK_PointerToIntegral ||
      !test->getRHS()->EvaluateAsInt(bound, context))
    return nullptr;
  const llvm::APSInt& number = bound.Val.getInt();
  return number >= 0 && number <= greatest && (test->getOpcode() == BO_And || number.isPowerOf2()) ? e : nullptr;
}

/// Whether Clang's code for it has a call or a load, even where its value is a constant.
bool needs_code(const Stmt* s) {
  const auto* member = dyn_cast<MemberExpr>(s);
  return isa<CallExpr, ArraySubscriptExpr>(s) || (member && isa<FieldDecl>(member->getMemberDecl())) ||
         llvm::any_of(s->children(), [](const Stmt* child) { return child && needs_code(child); });
}

}  // namespace

Values FunctionLowering::convert(const Values& value, QualType from, QualType to) {
  if (from->isAnyComplexType() || to->isAnyComplexType()) {
    const auto part = [&](const Values& x) { return convert(x, element_of(from), element_of(to)); };
    const std::vector<Values> sides = sides_of(value, types_.parts(element_of(from)).size());
    if (!to->isAnyComplexType()) return part(sides[0]);
    return joined({part(sides[0]), sides.size() == 2 ? part(sides[1]) : zero_parts(element_of(to))});
  }
  if (types_.is_pointer(from))
    return to->isBooleanType() ? Values{b_.compare(Op::Ne, value[0], b_.constant(ir::Type::Ptr, 0))} : value;
  if (types_.soft(to) == Soft::Half) return convert_to_half(value, from);
  if (types_.is_wide(from) || types_.is_wide(to)) return convert_wide(value, from, to);
  Node* x = value[0];
  const ir::Type type = types_.scalar(to);
  if (type == x->type) return value;
  if (type == ir::Type::I1) return {b_.compare(Op::Ne, x, b_.constant(x->type, 0))};
  if (is_float(x->type))
    return {b_.emit(is_float(type) ? Op::FCast : types_.is_signed(to) ? Op::FToS : Op::FToU, type, {x})};
  if (is_float(type)) return {b_.emit(types_.is_signed(from) ? Op::SToF : Op::UToF, type, {x})};
  return {b_.resize(x, type, types_.is_signed(from))};
}

// Clang's rule for -ffp-contract=on: a product, or its negation, fuses with the sum that it is an operand of, unless
// it is a product of constants. Gives the two factors, or nothing, having evaluated nothing.
Values FunctionLowering::factors(const Expr* e, const BinaryOperator* sum) {
  const FPOptions options = sum->getFPFeaturesInEffect(context_.getLangOpts());
  if (!e->getType()->isRealFloatingType() || types_.is_wide(e->getType()) ||
      options.getFPContractMode() == LangOptions::FPM_Off)
    return {};
  std::vector<const Expr*> skipped;
  e = bare(context_, e, skipped);
  const auto* sign = dyn_cast<UnaryOperator>(e);
  const bool negated = sign && sign->getOpcode() == UO_Minus;
  const auto* product = dyn_cast<BinaryOperator>(negated ? bare(context_, sign->getSubExpr(), skipped) : e);
  if (!product || product->getOpcode() != BO_Mul || (!needs_code(product) && product->isEvaluatable(context_)))
    return {};
  if (types_.soft(e->getType()) == Soft::Half && !unrounded_.contains(product)) return {};
  for (const Expr* side : skipped) discard(side);
  Node* first = scalar(product->getLHS());
  return {negated ? b_.emit(Op::Neg, first->type, {first}) : first, scalar(product->getRHS())};
}

Node* FunctionLowering::compare(BinaryOperatorKind kind, Node* a, Node* b, bool is_signed) {
  if (kind == BO_EQ || kind == BO_NE) return b_.compare(kind == BO_EQ ? Op::Eq : Op::Ne, a, b);
  if (kind == BO_GT || kind == BO_GE) std::swap(a, b);
  const bool strict = kind == BO_LT || kind == BO_GT;
  if (is_float(a->type)) return b_.compare(strict ? Op::Lt : Op::Le, a, b);
  return b_.compare(is_signed ? (strict ? Op::SLt : Op::SLe) : (strict ? Op::ULt : Op::ULe), a, b);
}

Node* FunctionLowering::distance(const Address& a, const Address& b) {
  Node* apart =
      b_.sub(b_.emit(Op::Bitcast, ir::Type::I64, {a.object}), b_.emit(Op::Bitcast, ir::Type::I64, {b.object}));
  return b_.add(apart, b_.sub(a.offset, b.offset));
}

Node* FunctionLowering::operate_on_numbers(BinaryOperatorKind kind, Node* a, Node* b, bool is_signed) {
  if (BinaryOperator::isComparisonOp(kind)) return compare(kind, a, b, is_signed);
  if (BinaryOperator::isShiftOp(kind)) b = b_.resize(b, a->type, false);
  if ((kind == BO_Div || kind == BO_Rem) && is_integer(a->type)) {
    b_.emit(Op::Require, ir::Type::Void,
            {b_.compare(Op::Ne, b, b_.constant(b->type, 0)), b_.resize(a, ir::Type::I64, is_signed)},
            static_cast<std::uint64_t>(ir::Fault::Division));
  }
  switch (kind) {
    case BO_Add: return b_.add(a, b);
    case BO_Sub: return b_.sub(a, b);
    case BO_Mul: return b_.mul(a, b);
    case BO_Div: return b_.binary(is_float(a->type) ? Op::Div : is_signed ? Op::SDiv : Op::UDiv, a, b);
    case BO_Rem: return b_.binary(is_signed ? Op::SRem : Op::URem, a, b);
    case BO_Shl: return b_.binary(Op::Shl, a, b);
    case BO_Shr: return b_.binary(is_signed ? Op::AShr : Op::LShr, a, b);
    case BO_And: return b_.binary(Op::And, a, b);
    case BO_Or: return b_.binary(Op::Or, a, b);
    case BO_Xor: return b_.binary(Op::Xor, a, b);
    default: KC_UNREACHABLE("an unknown operator");
  }
}

// A real operand takes no part in the imaginary side.
Values FunctionLowering::operate_on_complex(BinaryOperatorKind kind, const Values& left, const Values& right,
                                            QualType element) {
  const auto each = [&](const Values& x, const Values& y) { return operate(kind, x, element, y, element); };
  const Values nothing = zero_parts(element);
  std::vector<Values> a = sides_of(left, nothing.size()), b = sides_of(right, nothing.size());
  if (kind == BO_Mul && a.size() == 1) std::swap(a, b);
  if (b.size() == 1 && (kind == BO_Mul || kind == BO_Div)) return joined({each(a[0], b[0]), each(a[1], b[0])});
  if (b.size() == 1 && BinaryOperator::isAdditiveOp(kind)) return joined({each(a[0], b[0]), a[1]});
  if (a.size() == 1 && BinaryOperator::isAdditiveOp(kind))
    return joined({each(a[0], b[0]), kind == BO_Add ? b[1] : negated(b[1], element)});
  a.resize(2, nothing);
  b.resize(2, nothing);
  if (BinaryOperator::isAdditiveOp(kind)) return joined({each(a[0], b[0]), each(a[1], b[1])});
  if (BinaryOperator::isEqualityOp(kind))
    return {b_.binary(kind == BO_EQ ? Op::And : Op::Or, each(a[0], b[0])[0], each(a[1], b[1])[0])};
  const char* suffix = types_.is_wide(element) ? "l" : types_.size(element) == 4 ? "f" : "";
  return call_soft(fmt::format("{}{}", kind == BO_Mul ? "cmul" : "cdiv", suffix), {a[0], a[1], b[0], b[1]});
}

Values FunctionLowering::operate(BinaryOperatorKind kind, const Values& a, QualType a_type, const Values& b,
                                 QualType b_type) {
  if (a_type->isAnyComplexType() || b_type->isAnyComplexType())
    return operate_on_complex(kind, a, b, element_of(a_type));
  const bool a_points = types_.is_pointer(a_type), b_points = types_.is_pointer(b_type);
  if (types_.soft(a_type) == Soft::Extended) return operate_on_extended(kind, a, b);
  if (types_.soft(a_type) == Soft::Int128 && !b_points) return operate_on_int128(kind, a, b, a_type);
  if (!a_points && !b_points) return {operate_on_numbers(kind, a[0], b[0], types_.is_signed(a_type))};
  if (!a_points) return operate(kind, b, b_type, a, a_type);
  if (BinaryOperator::isEqualityOp(kind) &&
      (a[0]->is_constant() || b[0]->is_constant() || a_type->isFunctionPointerType()))
    return {compare(kind, a[0], b[0], true)};
  if (BinaryOperator::isComparisonOp(kind))
    return {compare(kind, distance(Address::from(a), Address::from(b)), b_.i64(0), true)};
  Node* size = size_in_bytes(a_type->getPointeeType());
  if (b_points) return {b_.binary(Op::SDiv, distance(Address::from(a), Address::from(b)), size)};
  Node* step = kind == BO_Add ? size : b_.sub(b_.i64(0), size);
  return moved(Address::from(a), b_.mul(convert(b, b_type, context_.LongTy)[0], step)).parts();
}

Values FunctionLowering::lower_unary(const UnaryOperator* e) {
  const Expr* operand = e->getSubExpr();
  const QualType type = operand->getType();
  switch (e->getOpcode()) {
    case UO_Plus: return evaluate(operand);
    case UO_Deref: return dereference(operand).parts();
    case UO_AddrOf:
      return e->getType()->isMemberPointerType() ? lower_constant(e, nullptr) : address_of(operand).parts();
    case UO_LNot: return {b_.negate(scalar(operand))};
    case UO_Minus:
    case UO_Not: {
      const QualType element = element_of(type);
      const std::vector<Values> sides = sides_of(evaluate(operand), types_.parts(element).size());
      const bool minus = e->getOpcode() == UO_Minus;
      if (sides.size() == 2)  // ~z conjugates.
        return joined({minus ? negated(sides[0], element) : sides[0], negated(sides[1], element)});
      if (minus) return negated(sides[0], type);
      return operate(BO_Xor, sides[0], type, convert({b_.i64(-1)}, context_.LongTy, type), type);
    }
    case UO_Real:
    case UO_Imag: {
      const std::int64_t part = e->getOpcode() == UO_Imag;
      if (e->isGLValue()) return moved(address(operand), part * types_.size(e->getType())).parts();
      const Values nothing = zero_parts(e->getType());
      std::vector<Values> sides = sides_of(operand->isGLValue() ? read(operand) : evaluate(operand), nothing.size());
      sides.resize(2, nothing);
      return sides[part];
    }
    case UO_PreInc:
    case UO_PreDec:
    case UO_PostInc:
    case UO_PostDec: {
      const Address at = address(operand);
      const Values old = load(at, type, bit_field_of(operand));
      const QualType step = type->isPointerType() ? context_.LongTy : element_of(type);
      const Values one = convert({b_.i64(1)}, context_.LongTy, step);
      write(operand, at, operate(e->isIncrementOp() ? BO_Add : BO_Sub, old, type, one, step));
      return e->isPrefix() ? at.parts() : old;
    }
    default: return refuse(e, "a kernel cannot use this operator");
  }
}

Values FunctionLowering::lower_binary(const BinaryOperator* e, Destination target) {
  const Expr *left = e->getLHS(), *right = e->getRHS();
  const BinaryOperatorKind kind = e->getOpcode();
  if (kind == BO_Comma) {
    discard(left);
    return evaluate(right, target);
  }
  if (target && kind != BO_Cmp) return refuse_unknown(e);
  if (kind == BO_Assign) {
    const Values value = evaluate(right);
    const Address at = address(left);
    write(left, at, value);
    return at.parts();
  }
  if (e->isLogicalOp()) {
    return conditional(left, {ir::Type::I1}, [&](bool first) {
      return first == (kind == BO_LAnd) ? evaluate(right) : Values{b_.boolean(first)};
    });
  }
  if (e->isPtrMemOp()) {
    const Address object = kind == BO_PtrMemI ? dereference(left) : address(left);
    return moved(object, scalar(right)).parts();
  }
  const auto negated_if = [&](bool yes, Node* x) { return yes ? b_.emit(Op::Neg, x->type, {x}) : x; };
  const bool may_fuse = e->isAdditiveOp() && e->getType()->isRealFloatingType();
  if (const Values product = may_fuse ? factors(left, e) : Values{}; !product.empty())
    return {b_.emit(Op::Fma, product[0]->type, {product[0], product[1], negated_if(kind == BO_Sub, scalar(right))})};
  const SaveAndRestore alignment_test(aligned_, aligned_pointer(context_, e) ? aligned_pointer(context_, e) : aligned_);
  const Values a = evaluate(left);
  if (const Values product = may_fuse ? factors(right, e) : Values{}; !product.empty())
    return {b_.emit(Op::Fma, a[0]->type, {negated_if(kind == BO_Sub, product[0]), product[1], a[0]})};
  const Values b = evaluate(right);
  if (kind != BO_Cmp) return operate(kind, a, left->getType(), b, right->getType());

  const ComparisonCategoryInfo& category = context_.CompCategories.getInfoForType(e->getType());
  const FieldDecl* field = *category.Record->field_begin();
  const auto code = [&](const ComparisonCategoryInfo::ValueInfo* outcome) {
    return b_.constant(types_.scalar(field->getType()), outcome->getIntValue().getExtValue());
  };
  const auto holds = [&](BinaryOperatorKind test) { return operate(test, a, left->getType(), b, right->getType())[0]; };
  Node* order = code(category.getGreater());
  if (category.isPartial()) order = b_.select(holds(BO_GT), order, code(category.getUnordered()));
  order = b_.select(holds(BO_EQ), code(category.getEqualOrEquiv()),
                    b_.select(holds(BO_LT), code(category.getLess()), order));
  store(*target, field->getType(), {order});
  return Values{};
}

Values FunctionLowering::lower_compound_assignment(const CompoundAssignOperator* e) {
  const Expr* left = e->getLHS();
  const auto promoted = [&](QualType type) { return types_.soft(type) == Soft::Half ? context_.FloatTy : type; };
  const QualType type = left->getType(), wide = promoted(e->getComputationLHSType());
  const BinaryOperatorKind kind = BinaryOperator::getOpForCompoundAssignment(e->getOpcode());
  const bool may_fuse = BinaryOperator::isAdditiveOp(kind) && wide->isRealFloatingType();
  if (types_.soft(e->getRHS()->getType()) == Soft::Half) leave_unrounded(e->getRHS());
  Values product = may_fuse ? factors(e->getRHS(), e) : Values{};
  const Values b = product.empty() ? evaluate(e->getRHS()) : Values{};
  const Address at = address(left);
  Values value = convert(load(at, type, bit_field_of(left)), type, wide);
  if (product.empty()) {
    value = operate(kind, value, wide, b, e->getRHS()->getType());
  } else {
    if (kind == BO_Sub) product[0] = b_.emit(Op::Neg, product[0]->type, {product[0]});
    value = {b_.emit(Op::Fma, product[0]->type, {product[0], product[1], value[0]})};
  }
  write(left, at, convert(value, promoted(e->getComputationResultType()), type));
  return at.parts();
}

}  // namespace kc::frontend
