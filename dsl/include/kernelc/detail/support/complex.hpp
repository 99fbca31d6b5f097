// Products and quotients of complex numbers, and C's complex functions.
#pragma once
#include <kernelc/detail/marker.hpp>

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier)
namespace kc::detail::soft {

// `F` is the suffix of the C names.
#define KC_SOFT(T, F)                                                                                               \
  inline _Complex T times_i(_Complex T z) { return {-__imag__ z, __real__ z}; }                                     \
  inline _Complex T swapped(_Complex T z) { return {__imag__ z, __real__ z}; }                                      \
  /* 1 for an infinite part and 0 for any other, with its sign. */                                                  \
  inline T direction(T x) { return __builtin_copysign##F(__builtin_isinf(x) ? 1 : 0, x); }                          \
  inline T number(T x) { return x != x ? __builtin_copysign##F(0, x) : x; }                                         \
  /* Each product is rounded, as in Clang's own code. An infinity stays one even beside a NaN. */                   \
  inline _Complex T cmul##F(T a, T b, T c, T d) {                                                                   \
    const T ac = a * c, bd = b * d, ad = a * d, bc = b * c, x = ac - bd, y = ad + bc;                               \
    if (x == x || y == y) return {x, y};                                                                            \
    const bool left = __builtin_isinf(a) || __builtin_isinf(b), right = __builtin_isinf(c) || __builtin_isinf(d);   \
    const bool overflow = __builtin_isinf(ac) || __builtin_isinf(bd) || __builtin_isinf(ad) || __builtin_isinf(bc); \
    if (!left && !right && !overflow) return {x, y};                                                                \
    a = left ? direction(a) : number(a), b = left ? direction(b) : number(b);                                       \
    c = right ? direction(c) : number(c), d = right ? direction(d) : number(d);                                     \
    return {__builtin_inf##F() * (a * c - b * d), __builtin_inf##F() * (a * d + b * c)};                            \
  }

KC_SOFT(float, f)
KC_SOFT(double, )
KC_SOFT(long double, l)
#undef KC_SOFT

// Divides through by the divisor's larger part, so that nothing overflows before the result does.
#define KC_SOFT(T, F)                                                                                        \
  inline _Complex T cdiv##F(T a, T b, T c, T d) {                                                            \
    if (c == 0 && d == 0) return {a / c, b / c};                                                             \
    const bool flat = __builtin_fabs##F(c) >= __builtin_fabs##F(d);                                          \
    const T ratio = flat ? d / c : c / d, below = flat ? c + d * ratio : d + c * ratio;                      \
    return {(flat ? a + b * ratio : b + a * ratio) / below, (flat ? b - a * ratio : b * ratio - a) / below}; \
  }

KC_SOFT(double, )
KC_SOFT(long double, l)
#undef KC_SOFT

inline _Complex float cdivf(float a, float b, float c, float d) {
  const double below = double{c} * c + double{d} * d;
  const float infinity = __builtin_copysignf(__builtin_inff(), c);  // Vector code computes both arms, so no division.
  if (below == 0) return {a * infinity, b * infinity};
  return {static_cast<float>((double{a} * c + double{b} * d) / below),
          static_cast<float>((double{b} * c - double{a} * d) / below)};
}

// Near the ends of the range a modulus or an exponential is lost, though the result that is made from it is not.
// `limit` is a little below the logarithm of the greatest T.
#define KC_SOFT(T, F, limit)                                                                                      \
  /* A power of two whose square brings z away from those ends. */                                                \
  inline T root_of_scale(_Complex T z) {                                                                          \
    const T size = __builtin_fabs##F(__real__ z) + __builtin_fabs##F(__imag__ z);                                 \
    return size > T{0x1p100} ? T{0.5} : size < T{0x1p-100} ? T{0x1p30} : 1;                                       \
  }                                                                                                               \
  inline bool needs_halving(T exponent) { return exponent > (limit); }                                            \
  /* The absolute value, whose slope at a zero is that zero's sign. A function is then smooth across the axes. */ \
  inline T magnitude(T x) { return like(__builtin_fabs##F(x), x * __builtin_copysign##F(1, x)); }

KC_SOFT(float, f, 88)
KC_SOFT(double, , 709)
#undef KC_SOFT

}  // namespace kc::detail::soft

namespace kc::detail::support {

// The inverse functions are made of square roots on either side of the cuts, which keeps each part accurate.
#define KC_SUPPORT(T, F)                                                                                               \
  inline T cabs##F(_Complex T z) { return __builtin_hypot##F(__real__ z, __imag__ z); }                                \
  inline T carg##F(_Complex T z) { return __builtin_atan2##F(__imag__ z, __real__ z); }                                \
  inline _Complex T cproj##F(_Complex T z) {                                                                           \
    if (!__builtin_isinf(__real__ z) && !__builtin_isinf(__imag__ z)) return z;                                        \
    return {__builtin_inf##F(), __builtin_copysign##F(0, __imag__ z)};                                                 \
  }                                                                                                                    \
  inline _Complex T clog##F(_Complex T z) {                                                                            \
    const T x = __real__ z, y = __imag__ z, root = soft::root_of_scale(z), size = cabs##F(z * (root * root));          \
    const T large = __builtin_fmax##F(__builtin_fabs##F(x), __builtin_fabs##F(y));                                     \
    const T small = __builtin_fmin##F(__builtin_fabs##F(x), __builtin_fabs##F(y));                                     \
    if (size > T{0.75} && size < 2)                                                                                    \
      return {like(__builtin_log1p##F((large - 1) * (large + 1) + small * small) / 2, __builtin_log##F(size)),         \
              carg##F(z)};                                                                                             \
    const T halvings = root < 1 ? 2 : root > 1 ? -60 : 0;                                                              \
    return {__builtin_log##F(size) + halvings * static_cast<T>(0.69314718055994531), carg##F(z)};                      \
  }                                                                                                                    \
  inline _Complex T cexp##F(_Complex T z) {                                                                            \
    const T x = __real__ z, angle = __imag__ z;                                                                        \
    if (x == -__builtin_inf##F() && !__builtin_isfinite(angle)) return {0, 0}; /* As in a power of 0. */               \
    const T size = __builtin_exp##F(soft::needs_halving(x) ? x / 2 : x), rest = soft::needs_halving(x) ? size : 1;     \
    const T y = size * __builtin_sin##F(angle) * rest;                                                                 \
    return {size * __builtin_cos##F(angle) * rest, like(angle == 0 ? angle : y, y)};                                   \
  }                                                                                                                    \
  inline _Complex T csqrt##F(_Complex T z) {                                                                           \
    const T x = __real__ z, y = __imag__ z, root = soft::root_of_scale(z);                                             \
    if (x == 0 && y == 0) return {like(T{0}, __builtin_sqrt##F(x)), like(y, __builtin_sqrt##F(y))};                    \
    const _Complex T scaled = z * (root * root);                                                                       \
    const T big = __builtin_sqrt##F((x < 0 ? -__real__ scaled : __real__ scaled) / 2 + cabs##F(scaled) / 2) / root;    \
    const T small = soft::magnitude(y) / (2 * big);                                                                    \
    return {x < 0 ? small : big, __builtin_copysign##F(x < 0 ? big : small, y)};                                       \
  }                                                                                                                    \
  inline _Complex T cpow##F(_Complex T z, _Complex T w) { return cexp##F(w * clog##F(z)); }                            \
  inline _Complex T csinh##F(_Complex T z) {                                                                           \
    const bool halved = soft::needs_halving(__builtin_fabs##F(__real__ z));                                            \
    const T x = halved ? __real__ z / 2 : __real__ z, y = __imag__ z;                                                  \
    const T sinh = __builtin_sinh##F(x), cosh = __builtin_cosh##F(x), rest = halved ? 2 * cosh : 1;                    \
    return {sinh * __builtin_cos##F(y) * rest, cosh * __builtin_sin##F(y) * rest};                                     \
  }                                                                                                                    \
  inline _Complex T ccosh##F(_Complex T z) {                                                                           \
    const bool halved = soft::needs_halving(__builtin_fabs##F(__real__ z));                                            \
    const T x = halved ? __real__ z / 2 : __real__ z, y = __imag__ z;                                                  \
    const T sinh = __builtin_sinh##F(x), cosh = __builtin_cosh##F(x), rest = halved ? 2 * cosh : 1;                    \
    return {cosh * __builtin_cos##F(y) * rest, sinh * __builtin_sin##F(y) * rest};                                     \
  }                                                                                                                    \
  inline _Complex T ctanh##F(_Complex T z) {                                                                           \
    const T t = __builtin_tanh##F(__real__ z), u = __builtin_tan##F(__imag__ z), c = __builtin_cosh##F(__real__ z);    \
    const T below = 1 + t * t * u * u;                                                                                 \
    return {t * (1 + u * u) / below, u / c / c / below};                                                               \
  }                                                                                                                    \
  inline _Complex T csin##F(_Complex T z) { return -soft::times_i(csinh##F(soft::times_i(z))); }                       \
  inline _Complex T ccos##F(_Complex T z) { return ccosh##F(soft::times_i(z)); }                                       \
  inline _Complex T ctan##F(_Complex T z) { return -soft::times_i(ctanh##F(soft::times_i(z))); }                       \
  inline _Complex T casin##F(_Complex T z) {                                                                           \
    const _Complex T p = csqrt##F(T{1} - z), q = csqrt##F(T{1} + z);                                                   \
    return {__builtin_atan2##F(__real__ z, __real__ p * __real__ q - __imag__ p * __imag__ q),                         \
            __builtin_asinh##F(__real__ p * __imag__ q - __imag__ p * __real__ q)};                                    \
  }                                                                                                                    \
  inline _Complex T cacos##F(_Complex T z) {                                                                           \
    const _Complex T p = csqrt##F(T{1} - z), q = csqrt##F(T{1} + z);                                                   \
    return {2 * __builtin_atan2##F(__real__ p, __real__ q),                                                            \
            __builtin_asinh##F(__real__ q * __imag__ p - __imag__ q * __real__ p)};                                    \
  }                                                                                                                    \
  inline _Complex T cacosh##F(_Complex T z) {                                                                          \
    const _Complex T w = cacos##F(z);                                                                                  \
    return {soft::magnitude(__imag__ w), __builtin_copysign##F(__real__ w, __imag__ z)};                               \
  }                                                                                                                    \
  inline _Complex T catanh##F(_Complex T z) {                                                                          \
    const T x = soft::magnitude(__real__ z), y = __imag__ z, near = __builtin_hypot##F(1 - x, y);                      \
    const T twice = near < T{0.5} ? __builtin_log##F(__builtin_hypot##F(1 + x, y)) - __builtin_log##F(near)            \
                                  : __builtin_log1p##F(x / near * 4 / near) / 2;                                       \
    return {__builtin_copysign##F(twice / 2, __real__ z), __builtin_atan2##F(y, ((1 - x) * (1 + x) - y * y) / 2) / 2}; \
  }                                                                                                                    \
  inline _Complex T casinh##F(_Complex T z) { return soft::swapped(casin##F(soft::swapped(z))); }                      \
  inline _Complex T catan##F(_Complex T z) { return soft::swapped(catanh##F(soft::swapped(z))); }

KC_SUPPORT(float, f)
KC_SUPPORT(double, )
#undef KC_SUPPORT

}  // namespace kc::detail::support
// NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier)
