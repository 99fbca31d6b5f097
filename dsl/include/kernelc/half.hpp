// Two 16-bit floats. Each operation computes in float and rounds once, which gives the correctly rounded result.
#pragma once
#include <kernelc/detail/half_bits.hpp>
#include <kernelc/detail/marker.hpp>

#include <concepts>
#include <limits>
#include <type_traits>

namespace kc {
namespace detail {

/// The standard library counts the integers of 128 bits only with GNU extensions on.
template <class T>
inline constexpr bool is_whole =
    std::is_integral_v<T> || std::is_same_v<T, __int128_t> || std::is_same_v<T, __uint128_t>;

/// An integer that is too long for a double is rounded to odd, at no fewer than 28 digits, so that it fits one.
template <class T>
constexpr double sticky_double(T value) {
  constexpr int digits = std::numeric_limits<double>::digits, step = 25;
  for (int excess = 0; digits + excess < 8 * static_cast<int>(sizeof(T)); excess += step) {
    const T high = value >> (digits + excess), low = (T{1} << (excess + step)) - 1;
    if (high != 0 && high != static_cast<T>(-1)) value = (value | ((value & low) + low)) & ~low;
  }
  return static_cast<double>(value);
}

/// Rounds to odd: a value between two floats becomes the one whose last bit is set. That is never a midpoint of a
/// 16-bit format, so rounding it again gives what rounding the value once would have.
template <class T>
constexpr float sticky_float(T value) {
  if constexpr (std::is_same_v<T, float> || sizeof(T) < sizeof(float)) {
    return static_cast<float>(value);
  } else if constexpr (is_whole<T>) {
    return sticky_float(sticky_double(value));
  } else {
    const auto nearest = static_cast<float>(value);
    if (nearest == value || value != value) return nearest;  // NOLINT(misc-redundant-expression): NaN.
    const bool went_outward = (nearest > value) == (value > 0);
    return like(std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - went_outward) | 1), nearest);
  }
}

struct Binary16 {
  static constexpr int digits = 11;
  static constexpr float widen(std::uint16_t bits) { return float_from_half_bits(bits); }
  template <class T>
  static constexpr std::uint16_t narrow(T value) {
    if constexpr (is_whole<T>) {  // A float holds every integer that does not overflow here.
      return half_bits_from_float(static_cast<float>(value));
    } else {
      return half_bits_from_float(sticky_float(value));
    }
  }
};

struct Brain16 {
  static constexpr int digits = 8;
  static constexpr float widen(std::uint16_t bits) {
    return like(std::bit_cast<float>(std::uint32_t{bits} << 16), bits);
  }
  template <class T>
  static constexpr std::uint16_t narrow(T number) {
    const float value = sticky_float(number);
    const auto bits = std::bit_cast<std::uint32_t>(value);
    return like(
        static_cast<std::uint16_t>(value != value ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16),
        value);
  }
};

/// With a float or a double, one of these is promoted. With its own type or an integer, the result is 16 bits.
template <class Format>
class Float16;

}  // namespace detail

/// IEEE binary16.
using half = detail::Float16<detail::Binary16>;

/// The upper half of a float.
using bfloat16 = detail::Float16<detail::Brain16>;

namespace detail {

template <class Format>
class KC_BUILTIN("float16") KC_SHOWN_AS(half) KC_SHOWN_AS(bfloat16) Float16 {
  template <class A, class B>
  static constexpr bool stays_narrow = (std::same_as<A, Float16> && (std::same_as<B, Float16> || std::integral<B>)) ||
                                       (std::integral<A> && std::same_as<B, Float16>);

 public:
  Float16() = default;

  template <class T>
    requires(std::is_arithmetic_v<T> || is_whole<T>)
  constexpr Float16(T value) : bits_(Format::narrow(value)) {}

  template <class Other>
  explicit constexpr Float16(Float16<Other> value) : Float16(static_cast<float>(value)) {}

  constexpr operator float() const { return Format::widen(bits_); }

  static constexpr Float16 from_bits(std::uint16_t bits) { return std::bit_cast<Float16>(bits); }
  constexpr std::uint16_t bits() const { return bits_; }

  constexpr Float16 operator-() const {
    return from_bits(like(static_cast<std::uint16_t>(bits_ ^ 0x8000), -Format::widen(bits_)));
  }
  constexpr Float16 operator+() const { return *this; }

#define KC_FLOAT16_OPERATOR(op)                                              \
  template <class A, class B>                                                \
    requires stays_narrow<A, B>                                              \
  friend constexpr Float16 operator op(A a, B b) {                           \
    return static_cast<float>(Float16(a)) op static_cast<float>(Float16(b)); \
  }                                                                          \
  template <class B>                                                         \
  constexpr Float16& operator op##=(B b) {                                   \
    return *this = Float16(*this op b);                                      \
  }
  KC_FLOAT16_OPERATOR(+)
  KC_FLOAT16_OPERATOR(-)
  KC_FLOAT16_OPERATOR(*)
  KC_FLOAT16_OPERATOR(/)
#undef KC_FLOAT16_OPERATOR

 private:
  std::uint16_t bits_;
};

}  // namespace detail

}  // namespace kc

template <class Format>
class std::numeric_limits<kc::detail::Float16<Format>> {
  using T = kc::detail::Float16<Format>;
  static constexpr std::uint16_t unit = 1 << (Format::digits - 1), exponent = 0x8000 - unit;

 public:
  static constexpr bool is_specialized = true, is_signed = true, is_integer = false, is_exact = false,
                        is_bounded = true, has_infinity = true, has_quiet_NaN = true;
  static constexpr int radix = 2, digits = Format::digits;

  static constexpr T min() { return T::from_bits(unit); }
  static constexpr T max() { return T::from_bits(exponent - 1); }
  static constexpr T lowest() { return -max(); }
  static constexpr T denorm_min() { return T::from_bits(1); }
  static constexpr T epsilon() { return 1.0F / unit; }
  static constexpr T infinity() { return T::from_bits(exponent); }
  static constexpr T quiet_NaN() { return T::from_bits(exponent | unit >> 1); }
};
