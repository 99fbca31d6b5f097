// The x87's 80-bit numbers in integer arithmetic, rounded to nearest as the host does, and the conversions that no
// device has. A function marked as a routine stays one in the kernel, so that each operator costs only a call.
#pragma once
#include <kernelc/detail/support/int128.hpp>

namespace kc::detail::soft {

inline constexpr int extended_bias = 16383, extended_top = 0x7FFF;
inline constexpr Word leading_bit = Word{1} << 63;

inline Word significand(long double x) { return low(__builtin_bit_cast(Wide, x)); }
inline int biased_exponent(long double x) { return static_cast<int>(high(__builtin_bit_cast(Wide, x))) & extended_top; }
inline bool sign(long double x) { return high(__builtin_bit_cast(Wide, x)) >> 15; }
inline bool is_finite(long double x) { return biased_exponent(x) != extended_top; }
inline bool is_nan(long double x) { return !is_finite(x) && significand(x) != leading_bit; }
inline bool is_zero(long double x) { return is_finite(x) && significand(x) == 0; }

inline long double extended(bool negative, int biased, Word digits) {
  return __builtin_bit_cast(long double, joined(Word{negative} << 15 | static_cast<unsigned>(biased), digits));
}
inline long double infinity(bool negative) { return extended(negative, extended_top, leading_bit); }
inline long double quiet(long double nan) {
  return extended(sign(nan), extended_top, significand(nan) | Word{3} << 62);
}

/// The result for a NaN operand, or for operands that have no result.
inline long double invalid(long double a, long double b) {
  return quiet(is_nan(a) ? a : is_nan(b) ? b : infinity(true));
}

/// `digits` times 2^(exponent - 127). The top digit is set unless all are 0. The lowest also stands for any below it.
struct Unrounded {
  bool negative;
  int exponent;
  Wide digits;
};

inline Unrounded normalised(bool negative, int exponent, Wide digits) {
  const int zeros = leading_zeros(digits);
  return {negative, digits ? exponent - zeros : -100000, digits << (zeros & 127)};
}

inline Unrounded unpacked(long double finite) {
  const int biased = biased_exponent(finite), zeros = __builtin_clzl(significand(finite));
  return {sign(finite), significand(finite) ? (biased ? biased : 1) - extended_bias - zeros : -100000,
          joined(significand(finite) << (zeros & 63), 0)};
}

/// Shifts right, and sets the lowest bit if any was lost.
inline Wide shifted_out(Wide x, int count) {
  return count > 127 ? Wide{x != 0} : x >> count | Wide{x >> count << count != x};
}

/// Whether a number with this fraction, of 64 bits, rounds up.
inline bool rounds_up(Word whole, Word fraction) { return (fraction | (whole & 1)) > leading_bit; }

inline long double rounded(Unrounded x) {
  int biased = x.exponent + extended_bias;
  if (biased < 1) x.digits = shifted_out(x.digits, 1 - biased), biased = 1;
  const bool up = rounds_up(high(x.digits), low(x.digits));
  Word digits = high(x.digits) + up;
  if (up && digits == 0) digits = leading_bit, ++biased;
  return biased >= extended_top ? infinity(x.negative) : extended(x.negative, digits >> 63 ? biased : 0, digits);
}

/// The bits of the nearest number in an IEEE format whose leading digit is hidden.
inline Word narrowed(Unrounded x, int width, int fraction_bits) {
  const int top = (1 << (width - 1 - fraction_bits)) - 1, biased = x.exponent + top / 2;
  const Wide digits = shifted_out(x.digits, 63 - fraction_bits + (biased < 1 ? 1 - biased : 0));
  const Word finite =
      (Word(biased < 1 ? 0 : biased - 1) << fraction_bits) + high(digits) + rounds_up(high(digits), low(digits));
  return Word{x.negative} << (width - 1) | (biased >= top ? Word(top) << fraction_bits : finite);
}

inline Unrounded sum(Unrounded a, Unrounded b) {
  const bool ordered = a.exponent != b.exponent ? a.exponent > b.exponent : a.digits >= b.digits;
  const Unrounded large = ordered ? Unrounded(a) : Unrounded(b), small = ordered ? Unrounded(b) : Unrounded(a);
  const int apart = large.exponent - small.exponent;
  const Wide aligned = apart > 127 ? 0 : small.digits >> apart;
  const bool lost = aligned << (apart & 127) != small.digits;
  if (a.negative == b.negative) {
    const Wide total = large.digits + aligned;
    if (total >= aligned) return {a.negative, large.exponent, total | lost};
    return {a.negative, large.exponent + 1, joined(leading_bit, 0) | total >> 1 | (total & 1) | lost};
  }
  // Many digits cancel only where the exponents are close, and then the one bit that may be lost is a half.
  const Wide rest = large.digits - aligned - lost;
  if (high(rest) >> 63) return {large.negative, large.exponent, rest | lost};
  return normalised(large.negative && (rest || lost), large.exponent - 1, rest << 1 | lost);
}

inline Unrounded product(Unrounded a, Unrounded b) {
  return normalised(a.negative != b.negative, a.exponent + b.exponent + 1, Wide{high(a.digits)} * high(b.digits));
}

KC_BUILTIN("routine") inline long double add_extended(long double a, long double b) {
  if (is_finite(a) && is_finite(b)) return rounded(sum(unpacked(a), unpacked(b)));
  if (is_nan(a) || is_nan(b) || (!is_finite(a) && !is_finite(b) && sign(a) != sign(b))) return invalid(a, b);
  return is_finite(a) ? b : a;
}

KC_BUILTIN("routine") inline long double multiply_extended(long double a, long double b) {
  if (is_finite(a) && is_finite(b)) return rounded(product(unpacked(a), unpacked(b)));
  return is_nan(a) || is_nan(b) || is_zero(a) || is_zero(b) ? invalid(a, b) : infinity(sign(a) != sign(b));
}

KC_BUILTIN("routine") inline long double divide_extended(long double a, long double b) {
  const bool negative = sign(a) != sign(b);
  if (is_nan(a) || is_nan(b) || (is_zero(a) && is_zero(b)) || (!is_finite(a) && !is_finite(b))) return invalid(a, b);
  if (!is_finite(a) || is_zero(b)) return infinity(negative);
  if (is_zero(a) || !is_finite(b)) return extended(negative, 0, 0);
  const Unrounded x = unpacked(a), y = unpacked(b);
  const bool halved = x.digits >= y.digits;
  const Wide dividend = halved ? x.digits >> 1 : x.digits;
  const Word divisor = high(y.digits), whole = divide_by_word(dividend, divisor),
             rest = low(dividend) - whole * divisor;
  const Word fraction = (rest >= divisor - rest ? leading_bit : 0) | Word{rest != 0 && rest != divisor - rest};
  return rounded({negative, x.exponent - y.exponent - !halved, joined(whole, fraction)});
}

/// A number that compares with 0 as `a` does with `b`.
inline float order(long double a, long double b) {
  const auto rank = [](long double x) {
    return static_cast<__int128_t>(negated_if(sign(x), joined(biased_exponent(x), significand(x))));
  };
  return is_nan(a) || is_nan(b) ? __builtin_nanf("") : rank(a) < rank(b) ? -1 : rank(a) == rank(b) ? 0 : 1;
}

/// A number of the same sign and class.
inline float likeness(long double x) {
  const float size = is_nan(x)            ? __builtin_nanf("")
                     : !is_finite(x)      ? __builtin_inff()
                     : is_zero(x)         ? 0
                     : biased_exponent(x) ? 1
                                          : 0x1p-130F;
  return sign(x) ? -size : size;
}

inline Unrounded unpacked(Wide x, bool is_signed) {
  return normalised(is_negative(x, is_signed), 127, negated_if(is_negative(x, is_signed), x));
}

inline float as_float(Unrounded x) {
  return __builtin_bit_cast(float, static_cast<std::uint32_t>(narrowed(x, 32, 23)));
}
inline double as_double(Unrounded x) { return __builtin_bit_cast(double, narrowed(x, 64, 52)); }

inline float float_from_integer(Wide x, bool is_signed) { return as_float(unpacked(x, is_signed)); }
inline double double_from_integer(Wide x, bool is_signed) { return as_double(unpacked(x, is_signed)); }
inline long double extended_from_integer(Wide x, bool is_signed) {
  const Unrounded exact = unpacked(x, is_signed);
  if (low(exact.digits)) return rounded(exact);
  return extended(exact.negative, x ? exact.exponent + extended_bias : 0, high(exact.digits));
}

inline float float_from_extended(long double x) { return is_finite(x) ? as_float(unpacked(x)) : likeness(x); }
inline double double_from_extended(long double x) { return is_finite(x) ? as_double(unpacked(x)) : likeness(x); }

inline long double extended_from_double(double x) {
  const Word bits = __builtin_bit_cast(Word, x), fraction = bits << 12 >> 1;
  const int biased = static_cast<int>(bits >> 52) & 0x7FF, zeros = __builtin_clzl(fraction);
  if (biased == 0) return extended(bits >> 63, fraction ? extended_bias - 1022 - zeros : 0, fraction << (zeros & 63));
  return extended(bits >> 63, biased == 0x7FF ? extended_top : biased - 1023 + extended_bias, leading_bit | fraction);
}

/// Saturates, and gives 0 for a NaN, as the IR's conversions do.
inline Wide integer_from_extended(long double x, int width, bool is_signed) {
  const int exponent = biased_exponent(x) - extended_bias, digits = width - is_signed;
  if (is_nan(x) || exponent < 0 || (sign(x) && !is_signed)) return 0;
  const Wide most = ~Wide{0} >> (128 - digits);
  if (exponent >= digits) return sign(x) ? ~most : most;
  return negated_if(sign(x), joined(significand(x), 0) >> (127 - exponent));
}

/// Where `near` is not exact, the neighbour of the exact value whose last bit is set. Rounding that again, to fewer
/// digits, is like rounding once.
inline float made_odd(float near, bool is_larger, bool is_smaller) {
  const auto bits = __builtin_bit_cast(std::uint32_t, near);
  return __builtin_bit_cast(float, (bits - is_larger) | std::uint32_t{is_larger || is_smaller});
}

inline float odd_float_from_double(double x) {
  const float near = static_cast<float>(x), size = __builtin_fabsf(near);
  return made_odd(near, size > __builtin_fabs(x), size < __builtin_fabs(x));
}

inline float odd_float_from_extended(long double x) {
  const float near = static_cast<float>(x), side = order(__builtin_fabsf(near), __builtin_fabsl(x));
  return made_odd(near, side > 0, side < 0);
}

}  // namespace kc::detail::soft
