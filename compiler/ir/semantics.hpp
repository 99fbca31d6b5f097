// What each Pure operation computes. The constant folder and the interpreter both run this code.
#pragma once
#include <kernelc/detail/half_bits.hpp>

#include <algorithm>
#include <cmath>

#include "compiler/ir/opcode.hpp"
#include "compiler/ir/type.hpp"

namespace kc::ir {
namespace semantics {

template <class Real>
[[gnu::always_inline]] inline Bits real(Op op, Real a, Real b, Real c) {
  switch (op) {
    case Op::Add: return bits_of(a + b);
    case Op::Sub: return bits_of(a - b);
    case Op::Mul: return bits_of(a * b);
    case Op::Div: return bits_of(a / b);
    case Op::Neg: return bits_of(-a);
    case Op::Abs: return bits_of(std::fabs(a));
    case Op::Sqrt: return bits_of(std::sqrt(a));
    case Op::Fma: return bits_of(std::fma(a, b, c));
    case Op::CopySign: return bits_of(std::copysign(a, b));
    case Op::Floor: return bits_of(std::floor(a));
    case Op::Ceil: return bits_of(std::ceil(a));
    case Op::FTrunc: return bits_of(std::trunc(a));
    case Op::Rint: return bits_of(std::rint(a));
    case Op::Round: return bits_of(std::round(a));
    case Op::FMin: return bits_of(b < a || std::isnan(a) ? b : a);
    case Op::FMax: return bits_of(b > a || std::isnan(a) ? b : a);
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;
    default: return 0;
  }
}

inline std::int64_t saturated(__int128 value) {
  return static_cast<std::int64_t>(std::clamp<__int128>(value, INT64_MIN, INT64_MAX));
}

/// The bits above the width are left for the caller to clear.
[[gnu::always_inline]] inline Bits integer(Op op, Type type, Bits a, Bits b) {
  const std::int64_t x = as_signed(type, a), y = as_signed(type, b);
  const Bits count = b & (width_of(type) - 1);
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::SDiv: return y == 0 ? 0 : y == -1 ? 0 - a : x / y;
    case Op::UDiv: return b == 0 ? 0 : a / b;
    case Op::SRem: return y == 0 || y == -1 ? 0 : x % y;
    case Op::URem: return b == 0 ? 0 : a % b;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Shl: return a << count;
    case Op::LShr: return a >> count;
    case Op::AShr: return x >> count;
    case Op::SMin: return std::min(x, y);
    case Op::SMax: return std::max(x, y);
    case Op::UMin: return std::min(a, b);
    case Op::UMax: return std::max(a, b);
    case Op::AddSat: return saturated(static_cast<__int128>(x) + y);
    case Op::SubSat: return saturated(static_cast<__int128>(x) - y);
    case Op::MulSat: return saturated(static_cast<__int128>(x) * y);
    case Op::PopCount: return std::popcount(a);
    case Op::LeadingZeros: return std::countl_zero(a) - (64 - width_of(type));
    case Op::TrailingZeros: return std::min(std::countr_zero(a), width_of(type));
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::SLt: return x < y;
    case Op::SLe: return x <= y;
    case Op::ULt: return a < b;
    case Op::ULe: return a <= b;
    default: return 0;
  }
}

inline Bits to_signed(Type type, double value) {
  const auto least = static_cast<double>(signed_min(type));
  if (std::isnan(value)) return 0;
  return value <= least ? signed_min(type) : value >= -least ? signed_max(type) : static_cast<std::int64_t>(value);
}

inline Bits to_unsigned(Type type, double value) {
  if (!(value > 0)) return 0;
  return value >= static_cast<double>(mask_of(type)) ? mask_of(type) : static_cast<Bits>(value);
}

template <class Integer>
Bits to_real(Type type, Integer value) {
  return type == Type::F32 ? bits_of(static_cast<float>(value)) : bits_of(static_cast<double>(value));
}

}  // namespace semantics

/// The value, of type `type`, of `op` on operands of which the first has type `from`. Always inlined, so that a
/// caller with constant `op` and `from` is left with the one computation.
[[gnu::always_inline]] inline Bits compute(Op op, Type type, Type from, std::uint64_t immediate, Bits a, Bits b,
                                           Bits c) {
  switch (op) {
    case Op::Select: return a ? b : c;
    case Op::Trunc: return a & mask_of(type);
    case Op::SExt: return as_signed(from, a) & mask_of(type);
    case Op::ZExt:
    case Op::Like:
    case Op::Bitcast: return a;
    case Op::SToF: return semantics::to_real(type, as_signed(from, a));
    case Op::UToF: return semantics::to_real(type, a);
    case Op::FToS: return semantics::to_signed(type, as_real(from, a)) & mask_of(type);
    case Op::FToU: return semantics::to_unsigned(type, as_real(from, a));
    case Op::FCast: return real_bits(type, as_real(from, a));
    case Op::Scale: return as_real(type, a) == 0 ? a : real_bits(type, as_real(type, a) * as_real(type, b));
    case Op::FromHalf: return bits_of(detail::float_from_half_bits(static_cast<std::uint16_t>(a)));
    case Op::ToHalf: return detail::half_bits_from_float(as_f32(a));
    case Op::Math: {
      const MathFunction& function = math_functions()[immediate];
      return from == Type::F32 ? bits_of(function.f32(as_f32(a), as_f32(b)))
                               : bits_of(function.f64(as_f64(a), as_f64(b)));
    }
    default: break;
  }
  if (from == Type::F32) return semantics::real(op, as_f32(a), as_f32(b), as_f32(c));
  if (from == Type::F64) return semantics::real(op, as_f64(a), as_f64(b), as_f64(c));
  return semantics::integer(op, from, a, b) & mask_of(from);
}

}  // namespace kc::ir
