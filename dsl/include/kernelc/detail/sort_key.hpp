// Numbers as unsigned integers of the same order.
#pragma once
#include <kernelc/half.hpp>

#include <bit>
#include <cstdint>

namespace kc::detail {

template <class T>
concept Floating = std::is_floating_point_v<T> || std::is_same_v<T, half> || std::is_same_v<T, bfloat16>;

/// What has a key: not long double, whose bytes hold padding. With GNU extensions on, __int128 is an integer too.
template <class T>
concept Number = std::is_integral_v<T> || (Floating<T> && sizeof(T) <= 8);

template <class T>
using SortKey = std::conditional_t<
    sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>,
    std::conditional_t<sizeof(T) == 4, std::uint32_t, std::conditional_t<sizeof(T) == 8, std::uint64_t, __uint128_t>>>;

/// Both zeros have one key, and every NaN has the greatest. It uses no float operation that fast_math could bend.
template <Number T>
SortKey<T> sort_key(T value) {
  using Key = SortKey<T>;
  constexpr Key all = std::numeric_limits<Key>::max(), sign = all / 2 + 1;
  if constexpr (Floating<T>) {
    const Key bits = std::bit_cast<Key>(value), magnitude = bits & (sign - 1);
    constexpr Key infinity = std::bit_cast<Key>(std::numeric_limits<T>::infinity());
    return static_cast<Key>(magnitude > infinity ? all : bits < sign ? sign + magnitude : sign - magnitude);
  } else {
    return static_cast<Key>(static_cast<Key>(value) ^ (std::is_signed_v<T> ? sign : 0));
  }
}

}  // namespace kc::detail
