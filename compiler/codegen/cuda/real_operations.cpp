#include "compiler/codegen/cuda/real_operations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace kc::cuda {
namespace {

using ir::Op;
using ir::Type;
using enum Binding;

/// What takes the place of a function of floats under fast_math. Each keeps the function's domain, and its results at
/// 0, infinity and NaN. The other functions stay NVIDIA's accurate ones.
struct Approximation {
  std::string_view function, replacement;
};

constexpr Approximation approximations[]{{"exp", "__expf"},     {"log", "__logf"}, {"log2", "__log2f"},
                                         {"log10", "__log10f"}, {"sin", "kc_sin"}, {"cos", "kc_cos"},
                                         {"pow", "kc_pow"}};

/// NVRTC may turn an approximate `a / b` into `a * (1 / b)`, and flush the reciprocal of a huge `b` to 0.
bool may_use_reciprocal(const ir::Node& division) {
  const ir::Node *dividend = division.operand(0), *divisor = division.operand(1);
  if (dividend->is_constant() && ir::as_f32(dividend->immediate) == 1) return true;
  return divisor->is_constant() && std::isnormal(1 / ir::as_f32(divisor->immediate));
}

}  // namespace

bool ignores_nan_sign(Op op) {
  constexpr std::array arithmetic{Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Fma,  Op::Sqrt, Op::Math,
                                  Op::Eq,  Op::Ne,  Op::Lt,  Op::Le,  Op::FToS, Op::FToU};
  return std::ranges::count(arithmetic, op) != 0;
}

Expression real_operation(const ir::Node& node, const std::vector<Expression>& operands, Fidelity fidelity,
                          Prelude& prelude) {
  const bool approximates = fidelity.fast_math && node.type == Type::F32;
  const auto helper = [&](std::string_view name) { return call(prelude.use(name), operands); };
  const auto library = [&](std::string_view name) {
    return call(fmt::format("{}{}", name, node.type == Type::F32 ? "f" : ""), operands);
  };
  switch (node.op) {
    case Op::Add: return infix(operands[0], "+", Sum, operands[1]);
    case Op::Sub: return infix(operands[0], "-", Sum, operands[1]);
    case Op::Mul: return infix(operands[0], "*", Product, operands[1]);
    case Op::Div:
      if (approximates && !may_use_reciprocal(node)) return helper("kc_divide");
      return infix(operands[0], "/", Product, operands[1]);
    // The GPU's own neg and abs are free as part of the next instruction, but leave the sign of a NaN open.
    case Op::Neg: return fidelity.keeps_nan_sign ? helper("kc_neg") : prefix("-", operands[0]);
    case Op::Abs: return fidelity.keeps_nan_sign ? helper("kc_abs") : library("fabs");
    case Op::CopySign: return fidelity.keeps_nan_sign ? helper("kc_copysign") : library("copysign");
    case Op::FTrunc: return library("trunc");
    case Op::Sqrt:
    case Op::Fma:
    case Op::Floor:
    case Op::Ceil:
    case Op::Rint:
    case Op::Round: return library(ir::info(node.op).text);
    case Op::FMin: return helper("kc_fmin");
    case Op::FMax: return helper("kc_fmax");
    case Op::Math: {
      const std::string_view name = ir::math_functions()[node.immediate].name;
      const auto* const found = std::ranges::find(approximations, name, &Approximation::function);
      if (!approximates || found == std::end(approximations)) return library(name);
      return found->replacement.starts_with("kc_") ? helper(found->replacement) : call(found->replacement, operands);
    }
    default: KC_UNREACHABLE(fmt::format("{} is no operation on floats", ir::info(node.op).text));
  }
}

}  // namespace kc::cuda
