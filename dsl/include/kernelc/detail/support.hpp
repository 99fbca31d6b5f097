// The parts of the C library that kernels need and that are no operation of the IR. Where a kernel calls a C function
// or a builtin with no body, the front end lowers the function of the same name from here.
#pragma once
#ifdef __KERNELC__
#include <bit>
#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier)
namespace kc::detail::support {

inline void* memset(void* memory, int value, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) static_cast<unsigned char*>(memory)[i] = static_cast<unsigned char>(value);
  return memory;
}

inline int memcmp(const void* a, const void* b, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i)
    if (const int order = static_cast<const unsigned char*>(a)[i] - static_cast<const unsigned char*>(b)[i])
      return order;
  return 0;
}

inline std::size_t strlen(const char* text) {
  std::size_t length = 0;
  while (text[length]) ++length;
  return length;
}

inline std::uint16_t bswap16(std::uint16_t x) { return static_cast<std::uint16_t>(x << 8 | x >> 8); }
inline std::uint32_t bswap32(std::uint32_t x) { return std::uint32_t{bswap16(x & 0xFFFF)} << 16 | bswap16(x >> 16); }
inline std::uint64_t bswap64(std::uint64_t x) {
  return std::uint64_t{bswap32(x & 0xFFFFFFFF)} << 32 | bswap32(x >> 32);
}

inline double power_of_two(int exponent) { return std::bit_cast<double>(std::uint64_t(exponent + 1023) << 52); }

/// Scales in steps, of which only the last can round.
inline double ldexp(double x, int exponent) {
  for (int step = 0; step < 2; ++step) {
    if (exponent > 1023) x *= 0x1p1023, exponent -= 1023;
    if (exponent < -1022) x *= 0x1p-969, exponent += 969;
  }
  return x * power_of_two(exponent > 1023 ? 1023 : exponent < -1022 ? -1022 : exponent);
}

inline float ldexpf(float x, int exponent) {
  return static_cast<float>(x * power_of_two(exponent > 300 ? 300 : exponent < -300 ? -300 : exponent));
}

inline double frexp(double x, int* exponent) {
  *exponent = x == 0 || !__builtin_isfinite(x) ? 0 : static_cast<int>(__builtin_logb(x)) + 1;
  return ldexp(x, -*exponent);
}

inline float frexpf(float x, int* exponent) { return static_cast<float>(frexp(x, exponent)); }

inline int clamped_exponent(long e) { return static_cast<int>(e > 5000 ? 5000 : e < -5000 ? -5000 : e); }

/// The quotient is only promised modulo 8.
inline double remquo(double x, double y, int* quotient) {
  const double a = __builtin_fmod(__builtin_fabs(x), 8 * __builtin_fabs(y)), b = __builtin_fabs(y);
  const int low = static_cast<int>(__builtin_rint(a / b - __builtin_remainder(a, b) / b));
  *quotient = __builtin_signbit(x) != __builtin_signbit(y) ? -low : low;
  return __builtin_remainder(x, y);
}

inline float remquof(float x, float y, int* quotient) { return static_cast<float>(remquo(x, y, quotient)); }

// What is the same in float and in double. `F` is the suffix of the C names.
#define KC_SUPPORT(T, F)                                                                                            \
  inline T scalbn##F(T x, int exponent) { return ldexp##F(x, exponent); }                                           \
  inline T scalbln##F(T x, long exponent) { return ldexp##F(x, clamped_exponent(exponent)); }                       \
  inline int ilogb##F(T x) { return x == 0 || x != x ? INT32_MIN : static_cast<int>(__builtin_logb##F(x)); }        \
  inline T fdim##F(T x, T y) { return x <= y ? 0 : x - y; }                                                         \
  inline T modf##F(T x, T* whole) {                                                                                 \
    *whole = __builtin_trunc##F(x);                                                                                 \
    return __builtin_copysign##F(__builtin_isinf(x) ? 0 : x - *whole, x);                                           \
  }                                                                                                                 \
  inline T cabs##F(_Complex T z) { return __builtin_hypot##F(__real__ z, __imag__ z); }                             \
  inline T carg##F(_Complex T z) { return __builtin_atan2##F(__imag__ z, __real__ z); }                             \
  inline _Complex T clog##F(_Complex T z) { return {__builtin_log##F(cabs##F(z)), carg##F(z)}; }                    \
  inline _Complex T cexp##F(_Complex T z) {                                                                         \
    const T size = __builtin_exp##F(__real__ z), angle = __imag__ z;                                                \
    return {size * __builtin_cos##F(angle), angle == 0 ? angle : size * __builtin_sin##F(angle)};                   \
  }                                                                                                                 \
  inline _Complex T csqrt##F(_Complex T z) {                                                                        \
    const T x = __real__ z, y = __imag__ z;                                                                         \
    if (x == 0 && y == 0) return {0, y};                                                                            \
    const T big = __builtin_sqrt##F(__builtin_fabs##F(x) / 2 + cabs##F(z) / 2),                                     \
            small = __builtin_fabs##F(y) / (2 * big);                                                               \
    return {x < 0 ? small : big, __builtin_copysign##F(x < 0 ? big : small, y)};                                    \
  }                                                                                                                 \
  inline _Complex T csinh##F(_Complex T z) {                                                                        \
    const T x = __real__ z, y = __imag__ z;                                                                         \
    return {__builtin_sinh##F(x) * __builtin_cos##F(y), __builtin_cosh##F(x) * __builtin_sin##F(y)};                \
  }                                                                                                                 \
  inline _Complex T ccosh##F(_Complex T z) {                                                                        \
    const T x = __real__ z, y = __imag__ z;                                                                         \
    return {__builtin_cosh##F(x) * __builtin_cos##F(y), __builtin_sinh##F(x) * __builtin_sin##F(y)};                \
  }                                                                                                                 \
  inline _Complex T ctanh##F(_Complex T z) {                                                                        \
    const T t = __builtin_tanh##F(__real__ z), u = __builtin_tan##F(__imag__ z), c = __builtin_cosh##F(__real__ z); \
    const T below = 1 + t * t * u * u;                                                                              \
    return {t * (1 + u * u) / below, u / c / c / below};                                                            \
  }                                                                                                                 \
  inline _Complex T times_i##F(_Complex T z) { return {-__imag__ z, __real__ z}; }                                  \
  inline _Complex T csin##F(_Complex T z) { return -times_i##F(csinh##F(times_i##F(z))); }                          \
  inline _Complex T ccos##F(_Complex T z) { return ccosh##F(times_i##F(z)); }                                       \
  inline _Complex T ctan##F(_Complex T z) { return -times_i##F(ctanh##F(times_i##F(z))); }                          \
  inline _Complex T cpow##F(_Complex T z, _Complex T w) { return cexp##F(w * clog##F(z)); }                         \
  /* 1 for an infinite part and 0 for any other, with its sign. */                                                  \
  inline T direction##F(T x) { return __builtin_copysign##F(__builtin_isinf(x) ? 1 : 0, x); }                       \
  inline T number##F(T x) { return x != x ? __builtin_copysign##F(0, x) : x; }                                      \
  /* Each product is rounded, as in Clang's own code. An infinity stays one even beside a NaN. */                   \
  inline _Complex T cmul##F(T a, T b, T c, T d) {                                                                   \
    const T ac = a * c, bd = b * d, ad = a * d, bc = b * c, x = ac - bd, y = ad + bc;                               \
    if (x == x || y == y) return {x, y};                                                                            \
    const bool left = __builtin_isinf(a) || __builtin_isinf(b), right = __builtin_isinf(c) || __builtin_isinf(d);   \
    const bool overflow = __builtin_isinf(ac) || __builtin_isinf(bd) || __builtin_isinf(ad) || __builtin_isinf(bc); \
    if (!left && !right && !overflow) return {x, y};                                                                \
    a = left ? direction##F(a) : number##F(a), b = left ? direction##F(b) : number##F(b);                           \
    c = right ? direction##F(c) : number##F(c), d = right ? direction##F(d) : number##F(d);                         \
    return {__builtin_inf##F() * (a * c - b * d), __builtin_inf##F() * (a * d + b * c)};                            \
  }

KC_SUPPORT(float, f)
KC_SUPPORT(double, )
#undef KC_SUPPORT

/// Divides through by the divisor's larger part, so that nothing overflows before the result does.
inline _Complex double cdiv(double a, double b, double c, double d) {
  if (c == 0 && d == 0) return {a / c, b / c};
  const bool flat = __builtin_fabs(c) >= __builtin_fabs(d);
  const double ratio = flat ? d / c : c / d, below = flat ? c + d * ratio : d + c * ratio;
  return {(flat ? a + b * ratio : b + a * ratio) / below, (flat ? b - a * ratio : b * ratio - a) / below};
}

inline _Complex float cdivf(float a, float b, float c, float d) {
  const double below = double{c} * c + double{d} * d;
  if (below == 0) return {a / c, b / c};
  return {static_cast<float>((double{a} * c + double{b} * d) / below),
          static_cast<float>((double{b} * c - double{a} * d) / below)};
}

}  // namespace kc::detail::support
// NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier)
#endif
