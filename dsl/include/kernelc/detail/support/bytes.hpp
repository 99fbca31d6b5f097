// C's functions on bytes, text and integers.
#pragma once
#include <cstddef>
#include <cstdint>
#include <kernelc/detail/config.hpp>

namespace kc::detail {

/// Whether a kernel may read this byte.
KC_BUILTIN("is_in_bounds") bool is_in_bounds(const char* byte);

/// memcmp for one to `Count` words of bytes, without a branch. A word that would pass the end is moved back.
template <class Word, std::size_t Count>
int compare_words(const void* a, const void* b, std::size_t size) {
  struct [[gnu::packed, gnu::may_alias]] Unaligned {
    Word bits;
  };
  const auto *first = static_cast<const char*>(a), *second = static_cast<const char*>(b);
  // The first bytes are checked alone, so that a fault counts in bytes.
  [[maybe_unused]] const bool starts_match = *first == *second;
  Word left = 0, right = 0;  // The first words that differ, if any do.
  bool differ = false;
  for (std::size_t i = 0; i < Count; ++i) {
    const std::size_t offset = (i + 1) * sizeof(Word) < size ? i * sizeof(Word) : size - sizeof(Word);
    const Word x = reinterpret_cast<const Unaligned*>(first + offset)->bits;
    const Word y = reinterpret_cast<const Unaligned*>(second + offset)->bits;
    left = differ ? left : x;
    right = differ ? right : y;
    differ |= x != y;
  }
  const int shift = __builtin_ctzl((left ^ right) | 1UL << (8 * sizeof(Word) - 1)) & ~7;
  const int order = static_cast<unsigned char>(left >> shift) - static_cast<unsigned char>(right >> shift);
  // In this form LLVM sees that a test against 0 needs only `differ`.
  return !differ ? 0 : order == 0 ? 1 : order;
}

inline int compare_bytes(const void* a, const void* b, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i)
    if (const int order = static_cast<const unsigned char*>(a)[i] - static_cast<const unsigned char*>(b)[i])
      return order;
  return 0;
}

}  // namespace kc::detail

namespace kc::detail::support {

inline void* memset(void* memory, int value, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) static_cast<unsigned char*>(memory)[i] = static_cast<unsigned char>(value);
  return memory;
}

// Where a short key first differs is hard to predict, so it is compared by words. A key that passes the end of its
// array is still no fault if an earlier byte differs.
inline int memcmp(const void* a, const void* b, std::size_t size) {
  if (size < 4 || size > 32) return compare_bytes(a, b, size);
  const bool first_fits = is_in_bounds(static_cast<const char*>(a) + size - 1);
  const bool second_fits = is_in_bounds(static_cast<const char*>(b) + size - 1);
  return first_fits && second_fits
             ? (size < 8 ? compare_words<std::uint32_t, 2>(a, b, size) : compare_words<std::uint64_t, 4>(a, b, size))
             : compare_bytes(a, b, size);
}

/// memcmp for arrays of pointers.
inline int compare_pointers(const void* const* a, const void* const* b, std::size_t size) {
  for (std::size_t i = 0; i < size / sizeof(void*); ++i)
    if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
  return 0;
}

inline std::size_t strlen(const char* text) {
  std::size_t length = 0;
  while (text[length]) ++length;
  return length;
}

inline void* memchr(const void* memory, int value, std::size_t size) {
  auto* bytes = static_cast<unsigned char*>(const_cast<void*>(memory));
  for (std::size_t i = 0; i < size; ++i)
    if (bytes[i] == static_cast<unsigned char>(value)) return bytes + i;
  return nullptr;
}

inline void* strchr(const char* text, int value) { return memchr(text, value, strlen(text) + 1); }

inline int strncmp(const char* a, const char* b, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i)
    if (a[i] != b[i] || !a[i]) return static_cast<unsigned char>(a[i]) - static_cast<unsigned char>(b[i]);
  return 0;
}

inline int strcmp(const char* a, const char* b) { return strncmp(a, b, SIZE_MAX); }

// As in the "C" locale.
inline int isdigit(int c) { return c >= '0' && c <= '9'; }
inline int islower(int c) { return c >= 'a' && c <= 'z'; }
inline int isupper(int c) { return c >= 'A' && c <= 'Z'; }
inline int isalpha(int c) { return islower(c) || isupper(c); }
inline int isalnum(int c) { return isalpha(c) || isdigit(c); }
inline int isxdigit(int c) { return isdigit(c) || ((c | 32) >= 'a' && (c | 32) <= 'f'); }
inline int isblank(int c) { return c == ' ' || c == '\t'; }
inline int isspace(int c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
inline int iscntrl(int c) { return (c >= 0 && c < ' ') || c == 127; }
inline int isprint(int c) { return c >= ' ' && c < 127; }
inline int isgraph(int c) { return c > ' ' && c < 127; }
inline int ispunct(int c) { return isgraph(c) && !isalnum(c); }
inline int tolower(int c) { return isupper(c) ? c + 32 : c; }
inline int toupper(int c) { return islower(c) ? c - 32 : c; }

inline int ffsl(long x) { return x ? __builtin_ctzl(x) + 1 : 0; }
inline int ffsll(long x) { return ffsl(x); }
inline int ffs(int x) { return ffsl(x); }
inline int parityl(unsigned long x) { return __builtin_popcountl(x) & 1; }
inline int parityll(unsigned long x) { return parityl(x); }
inline int parity(unsigned x) { return parityl(x); }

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
