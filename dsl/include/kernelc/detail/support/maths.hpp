// The functions of <cmath> that are no operation of the IR.
#pragma once
#include <kernelc/detail/marker.hpp>

// NOLINTBEGIN(bugprone-macro-parentheses)
namespace kc::detail::soft {

inline int clamped(long x, int most) { return static_cast<int>(x > most ? most : x < -most ? -most : x); }
inline double power_of_two(int exponent) { return __builtin_bit_cast(double, std::uint64_t(exponent + 1023) << 52); }

}  // namespace kc::detail::soft

namespace kc::detail::support {

/// Works on the exponent's bits, since fast_math could merge a chain of scalings into one that overflows.
inline double add_to_exponent(double x, int exponent) {
  constexpr int fraction_bits = 52, infinite = 0x7FF, boost = 64;
  const auto field_of = [](double y) { return int(__builtin_bit_cast(std::uint64_t, y) >> fraction_bits & infinite); };
  if (x == 0 || field_of(x) == infinite) return x + x;
  const bool is_subnormal = field_of(x) == 0;
  const double normal = is_subnormal ? x * soft::power_of_two(boost) : x;
  const auto with_field = [&](std::uint64_t field) {
    const std::uint64_t rest = __builtin_bit_cast(std::uint64_t, normal) & ~(std::uint64_t{infinite} << fraction_bits);
    return __builtin_bit_cast(double, rest | field << fraction_bits);
  };
  const int field = field_of(normal) - (is_subnormal ? boost : 0) + soft::clamped(exponent, 5000);
  if (field >= infinite) return __builtin_copysign(__builtin_inf(), x);
  if (field > 0) return with_field(field);
  return with_field(field > -boost ? field + boost : 1) * soft::power_of_two(-boost);
}

inline double ldexp(double x, int exponent) {
  return like(add_to_exponent(x, exponent), x * add_to_exponent(1, exponent));
}

inline float ldexpf(float x, int exponent) {
  return static_cast<float>(x * soft::power_of_two(soft::clamped(exponent, 300)));
}

inline void sincos(double x, double* sine, double* cosine) { *sine = __builtin_sin(x), *cosine = __builtin_cos(x); }
inline void sincosf(float x, float* sine, float* cosine) { *sine = __builtin_sinf(x), *cosine = __builtin_cosf(x); }

inline long double ldexpl(long double x, int exponent);

// What is the same in each type. `F` is the suffix of the C names.
#define KC_SUPPORT(T, F)                                                                                     \
  inline T scalbn##F(T x, int exponent) { return ldexp##F(x, exponent); }                                    \
  inline T scalbln##F(T x, long exponent) { return ldexp##F(x, soft::clamped(exponent, 50000)); }            \
  inline int ilogb##F(T x) { return x == 0 || x != x ? INT32_MIN : static_cast<int>(__builtin_logb##F(x)); } \
  inline T fdim##F(T x, T y) { return x <= y ? 0 : x - y; }                                                  \
  inline T frexp##F(T x, int* exponent) {                                                                    \
    *exponent = x == 0 || !__builtin_isfinite(x) ? 0 : static_cast<int>(__builtin_logb##F(x)) + 1;           \
    return ldexp##F(x, -*exponent);                                                                          \
  }                                                                                                          \
  inline T modf##F(T x, T* whole) {                                                                          \
    *whole = __builtin_trunc##F(x);                                                                          \
    return __builtin_copysign##F(__builtin_isinf(x) ? 0 : x - *whole, x);                                    \
  }                                                                                                          \
  /* The quotient is only promised modulo 8. */                                                              \
  inline T remquo##F(T x, T y, int* quotient) {                                                              \
    const T b = __builtin_fabs##F(y), a = __builtin_fmod##F(__builtin_fabs##F(x), 8 * b);                    \
    const int low = static_cast<int>(__builtin_rint##F(a / b - __builtin_remainder##F(a, b) / b));           \
    *quotient = !__builtin_signbit(x) != !__builtin_signbit(y) ? -low : low;                                 \
    return __builtin_remainder##F(x, y);                                                                     \
  }                                                                                                          \
  inline T nexttoward##F(T x, long double y) {                                                               \
    return x == y || y != y ? static_cast<T>(y)                                                              \
                            : __builtin_nextafter##F(x, x < y ? __builtin_inf##F() : -__builtin_inf##F());   \
  }

KC_SUPPORT(float, f)
KC_SUPPORT(double, )
KC_SUPPORT(long double, l)
#undef KC_SUPPORT

}  // namespace kc::detail::support
// NOLINTEND(bugprone-macro-parentheses)
