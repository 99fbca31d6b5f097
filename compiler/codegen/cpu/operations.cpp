// Pure operations, on scalars or vectors. None may give poison, since idle lanes run them on garbage.
#include <cmath>

#include "compiler/codegen/cpu/vectoriser.hpp"

namespace kc::native {

namespace intrinsic = llvm::Intrinsic;

void Vectoriser::write_pure(const Node& node) {
  Value* known = in_run(node);
  if (!known) known = over_odd_power_of_root(node);
  if (known) {
    values_[&node] = {known};
    return;
  }
  std::vector<Value*> in;
  for (const Node* operand : node.operands) {
    const bool stays_scalar = node.op == Op::Select && in.empty() && variation(operand).is_uniform();
    in.push_back(is_varying(&node) && !stays_scalar ? vector(operand) : scalar(operand));
  }
  LaneValues result{compute(node, in, type_of(&node))};
  if (variation(&node).form == analysis::Variation::Form::Strided) {
    const Node *a = node.operand(0), *b = node.operands.back();
    result.step = node.op == Op::Trunc        ? b_.CreateTrunc(step(a), type_of(&node))
                  : node.op == Op::Add        ? b_.CreateAdd(step(a), step(b))
                  : node.op == Op::Sub        ? b_.CreateSub(step(a), step(b))
                  : variation(a).is_uniform() ? b_.CreateMul(scalar(a), step(b))
                                              : b_.CreateMul(step(a), scalar(b));
  }
  values_[&node] = result;
}

llvm::Value* Vectoriser::divide(const Node& node, Value* a, Value* b) {
  llvm::Type* type = a->getType();
  const bool is_signed = node.op == Op::SDiv || node.op == Op::SRem,
             is_remainder = node.op == Op::SRem || node.op == Op::URem;
  Value *zero = llvm::Constant::getNullValue(type), *is_zero = b_.CreateIsNull(b);
  Value* is_minus_one = is_signed ? b_.CreateICmpEQ(b, llvm::Constant::getAllOnesValue(type)) : is_zero;
  Value* safe = b_.CreateSelect(b_.CreateOr(is_zero, is_minus_one), llvm::ConstantInt::get(type, 1), b);
  Value* quotient = nullptr;
  if (type->isVectorTy() && width_of(node.type) <= 32 && !node.operand(1)->is_constant()) {
    // The CPU has no vector division of integers, and a double holds these quotients exactly enough to truncate.
    const llvm::IRBuilderBase::FastMathFlagGuard exact(b_);
    b_.clearFastMathFlags();
    llvm::Type* real = type->getWithNewType(b_.getDoubleTy());
    Value *x = is_signed ? b_.CreateSIToFP(a, real) : b_.CreateUIToFP(a, real),
          *y = is_signed ? b_.CreateSIToFP(safe, real) : b_.CreateUIToFP(safe, real);
    // The inverse of a uniform divisor leaves the loop. Its error cannot cross the half that the dividend is moved by.
    Value* half = b_.CreateBinaryIntrinsic(intrinsic::copysign, llvm::ConstantFP::get(real, 0.5), x);
    x = variation(node.operand(1)).is_uniform()
            ? b_.CreateFMul(b_.CreateFAdd(x, half), b_.CreateFDiv(llvm::ConstantFP::get(real, 1), y))
            : b_.CreateFDiv(x, y);
    quotient = is_signed ? b_.CreateFPToSI(x, type) : b_.CreateFPToUI(x, type);
  } else {
    quotient = is_signed ? b_.CreateSDiv(a, safe) : b_.CreateUDiv(a, safe);
  }
  if (is_remainder) return b_.CreateSub(a, b_.CreateMul(quotient, safe));
  return b_.CreateSelect(is_zero, zero, b_.CreateSelect(is_minus_one, b_.CreateNeg(a), quotient));
}

// LLVM's own saturating conversion is not vectorised on x86, and is slow on one value.
llvm::Value* Vectoriser::to_integer(const Node& node, Value* x, llvm::Type* type) {
  const bool is_signed = node.op == Op::FToS;
  const auto real = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
  const double past = std::ldexp(1.0, width_of(node.type) - is_signed);
  Value* inside = b_.CreateFreeze(is_signed ? b_.CreateFPToSI(x, type) : b_.CreateFPToUI(x, type));
  if (!type->isVectorTy()) {
    // One value is all but always in range, and a predicted branch costs less than three selects.
    Value* result = variable(type);
    b_.CreateStore(inside, result);
    Value* fits = is_signed ? b_.CreateFCmpOLT(b_.CreateUnaryIntrinsic(intrinsic::fabs, x), real(past))
                            : b_.CreateAnd(b_.CreateFCmpOGE(x, real(0)), b_.CreateFCmpOLT(x, real(past)));
    unless(fits, [&] {
      b_.CreateStore(
          b_.CreateIntrinsic(is_signed ? intrinsic::fptosi_sat : intrinsic::fptoui_sat, {type, x->getType()}, {x}),
          result);
    });
    return b_.CreateLoad(type, result);
  }
  Value* low = b_.CreateSelect(b_.CreateFCmpOGT(x, real(is_signed ? -past : 0)), inside,
                               llvm::ConstantInt::getSigned(type, is_signed ? signed_min(node.type) : 0));
  Value* high =
      b_.CreateSelect(b_.CreateFCmpOGE(x, real(past)),
                      llvm::ConstantInt::get(type, is_signed ? signed_max(node.type) : mask_of(node.type)), low);
  return is_signed ? b_.CreateSelect(b_.CreateFCmpUNO(x, x), llvm::Constant::getNullValue(type), high) : high;
}

llvm::Value* Vectoriser::compute(const Node& node, llvm::ArrayRef<Value*> in, llvm::Type* type) {
  Value *x = in[0], *y = in[in.size() / 2];
  const bool real = is_float(node.operand(0)->type);
  const auto unary = [&](intrinsic::ID id) { return b_.CreateUnaryIntrinsic(id, x); };
  const auto binary = [&](intrinsic::ID id) { return b_.CreateBinaryIntrinsic(id, x, y); };
  // fast_math is for arithmetic. With its flags, LLVM would change what other functions give at 0 and at infinity.
  const llvm::IRBuilderBase::FastMathFlagGuard restore_flags(b_);
  if (!llvm::is_contained({Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Fma}, node.op)) b_.clearFastMathFlags();
  const auto count = [&] { return b_.CreateAnd(y, width_of(node.type) - 1); };
  switch (node.op) {
    case Op::Add: return real ? b_.CreateFAdd(x, y) : b_.CreateAdd(x, y);
    case Op::Sub: return real ? b_.CreateFSub(x, y) : b_.CreateSub(x, y);
    case Op::Mul: return real ? b_.CreateFMul(x, y) : b_.CreateMul(x, y);
    case Op::SDiv:
    case Op::UDiv:
    case Op::SRem:
    case Op::URem: return divide(node, x, y);
    case Op::And: return b_.CreateAnd(x, y);
    case Op::Or: return b_.CreateOr(x, y);
    case Op::Xor: return b_.CreateXor(x, y);
    case Op::Shl: return b_.CreateShl(x, count());
    case Op::LShr: return b_.CreateLShr(x, count());
    case Op::AShr: return b_.CreateAShr(x, count());
    case Op::SMin: return binary(intrinsic::smin);
    case Op::SMax: return binary(intrinsic::smax);
    case Op::UMin: return binary(intrinsic::umin);
    case Op::UMax: return binary(intrinsic::umax);
    case Op::AddSat: return binary(intrinsic::sadd_sat);
    case Op::SubSat: return binary(intrinsic::ssub_sat);
    case Op::MulSat: return b_.CreateIntrinsic(intrinsic::smul_fix_sat, {type}, {x, y, b_.getInt32(0)});
    case Op::PopCount: return unary(intrinsic::ctpop);
    case Op::LeadingZeros: return b_.CreateBinaryIntrinsic(intrinsic::ctlz, x, b_.getFalse());
    case Op::TrailingZeros: return b_.CreateBinaryIntrinsic(intrinsic::cttz, x, b_.getFalse());
    case Op::Div: return b_.CreateFDiv(x, y);
    case Op::Neg: return b_.CreateFNeg(x);
    case Op::Abs: return unary(intrinsic::fabs);
    case Op::Sqrt: return unary(intrinsic::sqrt);
    case Op::Fma:
      return unit_.plan.fast_math ? b_.CreateFAdd(b_.CreateFMul(x, y), in[2])
                                  : b_.CreateIntrinsic(intrinsic::fma, {type}, in);
    case Op::CopySign: return binary(intrinsic::copysign);
    case Op::Floor: return unary(intrinsic::floor);
    case Op::Ceil: return unary(intrinsic::ceil);
    case Op::FTrunc: return unary(intrinsic::trunc);
    case Op::Rint: return unary(intrinsic::rint);
    case Op::Round: return unary(intrinsic::round);
    case Op::FMin: return b_.CreateSelect(b_.CreateOr(b_.CreateFCmpOLT(y, x), b_.CreateFCmpUNO(x, x)), y, x);
    case Op::FMax: return b_.CreateSelect(b_.CreateOr(b_.CreateFCmpOGT(y, x), b_.CreateFCmpUNO(x, x)), y, x);
    case Op::Math: return call_maths(node, in);
    case Op::Eq: return real ? b_.CreateFCmpOEQ(x, y) : b_.CreateICmpEQ(x, y);
    case Op::Ne: return real ? b_.CreateFCmpUNE(x, y) : b_.CreateICmpNE(x, y);
    case Op::SLt: return b_.CreateICmpSLT(x, y);
    case Op::SLe: return b_.CreateICmpSLE(x, y);
    case Op::ULt: return b_.CreateICmpULT(x, y);
    case Op::ULe: return b_.CreateICmpULE(x, y);
    case Op::Lt: return b_.CreateFCmpOLT(x, y);
    case Op::Le: return b_.CreateFCmpOLE(x, y);
    case Op::Select: return b_.CreateSelect(x, y, in[2]);
    case Op::Trunc: return b_.CreateTrunc(x, type);
    case Op::SExt: return b_.CreateSExt(x, type);
    case Op::ZExt: return b_.CreateZExt(x, type);
    case Op::SToF: return b_.CreateSIToFP(x, type);
    case Op::UToF: return b_.CreateUIToFP(x, type);
    case Op::FToS:
    case Op::FToU: return to_integer(node, x, type);
    case Op::FCast: return b_.CreateFPCast(x, type);
    case Op::Bitcast: return b_.CreateBitOrPointerCast(x, type);
    case Op::FromHalf: return b_.CreateFPExt(b_.CreateBitCast(x, type->getWithNewType(b_.getHalfTy())), type);
    case Op::ToHalf: return b_.CreateBitCast(b_.CreateFPTrunc(x, type->getWithNewType(b_.getHalfTy())), type);
    default: KC_UNREACHABLE("the cpu device met an operation that it cannot run");
  }
}

}  // namespace kc::native
