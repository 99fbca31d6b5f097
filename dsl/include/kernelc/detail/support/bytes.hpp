// C's functions on bytes and integers.
#pragma once
#include <cstddef>
#include <cstdint>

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

template <class T>
struct Division {
  T quot, rem;
};

inline Division<int> div(int a, int b) { return {a / b, a % b}; }
inline Division<long> ldiv(long a, long b) { return {a / b, a % b}; }
inline Division<long> lldiv(long a, long b) { return ldiv(a, b); }
inline Division<long> imaxdiv(long a, long b) { return ldiv(a, b); }
inline long imaxabs(long x) { return x < 0 ? -x : x; }

}  // namespace kc::detail::support
