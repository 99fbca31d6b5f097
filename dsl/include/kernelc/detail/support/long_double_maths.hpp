// The functions of <cmath> whose results in long double are exact or correctly rounded. maths.hpp builds on these.
#pragma once
#include <kernelc/detail/support/long_double.hpp>

namespace kc::detail::soft {

enum class Rounding : std::uint8_t { Down, Up, ToZero, ToEven, Away };

inline long double to_whole(long double x, Rounding mode) {
  const int exponent = biased_exponent(x) - extended_bias;
  if (exponent >= 63) return x;
  const Wide fixed = shifted_out(joined(significand(x), 0), 63 - exponent);
  const bool grows = mode == Rounding::ToEven ? rounds_up(high(fixed), low(fixed))
                     : mode == Rounding::Away ? low(fixed) >= leading_bit
                                              : low(fixed) && mode == (sign(x) ? Rounding::Down : Rounding::Up);
  return __builtin_copysignl(static_cast<long double>(high(fixed) + grows), x);
}

/// What is left of `a` after taking away a multiple of `b`: the nearest, or the next toward zero.
KC_BUILTIN("routine") inline long double left_over(long double a, long double b, bool nearest) {
  if (!is_finite(a) || is_nan(b) || is_zero(b)) return invalid(a, b);
  const Unrounded x = unpacked(a), y = unpacked(b);
  if (!is_finite(b) || x.exponent < y.exponent - 1) return a;
  const Wide divisor = Wide{high(y.digits)} << 1;
  Wide rest = high(x.digits);
  bool is_odd = false;
  for (int exponent = x.exponent; exponent >= y.exponent; --exponent) {
    rest <<= 1;
    is_odd = rest >= divisor;
    if (is_odd) rest -= divisor;
  }
  const bool past = nearest && (rest << 1) + is_odd > divisor;
  return rounded(normalised(x.negative != past, y.exponent + 63, past ? divisor - rest : rest));
}

}  // namespace kc::detail::soft

namespace kc::detail::support {

inline long double copysignl(long double x, long double y) {
  return soft::extended(soft::sign(y), soft::biased_exponent(x), soft::significand(x));
}
inline long double fabsl(long double x) { return copysignl(x, 1.0L); }
inline long double fminl(long double x, long double y) { return x < y || soft::is_nan(y) ? x : y; }
inline long double fmaxl(long double x, long double y) { return x > y || soft::is_nan(y) ? x : y; }

inline long double floorl(long double x) { return soft::to_whole(x, soft::Rounding::Down); }
inline long double ceill(long double x) { return soft::to_whole(x, soft::Rounding::Up); }
inline long double truncl(long double x) { return soft::to_whole(x, soft::Rounding::ToZero); }
inline long double roundl(long double x) { return soft::to_whole(x, soft::Rounding::Away); }
inline long double rintl(long double x) { return soft::to_whole(x, soft::Rounding::ToEven); }
inline long double nearbyintl(long double x) { return rintl(x); }
inline long lroundl(long double x) { return static_cast<long>(roundl(x)); }
inline long llroundl(long double x) { return lroundl(x); }
inline long lrintl(long double x) { return static_cast<long>(rintl(x)); }
inline long llrintl(long double x) { return lrintl(x); }

inline long double fmodl(long double x, long double y) { return soft::left_over(x, y, false); }
inline long double remainderl(long double x, long double y) { return soft::left_over(x, y, true); }

inline long double logbl(long double x) {
  return !soft::is_finite(x) ? fabsl(x) : soft::is_zero(x) ? soft::infinity(true) : soft::unpacked(x).exponent;
}

inline long double ldexpl(long double x, int exponent) {
  soft::Unrounded scaled = soft::unpacked(x);
  scaled.exponent += exponent > 50000 ? 50000 : exponent < -50000 ? -50000 : exponent;
  return soft::is_finite(x) ? soft::rounded(scaled) : x;
}

inline long double nextafterl(long double x, long double toward) {
  using namespace soft;
  if (is_nan(x) || is_nan(toward)) return invalid(x, toward);
  if (x == toward) return toward;
  if (is_zero(x)) return extended(sign(toward), 0, 1);
  // Without the leading digit, neighbours are consecutive integers.
  Wide rank = Wide(biased_exponent(x)) << 63 | (significand(x) & ~leading_bit);
  rank += (x < toward) != sign(x) ? 1 : -1;
  const int biased = static_cast<int>(rank >> 63);
  return extended(sign(x), biased, (low(rank) & ~leading_bit) | (biased ? leading_bit : 0));
}

KC_BUILTIN("routine") inline long double sqrtl(long double x) {
  using namespace soft;
  if (is_nan(x) || (sign(x) && !is_zero(x))) return invalid(x, x);
  if (!is_finite(x) || is_zero(x)) return x;
  const Unrounded square = unpacked(x);
  Wide digits = square.exponent & 1 ? square.digits : square.digits >> 1, rest = 0;
  Word root = 0;
  for (int step = 0; step < 64; ++step) {
    rest = rest << 2 | digits >> 126, digits <<= 2;
    const Wide trial = Wide{root} << 2 | 1;
    root = root << 1 | Word{rest >= trial};
    if (rest >= trial) rest -= trial;
  }
  return rounded({false, square.exponent >> 1, joined(root, rest > root ? ~Word{0} : 0)});
}

KC_BUILTIN("routine") inline long double fmal(long double a, long double b, long double c) {
  using namespace soft;
  if (!is_finite(a) || !is_finite(b)) return a * b + c;
  return is_finite(c) ? rounded(sum(product(unpacked(a), unpacked(b)), unpacked(c))) : c;
}

}  // namespace kc::detail::support
