// The elementary functions in long double, by series. Libraries such as Boost.Math compute in this type to get a double
// right. The front end calls extended_NAME for NAME, unless the arguments are constants.
#pragma once
#include <kernelc/detail/support/long_double_maths.hpp>

namespace kc::detail::soft {

// Each sum of parts has more digits than a long double. The first part of ln 2 times an exponent is exact.
inline constexpr long double ln2_high = 0xB17217F7D1CFp-48L, ln2_low = 0xF35793C7673007E6p-113L,
                             ln2 = ln2_high + ln2_low;
inline constexpr long double half_pi = 0xC90FDAA22168C235p-63L, half_pi_middle = -0xECE675D1FC8F8CBBp-129L,
                             half_pi_low = -0xB7ED8FBBACC19C60p-194L;

/// For |x| up to 0.35.
KC_BUILTIN("routine") inline long double small_expm1(long double x) {
  long double sum = 1;
  for (int n = 17; n > 1; --n) sum = 1 + sum * x / n;
  return x * sum;
}

/// e^x * 2^scale, for a whole `scale`.
KC_BUILTIN("routine") inline long double scaled_exp(long double x, long double scale) {
  if (is_nan(x)) return x;
  const long double whole = __builtin_rintl(x / ln2), exponent = whole + scale;
  if (__builtin_fabsl(exponent) > 20000) return exponent > 0 ? infinity(false) : 0;
  return __builtin_ldexpl(1 + small_expm1(x - whole * ln2_high - whole * ln2_low), static_cast<int>(exponent));
}

/// For a positive finite x, the power of two that is nearest to it.
inline int nearest_exponent(long double x) {
  return unpacked(x).exponent + (high(unpacked(x).digits) > 0xB504F333F9DE6484);
}

/// The logarithm of x over that power.
KC_BUILTIN("routine") inline long double log_of_fraction(long double x) {
  const long double fraction = __builtin_ldexpl(x, -nearest_exponent(x)), ratio = (fraction - 1) / (fraction + 1);
  long double sum = 0;
  for (int n = 27; n > 1; n -= 2) sum = (sum + 2.0L / n) * ratio * ratio;
  return 2 * ratio + ratio * sum;
}

inline long double extended_exp(long double x) { return scaled_exp(x, 0); }
inline long double extended_expm1(long double x) {
  return __builtin_fabsl(x) < 0.35L ? small_expm1(x) : extended_exp(x) - 1;
}

inline long double extended_exp2(long double x) {
  const long double whole = __builtin_rintl(x);
  return scaled_exp(is_finite(x) ? (x - whole) * ln2 : x, whole);
}

KC_BUILTIN("routine") inline long double extended_log(long double x) {
  if (is_zero(x)) return infinity(true);
  if (sign(x) || !is_finite(x)) return x > 0 ? x : invalid(x, x);
  return nearest_exponent(x) * ln2_high + (nearest_exponent(x) * ln2_low + log_of_fraction(x));
}

inline long double extended_log2(long double x) {
  return x > 0 && is_finite(x) ? nearest_exponent(x) + log_of_fraction(x) / ln2 : extended_log(x);
}
inline long double extended_log10(long double x) { return extended_log(x) / 2.302585092994045684017991454684364208L; }

KC_BUILTIN("routine") inline long double extended_log1p(long double x) {
  const long double sum = 1 + x;
  return sum == 1 ? x : is_finite(x) ? extended_log(sum) * (x / (sum - 1)) : extended_log(x);
}

KC_BUILTIN("routine") inline long double extended_pow(long double x, long double y) {
  const long double base = __builtin_fabsl(x);
  if (is_zero(y) || x == 1 || (base == 1 && !is_finite(y) && !is_nan(y))) return 1;
  const bool is_whole = __builtin_rintl(y) == y, is_odd = is_whole && __builtin_rintl(y / 2) != y / 2;
  if (x < 0 && is_finite(x) && !is_whole) return invalid(x, y);
  long double rest = y * extended_log(base), scale = 0;
  if (__builtin_fabsl(rest) < 20000) {  // Keeps the digits that the product with the exponent would lose.
    scale = __builtin_rintl(y * nearest_exponent(base));
    rest = __builtin_fmal(y, nearest_exponent(base), -scale) * ln2 + y * log_of_fraction(base);
  }
  const long double power = scaled_exp(rest, scale);
  return sign(x) && is_odd ? -power : power;
}

/// The sine of x plus so many quarter turns. It loses digits once |x| is past 2^62.
KC_BUILTIN("routine") inline long double turned_sine(long double x, int turns) {
  if (!is_finite(x)) return invalid(x, x);
  if (is_zero(x)) return turns == 0 ? x : 1;
  const long double whole = __builtin_rintl(x / half_pi), middle = whole * half_pi_middle;
  const long double rest = __builtin_fmal(-whole, half_pi, x) - middle -
                           (__builtin_fmal(whole, half_pi_middle, -middle) + whole * half_pi_low);
  const int quadrant = (static_cast<int>(whole - 4 * __builtin_floorl(whole / 4)) + turns) % 4;
  long double sum = 1;
  for (int n = 23 - quadrant % 2; n > 1; n -= 2) sum = 1 - sum * rest * rest / (n * (n - 1));
  const long double value = quadrant % 2 == 0 ? rest * sum : sum;
  return quadrant < 2 ? value : -value;
}

inline long double extended_sin(long double x) { return turned_sine(x, 0); }
inline long double extended_cos(long double x) { return turned_sine(x, 1); }
inline long double extended_tan(long double x) { return turned_sine(x, 0) / turned_sine(x, 1); }

/// One step of Newton's method from the result in double.
KC_BUILTIN("routine") inline long double extended_atan2(long double y, long double x) {
  const bool is_ordinary = is_finite(x) && is_finite(y) && !is_zero(x) && !is_zero(y);
  const long double larger = __builtin_fmaxl(__builtin_fabsl(x), __builtin_fabsl(y));
  const auto scaled = [&](long double v) { return is_finite(v) && !is_zero(v) ? v / larger : v; };
  const long double angle = __builtin_atan2(static_cast<double>(scaled(y)), static_cast<double>(scaled(x)));
  if (!is_ordinary) return __builtin_rintl(2 * angle / half_pi) * (half_pi / 2);
  const long double sine = extended_sin(angle), cosine = extended_cos(angle);
  return angle + (y * cosine - x * sine) / (x * cosine + y * sine);
}

inline long double extended_atan(long double x) { return extended_atan2(x, 1); }
inline long double extended_asin(long double x) { return extended_atan2(x, __builtin_sqrtl((1 - x) * (1 + x))); }
inline long double extended_acos(long double x) { return extended_atan2(__builtin_sqrtl((1 - x) * (1 + x)), x); }

KC_BUILTIN("routine") inline long double extended_sinh(long double x) {
  const long double size = __builtin_fabsl(x), grown = extended_expm1(size);
  return __builtin_copysignl(size > 30 ? scaled_exp(size, -1) : (grown + grown / (grown + 1)) / 2, x);
}

inline long double extended_cosh(long double x) { return scaled_exp(x, -1) + scaled_exp(-x, -1); }

inline long double extended_tanh(long double x) {
  const long double shrunk = extended_expm1(-2 * __builtin_fabsl(x));
  return __builtin_copysignl(shrunk / (shrunk + 2), x);
}

KC_BUILTIN("routine") inline long double extended_hypot(long double x, long double y) {
  const long double a = __builtin_fabsl(x), b = __builtin_fabsl(y), larger = __builtin_fmaxl(a, b);
  if (larger == infinity(false)) return larger;
  if (is_nan(a + b) || is_zero(larger)) return a + b;
  const long double ratio = __builtin_fminl(a, b) / larger;
  return larger * __builtin_sqrtl(1 + ratio * ratio);
}

inline long double extended_asinh(long double x) {
  const long double size = __builtin_fabsl(x);
  return __builtin_copysignl(
      size > 0x1p40L ? extended_log(size) + ln2 : extended_log1p(size + size * size / (1 + extended_hypot(size, 1))),
      x);
}

inline long double extended_acosh(long double x) {
  return x > 0x1p40L ? extended_log(x) + ln2 : extended_log1p(x - 1 + __builtin_sqrtl(x - 1) * __builtin_sqrtl(x + 1));
}

inline long double extended_atanh(long double x) {
  const long double size = __builtin_fabsl(x);
  return __builtin_copysignl(extended_log1p(2 * size / (1 - size)) / 2, x);
}

KC_BUILTIN("routine") inline long double extended_cbrt(long double x) {
  if (!is_finite(x) || is_zero(x)) return x;
  const long double root = __builtin_copysignl(extended_exp(extended_log(__builtin_fabsl(x)) / 3), x);
  return root + (x / (root * root) - root) / 3;
}

}  // namespace kc::detail::soft
