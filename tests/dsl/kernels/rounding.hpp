// Numbers at and beside the midpoints of a narrower format. Each is made from its neighbours in that format, so the
// right answer needs no rounding code.
#pragma once
#include <kernelc/half.hpp>

#include <cmath>
#include <type_traits>
#include <vector>

namespace kc::test {

template <class T>
struct Rounding {
  T exact;
  double nearest;
};

/// The significant digits of a type, and the exponents of its least normal and its greatest power of two.
struct Format {
  int digits, least, greatest;
};

template <class T>
constexpr Format format_of() {
  if constexpr (detail::is_whole<T>) {
    constexpr int digits = 8 * static_cast<int>(sizeof(T)) - (T(-1) < T(1));
    return {digits, 0, digits - 1};
  } else if constexpr (std::is_same_v<T, bfloat16>) {
    return {8, -126, 127};
  } else if constexpr (sizeof(T) == 2) {
    return {11, -14, 15};
  } else {
    using Limits = std::numeric_limits<T>;
    return {Limits::digits, Limits::min_exponent - 1, Limits::max_exponent - 1};
  }
}

/// Adds the midpoint between `count` and `count + 1` times 2^unit, and the numbers that differ from it in one low
/// digit.
template <class From, class To>
void add_near_midpoint(std::vector<Rounding<From>>& trials, std::uint64_t count, int unit) {
  constexpr Format from = format_of<From>(), to = format_of<To>();
  const auto power = [](int exponent) { return static_cast<From>(std::ldexp(1.0L, exponent)); };
  const auto add = [&](From exact, std::uint64_t steps) {
    const double size = std::ldexp(static_cast<double>(steps), unit);
    const double nearest = size >= std::ldexp(1.0L, to.greatest + 1) ? HUGE_VAL : size;
    trials.push_back({exact, nearest});
    if (From(-1) < From(1)) trials.push_back({static_cast<From>(-exact), -nearest});
  };
  const From middle = static_cast<From>(2 * count + 1) * power(unit - 1);
  add(middle, count + count % 2);
  const int last = detail::is_whole<From> ? 0 : unit + to.digits - from.digits;
  for (int digit = last; digit < unit - 1; digit += digit < last + 2 ? 1 : 5) {
    add(middle + power(digit), count + 1);
    add(middle - power(digit), count);
  }
}

/// For each power of two that both types have, and for the subnormal numbers of `To`.
template <class From, class To>
std::vector<Rounding<From>> near_midpoints() {
  constexpr Format from = format_of<From>(), to = format_of<To>();
  constexpr std::uint64_t one = std::uint64_t{1} << (to.digits - 1);
  std::vector<Rounding<From>> trials{{0, 0}, {1, 1}};
  if (from.digits <= to.digits) return trials;
  const int first = detail::is_whole<From> ? to.digits : to.least, last = std::min(from.greatest, to.greatest);
  for (int exponent = first; exponent <= last; ++exponent)
    if (detail::is_whole<From> || exponent == first || exponent == last || exponent % 13 == 0)
      for (const std::uint64_t count : {one, one + 1, 2 * one - 2, 2 * one - 1})
        add_near_midpoint<From, To>(trials, count, exponent - to.digits + 1);
  if (!detail::is_whole<From>)
    for (const std::uint64_t count : {std::uint64_t{0}, std::uint64_t{1}, one - 1})
      add_near_midpoint<From, To>(trials, count, to.least - to.digits + 1);
  return trials;
}

}  // namespace kc::test
