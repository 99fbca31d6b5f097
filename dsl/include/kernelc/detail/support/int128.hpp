// Products and quotients of 128-bit integers. The front end does the operators that are a few operations.
#pragma once
#include <kernelc/detail/config.hpp>

#include <cstdint>

namespace kc::detail::soft {

using Word = std::uint64_t;
using Wide = __uint128_t;

inline Word low(Wide x) { return static_cast<Word>(x); }
inline Word high(Wide x) { return static_cast<Word>(x >> 64); }
inline Wide joined(Word upper, Word lower) { return Wide{upper} << 64 | lower; }
inline int leading_zeros(Wide x) { return high(x) ? __builtin_clzl(high(x)) : 64 + __builtin_clzl(low(x)); }
inline bool is_negative(Wide x, bool is_signed) { return is_signed && high(x) >> 63; }
inline Wide negated_if(bool negative, Wide x) { return negative ? -x : x; }

inline Wide multiply(Wide a, Wide b) {
  const Word a0 = low(a) & 0xFFFFFFFF, a1 = low(a) >> 32, b0 = low(b) & 0xFFFFFFFF, b1 = low(b) >> 32;
  const Word first = a1 * b0 + (a0 * b0 >> 32), second = a0 * b1 + (first & 0xFFFFFFFF);
  return joined(a1 * b1 + (first >> 32) + (second >> 32) + high(a) * low(b) + low(a) * high(b), low(a) * low(b));
}

/// One step of long division in base 2^32: divides `rest` and a further digit, and leaves what remains in `rest`.
inline Word next_digit(Word& rest, Word digit, Word divisor) {
  const Wide dividend = Wide{rest} << 32 | digit;
  Word guess = rest / (divisor >> 32);  // At most 2 too large.
  if (guess > 0xFFFFFFFF) guess = 0xFFFFFFFF;
  Wide product = Wide{guess} * divisor;
  if (product > dividend) --guess, product -= divisor;
  if (product > dividend) --guess, product -= divisor;
  rest = low(dividend - product);
  return guess;
}

/// Requires the divisor's top bit to be set, and the quotient to fit.
inline Word divide_by_word(Wide a, Word divisor) {
  Word rest = high(a);
  const Word upper = next_digit(rest, low(a) >> 32, divisor);
  return upper << 32 | next_digit(rest, low(a) & 0xFFFFFFFF, divisor);
}

KC_BUILTIN("routine") inline Wide divide_magnitudes(Wide a, Wide b) {
  const int zeros = leading_zeros(b);
  const bool is_short = zeros >= 64;
  const Word upper = is_short ? high(a) / low(b) : 0;
  const Wide dividend = is_short ? joined(high(a) - upper * low(b), low(a)) << (zeros - 64) : a >> 1;
  Word lower = divide_by_word(dividend, high(b << zeros));
  if (is_short) return joined(upper, lower);
  lower >>= 63 - zeros;  // Dividing by b's top 64 bits gave at most 1 too much.
  if (lower != 0) --lower;
  return lower + (a - lower * b >= b);
}

inline Wide divide(Wide a, Wide b, bool is_signed) {
  const bool left = is_negative(a, is_signed), right = is_negative(b, is_signed);
  return negated_if(left != right, divide_magnitudes(negated_if(left, a), negated_if(right, b)));
}

inline Wide modulo(Wide a, Wide b, bool is_signed) { return a - divide(a, b, is_signed) * b; }

}  // namespace kc::detail::soft
