#include "runtime/devices/checker/error_bound.hpp"

#include <cfloat>

namespace kc::runtime::checker {
namespace {

using namespace ir;
using enum Op;

/// In ULP. The first is the widest bound of a device's maths functions, plus that of the interpreter's.
constexpr double maths_error = 16, order_error = 8, fast_error = 4;

double ulp_of(Type type, double value) {
  return type == Type::F32 ? std::abs(value) * FLT_EPSILON + FLT_TRUE_MIN
                           : std::abs(value) * DBL_EPSILON + DBL_TRUE_MIN;
}

double distance(Type type, Bits a, Bits b) {
  if (a == b) return 0;
  if (!is_float(type)) return unbounded;
  const double x = as_real(type, a), y = as_real(type, b);
  if (std::isnan(x) || std::isnan(y)) return std::isnan(x) && std::isnan(y) ? 0 : unbounded;
  return std::max(std::abs(x - y), DBL_TRUE_MIN);  // The two zeros differ too.
}

/// How far the result moves when each operand in turn goes to the ends of its error bound.
double inherited(const Node& node, std::span<const Approximate> operands, Bits result) {
  const Type from = node.operand(0)->type;
  double total = 0;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Approximate& operand = operands[i];
    if (operand.error_bound == 0) continue;
    if (operand.error_bound == unbounded) return unbounded;
    const double value = as_real(from, operand.value);
    if (node.op == Div && i == 1 && std::abs(value) <= operand.error_bound) return unbounded;
    std::array<Bits, 3> moved{};
    std::ranges::transform(operands, moved.begin(), &Approximate::value);
    double furthest = 0;
    for (const double end : {value - operand.error_bound, value + operand.error_bound}) {
      moved[i] = real_bits(from, end);
      furthest = std::max(furthest, distance(node.type, evaluate(node, moved), result));
    }
    total += furthest;
  }
  return total;
}

/// What the operation may add by itself, given whether its operands are exact.
double own_error(const Node& node, std::span<const Approximate> operands, double result, bool is_exact,
                 Freedom freedom) {
  const Type type = node.type;
  const Op op = node.op;
  const bool adds = op == Add || op == Sub || op == Fma;
  if (!adds && op != Mul && op != Div && op != Sqrt && op != Math && op != FCast) return 0;
  if (op == Math) {
    // Approximations are good to a fixed distance near a function's zeros, and lose more as the argument grows.
    const double reach = 1 + std::abs(as_real(type, operands[0].value));
    return maths_error *
           (ulp_of(type, result) + (freedom == Freedom::FastMath
                                        ? ulp_of(type, std::max(1.0, std::abs(result))) * std::min(reach, 128.0)
                                        : 0));
  }
  if (freedom == Freedom::None) return is_exact ? 0 : ulp_of(type, result);
  return adds ? error_of_reordering(type, real_bits(type, result), operands.back().value)
              : fast_error * ulp_of(type, result);
}

}  // namespace

double error_of_reordering(Type type, Bits a, Bits b) {
  return order_error * (ulp_of(type, as_real(type, a)) + ulp_of(type, as_real(type, b)));
}

double error_bound_of(const Node& node, std::span<const Approximate> operands, Bits result, Freedom freedom) {
  const Approximate &a = operands.front(), &b = operands[operands.size() / 2], &c = operands.back();
  const Type from = node.operand(0)->type;
  if (node.op == Select)
    return a.error_bound == 0 ? (a.value ? b : c).error_bound
                              : distance(node.type, b.value, c.value) + std::max(b.error_bound, c.error_bound);
  const bool is_exact = a.error_bound == 0 && b.error_bound == 0 && c.error_bound == 0;
  if (node.op == Bitcast && from == Type::Ptr) return 0;
  if (!is_float(from)) {
    const auto decides = [&](const Approximate& operand) {
      return operand.error_bound == 0 && operand.value == (node.op == Or);
    };
    const bool is_decided = from == Type::I1 && (node.op == And || node.op == Or) && (decides(a) || decides(b));
    return is_exact || is_decided ? 0 : unbounded;
  }

  const auto is_nan = [&](const Approximate& operand) { return std::isnan(as_real(from, operand.value)); };
  const auto is_finite = [&](const Approximate& operand) { return std::isfinite(as_real(from, operand.value)); };
  if (freedom == Freedom::FastMath && !std::ranges::all_of(operands, is_finite)) return unbounded;
  const bool shows_payload = node.op == Bitcast || node.op == ToHalf || node.op == CopySign;
  if (shows_payload && is_nan(c)) return unbounded;
  if (node.type == Type::I1) {
    const double gap = std::abs(as_real(from, a.value) - as_real(from, b.value)),
                 error_bound = a.error_bound + b.error_bound;
    return !is_exact && (gap <= error_bound || error_bound == unbounded) ? unbounded : 0;
  }
  const double error_bound = is_exact ? 0 : inherited(node, operands, result);
  if (!is_float(node.type)) return error_bound;
  const double value = as_real(node.type, result);
  if (!std::isfinite(value)) return freedom == Freedom::None ? error_bound : unbounded;
  return error_bound + own_error(node, operands, value, is_exact, freedom);
}

bool agrees(Type type, Approximate expected, Bits other) {
  return distance(type, expected.value, other) <= expected.error_bound;
}

}  // namespace kc::runtime::checker
