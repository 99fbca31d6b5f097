#pragma once
#include <kernelc/detail/config.hpp>

#include <bit>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace kc {
namespace detail {

/// What a value is printed as: b for bool, c for char, i and u for integers, f and d for float and double, s for text.
/// w is for an integer of 128 bits, which is refused.
template <class T>
constexpr char print_kind() {
  if constexpr (std::is_enum_v<T>) {
    return print_kind<decltype(+std::underlying_type_t<T>())>();
  } else if constexpr (std::is_same_v<T, __int128_t> || std::is_same_v<T, __uint128_t>) {
    return 'w';
  } else if constexpr (std::is_integral_v<T>) {
    return std::is_same_v<T, bool> ? 'b' : std::is_same_v<T, char> ? 'c' : std::is_signed_v<T> ? 'i' : 'u';
  } else if constexpr (std::is_convertible_v<T, const char*>) {
    return 's';
  } else if constexpr (requires(T held) { held.value(); }) {
    return print_kind<decltype(std::declval<T>().value())>();
  } else {
    return sizeof(T) >= sizeof(double) ? 'd' : 'f';
  }
}

template <class T>
std::uint64_t print_bits(const T& value) {
  constexpr char kind = print_kind<T>();
  if constexpr (kind == 's') {
    return reinterpret_cast<std::uintptr_t>(static_cast<const char*>(value));
  } else if constexpr (kind == 'f' || kind == 'd') {
    const double wide = value;
    return std::bit_cast<std::uint64_t>(wide);
  } else {
    return static_cast<std::uint64_t>(value);
  }
}

KC_API void print_on_host(const char* format, const char* kinds, const std::uint64_t* values);

template <class... T>
inline constexpr char print_kinds[]{print_kind<T>()..., '\0'};

}  // namespace detail

/// Writes to standard output, from a kernel or the host. Each `{}` or `{:8.3f}` in `format`, a string literal, takes
/// one number or string literal. One call's text is never split, but indices print in any order.
template <std::size_t N, class... T>
KC_BUILTIN("print")
void print(const char (&format)[N], const T&... values) {
  const std::uint64_t bits[]{detail::print_bits(values)..., 0};
  detail::print_on_host(format, detail::print_kinds<T...>, bits);
}

}  // namespace kc
