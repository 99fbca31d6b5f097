// The maths functions. They are glibc's, but under fast_math the commonest are written out, since a call empties the
// registers and the library is slow for every lane that underflows.
#include <dlfcn.h>
#include <fmt/core.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/Support/SaveAndRestore.h>

#include <cmath>
#include <numbers>

#include "compiler/codegen/cpu/vectoriser.hpp"
#include "compiler/codegen/cpu/x86.hpp"

namespace kc::native {
namespace {

using llvm::Value;

llvm::FunctionCallee pure_function(llvm::Module& module, const std::string& name, llvm::Type* type, std::size_t arity) {
  llvm::FunctionCallee callee =
      module.getOrInsertFunction(name, llvm::FunctionType::get(type, std::vector(arity, type), false));
  auto* function = llvm::cast<llvm::Function>(callee.getCallee());
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  return callee;
}

/// Works on vectors of floats, and takes numbers below 2^-125 for 0. The coefficients are minimax fits of the relative
/// error.
class Polynomials {
 public:
  Polynomials(llvm::IRBuilder<>& b, llvm::Type* type)
      : b_(b), real_(type), integer_(type->getWithNewType(b.getInt32Ty())) {}

  /// 2^(n - 1) times 2 e^r, where |r| <= ln(2) / 2. The least n gives 0, and the greatest overflows.
  Value* exp(Value* x) {
    x = b_.CreateSelect(b_.CreateFCmpOGT(real(-87.3F), x), real(-87.3F), x);
    x = b_.CreateSelect(b_.CreateFCmpOLT(real(89), x), real(89), x);
    Value* rounder = real(0x1.8p23F + bias - 1);  // Adding it leaves the exponent of 2^(n - 1) in the low bits.
    Value *shifted = fma(x, real(std::numbers::log2e_v<float>), rounder), *n = b_.CreateFSub(shifted, rounder);
    Value* r = fma(n, real(-ln2_low), fma(n, real(-ln2_high), x));
    Value* twice = horner(r, {0.0166249555F, 0.0837811008F, 0.333342314F, 0.999984562F, 2, 2});
    return b_.CreateFMul(twice,
                         b_.CreateBitCast(b_.CreateShl(b_.CreateBitCast(shifted, integer_), mantissa_bits), real_));
  }

  /// n ln(2) + ln(1 + f), where 1 + f is between the square roots of 1/2 and 2.
  Value* log(Value* x) {
    Value* bits = b_.CreateBitCast(x, integer_);
    Value* least = b_.CreateBitCast(real(std::numbers::sqrt2_v<float> / 2), integer_);
    Value* exponent = b_.CreateAShr(b_.CreateSub(bits, least), mantissa_bits);
    Value* f =
        b_.CreateFSub(b_.CreateBitCast(b_.CreateSub(bits, b_.CreateShl(exponent, mantissa_bits)), real_), real(1));
    Value* n = b_.CreateSIToFP(exponent, real_);
    Value* rest = horner(f, {0.087348409F, -0.143075213F, 0.149179742F, -0.165705085F, 0.199620724F, -0.250017554F,
                             0.333339512F, -0.499999911F});
    Value* result = fma(n, real(std::numbers::ln2_v<float>), fma(b_.CreateFMul(f, f), rest, f));
    result = b_.CreateSelect(b_.CreateFCmpOLT(x, real(HUGE_VALF)), result, x);
    result = b_.CreateSelect(b_.CreateFCmpOLT(x, real(std::numeric_limits<float>::min())), real(-HUGE_VALF), result);
    Value* all_ones_if_negative = b_.CreateSExt(b_.CreateFCmpOLT(x, real(0)), integer_);  // Which is a NaN.
    return b_.CreateBitCast(b_.CreateOr(b_.CreateBitCast(result, integer_), all_ones_if_negative), real_);
  }

 private:
  static constexpr int mantissa_bits = 23, bias = 127;

  /// Any n times the first is exact.
  static constexpr float ln2_high = 0x1.62e4p-1F, ln2_low = static_cast<float>(std::numbers::ln2 - ln2_high);

  Value* real(float value) const { return llvm::ConstantFP::get(real_, value); }
  Value* fma(Value* a, Value* b, Value* c) { return b_.CreateIntrinsic(llvm::Intrinsic::fmuladd, {real_}, {a, b, c}); }

  Value* horner(Value* x, std::initializer_list<float> coefficients) {
    Value* sum = nullptr;
    for (const float coefficient : coefficients) sum = sum ? fma(sum, x, real(coefficient)) : real(coefficient);
    return sum;
  }

  llvm::IRBuilder<>& b_;
  llvm::Type *real_, *integer_;
};

using Factors = std::vector<std::pair<const ir::Node*, int>>;

/// Adds the factors of `node` with their powers, as far as a few products and quotients deep.
void factorise(const ir::Node* node, int power, int depth, Factors& factors) {
  if (node->is_constant() && node->immediate == ir::real_bits(node->type, 1)) return;
  if (depth > 0 && (node->op == Op::Mul || node->op == Op::Div)) {
    factorise(node->operand(0), power, depth - 1, factors);
    factorise(node->operand(1), node->op == Op::Mul ? power : -power, depth - 1, factors);
  } else if (const auto known = std::ranges::find(factors, node, &Factors::value_type::first); known != factors.end()) {
    known->second += power;
  } else {
    factors.emplace_back(node, power);
  }
}

}  // namespace

// Computes m / sqrt(x)^k for an odd k, however that is spelt. With an estimate e of 1 / sqrt(x), one step of Newton's
// method for the whole power gives m e^k (-k/2) (x e^2 - (k + 2)/k), which is shorter than refining e first.
llvm::Value* Vectoriser::over_odd_power_of_root(const Node& node) {
  if ((node.op != Op::Mul && node.op != Op::Div) || node.type != ir::Type::F32 || !unit_.plan.fast_math ||
      !is_varying(&node))
    return nullptr;
  constexpr int deepest = 6, highest_power = 7;
  Factors factors;
  factorise(&node, 1, deepest, factors);
  const auto root = llvm::find_if(
      factors, [&](const auto& factor) { return factor.first->op == Op::Sqrt && is_varying(factor.first); });
  if (root == factors.end()) return nullptr;
  const Node* square = root->first->operand(0);
  int k = -std::exchange(root->second, 0);
  int squares = 0;
  for (auto& [factor, power] : factors) squares += factor == square ? std::exchange(power, 0) : 0;
  k -= 2 * squares;
  if (k < (node.op == Op::Div ? 1 : 3) || k > highest_power || k % 2 == 0 ||
      llvm::any_of(factors, [](const auto& factor) { return factor.second < 0 || factor.second > 1; }))
    return nullptr;

  Value* x = vector(square);
  if (squares % 2 != 0) {  // At -0, x sqrt(x) is +0. Adding 0 makes x so too.
    const llvm::IRBuilderBase::FastMathFlagGuard exact(b_);
    b_.clearFastMathFlags();
    x = b_.CreateFAdd(x, llvm::Constant::getNullValue(x->getType()));
  }
  const unsigned width = unit_.plan.vector_bytes / 4;
  std::vector<Value*> pieces;
  for (unsigned first = 0; first < lanes_; first += width)
    pieces.push_back(estimate_inverse_root(b_, b_.CreateShuffleVector(x, llvm::createSequentialMask(first, width, 0))));
  Value* estimate = pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(b_, pieces);
  const auto real = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
  const auto times_factors = [&](Value* product) {
    for (const bool varying : {false, true})
      for (const auto& [factor, power] : factors)
        if (power == 1 && is_varying(factor) == varying) product = b_.CreateFMul(product, vector(factor));
    return product;
  };
  // With k = 1 the factors come last, so that the components of a normalised vector share all the rest.
  Value* product = k == 1 ? real(-0.5) : times_factors(real(-k / 2.0));
  const llvm::IRBuilderBase::FastMathFlagGuard in_this_order(b_);
  b_.setFastMathFlags({});
  Value* squared = b_.CreateFMul(estimate, estimate);
  product = b_.CreateFMul(product, estimate);
  for (int power = 1; power < k; power += 2) product = b_.CreateFMul(product, squared);
  Value* offset = real(-(k + 2.0) / k);
  Value* correction = b_.CreateIntrinsic(llvm::Intrinsic::fmuladd, {x->getType()}, {x, squared, offset});
  // The correction is near -2/k, except that x e^2 is NaN where x is 0 or infinite. There the estimate is already
  // exact, and any negative number will do. This maximum gives the offset, which is in a register anyway.
  product = b_.CreateFMul(product, b_.CreateSelect(b_.CreateFCmpOGT(correction, offset), correction, offset));
  return k == 1 ? times_factors(product) : product;
}

// The library is slow for all lanes if one has a base that is negative or zero.
llvm::Value* Vectoriser::fast_power(const Node& node, Value* x, Value* y) {
  constexpr double highest_written_out = 16;
  const auto real = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
  const auto apply = [&](llvm::Intrinsic::ID id, Value* to) { return b_.CreateUnaryIntrinsic(id, to); };
  Value* is_minus_infinity = b_.CreateFCmpOEQ(x, real(-HUGE_VAL));
  const double exponent =
      node.operand(1)->is_constant() ? ir::as_real(node.type, node.operand(1)->immediate) : HUGE_VAL;
  if (std::abs(exponent) <= highest_written_out && 2 * exponent == std::trunc(2 * exponent)) {
    Value* product = real(1);
    if (exponent != std::trunc(exponent)) {
      x = b_.CreateSelect(is_minus_infinity, real(HUGE_VAL), b_.CreateFAdd(x, real(0)));
      product = apply(llvm::Intrinsic::sqrt, x);
    }
    for (auto bits = static_cast<unsigned>(std::abs(exponent)); bits > 0; bits /= 2, x = b_.CreateFMul(x, x))
      if (bits % 2 == 1) product = b_.CreateFMul(product, x);
    return exponent < 0 ? b_.CreateFDiv(real(1), product) : product;
  }
  if (!is_varying(&node)) return call_library(node, {x, y});
  Value *is_zero = b_.CreateFCmpOEQ(x, real(0)), *half = b_.CreateFMul(y, real(0.5));
  Value* result = call_library(node, {b_.CreateSelect(is_zero, real(0.5), apply(llvm::Intrinsic::fabs, x)), y});
  Value* at_zero = b_.CreateSelect(b_.CreateFCmpOGT(y, real(0)), real(0), real(HUGE_VAL));
  result = b_.CreateSelect(b_.CreateAnd(is_zero, b_.CreateFCmpONE(y, real(0))), at_zero, result);
  Value* is_whole = b_.CreateFCmpOEQ(y, apply(llvm::Intrinsic::trunc, y));
  Value* is_odd = b_.CreateAnd(is_whole, b_.CreateFCmpONE(half, apply(llvm::Intrinsic::trunc, half)));
  result = b_.CreateSelect(is_odd, b_.CreateBinaryIntrinsic(llvm::Intrinsic::copysign, result, x), result);
  Value* has_no_value =
      b_.CreateAnd(b_.CreateFCmpOLT(x, real(0)), b_.CreateNot(b_.CreateOr(is_whole, is_minus_infinity)));
  return b_.CreateSelect(has_no_value, real(NAN), result);
}

llvm::Value* Vectoriser::call_maths(const Node& node, llvm::ArrayRef<Value*> in) {
  const ir::MathFunction& function = ir::math_functions()[node.immediate];
  const bool is_fast = unit_.plan.fast_math, is_single = node.type == ir::Type::F32;
  if (function.name == "pow") {
    const Node* exponent = node.operand(1);
    if (exponent->is_constant() && ir::as_real(node.type, exponent->immediate) == 2) return b_.CreateFMul(in[0], in[0]);
    if (is_fast) return fast_power(node, in[0], in[1]);
  }
  if (!is_varying(&node)) {
    // The result does not depend on which axis has the lanes.
    if (!unit_.plan.along_loops || is_fast || function.vector_form != ir::VectorForm::Always)
      return call_library(node, in);
    const auto all = llvm::map_to_vector(in, [&](Value* operand) { return splat(operand); });
    return b_.CreateExtractElement(call_library(node, all), std::uint64_t{0});
  }
  if (is_fast && is_single && (function.name == "exp" || function.name == "log")) {
    Polynomials inlined(b_, in[0]->getType());
    return function.name == "exp" ? inlined.exp(in[0]) : inlined.log(in[0]);
  }
  if (function.name != "exp" && function.name != "exp2") return call_library(node, in);
  // The library is as slow for a result that underflows. fast_math takes a subnormal one for 0.
  const double least_power = is_single ? (is_fast ? -126 : -151) : (is_fast ? -1022 : -1076);
  Value* zero = llvm::Constant::getNullValue(in[0]->getType());
  Value* underflows = b_.CreateFCmpOLT(
      in[0], llvm::ConstantFP::get(zero->getType(), least_power * (function.name == "exp" ? std::numbers::ln2 : 1)));
  return b_.CreateSelect(underflows, zero, call_library(node, b_.CreateSelect(underflows, zero, in[0])));
}

llvm::Value* Vectoriser::call_library(const Node& node, llvm::ArrayRef<Value*> in) {
  const ir::MathFunction& function = ir::math_functions()[node.immediate];
  const std::string name = fmt::format("{}{}", function.name, node.type == ir::Type::F32 ? "f" : "");
  const llvm::FunctionCallee one = pure_function(unit_.target, name, type_of(unit_, node.type, false), function.arity);
  if (!in[0]->getType()->isVectorTy()) return b_.CreateCall(one, in);

  const unsigned count = unit_.plan.vector_bytes / size_of(node.type);
  const std::string wide = vector_function_name(name, function.arity, count, unit_.plan.vector_bytes);
  static void* const library = dlopen(vector_maths_library, RTLD_LAZY);
  const bool allowed = function.vector_form == ir::VectorForm::Always ||
                       (function.vector_form == ir::VectorForm::FastMath && unit_.plan.fast_math);
  if (!allowed || !library || !dlsym(library, wide.c_str())) {
    const llvm::SaveAndRestore wide(is_wide_, true);
    const auto readers = llvm::map_to_vector(in, [&](Value* operand) { return lane_reader(operand); });
    return for_each_active_lane(node.type, [&](Value* lane) {
      return b_.CreateCall(one, llvm::map_to_vector(readers, [&](const auto& read) { return read(lane); }));
    });
  }
  std::vector<Value*> pieces;
  for (unsigned first = 0; first < lanes_; first += count) {
    std::vector<Value*> operands;
    for (Value* operand : in) {  // Garbage in an idle lane could send the library down its slow path.
      Value* tame = b_.CreateSelect(full_mask(), operand, llvm::ConstantFP::get(operand->getType(), 0.5));
      operands.push_back(b_.CreateShuffleVector(tame, llvm::createSequentialMask(first, count, 0)));
    }
    pieces.push_back(
        b_.CreateCall(pure_function(unit_.target, wide, operands[0]->getType(), function.arity), operands));
  }
  return pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(b_, pieces);
}

}  // namespace kc::native
