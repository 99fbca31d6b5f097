#pragma once
#include <kernelc/detail/config.hpp>

#include <array>
#include <bit>
#include <cmath>

namespace kc {
namespace detail {

/// Philox4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
constexpr std::array<std::uint32_t, 4> philox(std::uint64_t low, std::uint64_t high, std::uint64_t key) {
  using Word = std::uint32_t;
  auto a = Word(low), b = Word(low >> 32), c = Word(high), d = Word(high >> 32), k0 = Word(key), k1 = Word(key >> 32);
  for (int round = 0; round < 10; ++round, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
    const std::uint64_t p = std::uint64_t{0xD2511F53} * a, q = std::uint64_t{0xCD9E8D57} * c;
    a = Word(q >> 32) ^ b ^ k0, b = Word(q), c = Word(p >> 32) ^ d ^ k1, d = Word(p);
  }
  return {a, b, c, d};
}

// std::log and std::sin differ between devices in the last place. These use only operations that do not, and fuse
// explicitly, so that the host agrees too.

/// For a positive, normal x.
inline float portable_log(float x) {
  const int exponent = static_cast<int>(std::bit_cast<std::uint32_t>(x) - 0x3F3504F3) >> 23;
  const auto m = std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) - (static_cast<std::uint32_t>(exponent) << 23));
  const float s = (m - 1) / (m + 1), z = s * s;  // log m = 2 atanh s, and m is within a factor of sqrt 2 of 1.
  const float series = std::fma(std::fma(std::fma(std::fma(2.0F / 9, z, 2.0F / 7), z, 2.0F / 5), z, 2.0F / 3), z, 2.0F);
  return std::fma(static_cast<float>(exponent), 0.693147181F, s * series);
}

/// For x within pi / 2 of 0.
inline float portable_sin(float x) {
  const float z = x * x;
  float series = -1.0F / 39916800;
  for (const float term : {1.0F / 362880, -1.0F / 5040, 1.0F / 120, -1.0F / 6, 1.0F})
    series = std::fma(series, z, term);
  return x * series;
}

}  // namespace detail

/// Random numbers that depend only on the seed, the index and how many were drawn before: the same bits on the host
/// and on every device. Give each launch index its own.
class Rng {
 public:
  constexpr Rng(std::uint64_t seed, std::uint64_t index) : seed_(seed), index_(index) {}

  /// 32 random bits.
  constexpr std::uint32_t next() {
    if (drawn_ % 4 == 0) block_ = detail::philox(drawn_ / 4, index_, seed_);
    ++drawn_;
    const std::uint32_t bits = block_[0];
    block_ = {block_[1], block_[2], block_[3], 0};
    return bits;
  }

  /// In [0, 1), with 24 random bits.
  constexpr float uniform() { return static_cast<float>(static_cast<int>(next() >> 8)) * 0x1p-24F; }

  /// Mean 0 and variance 1, by Box and Muller's method.
  float normal() {
    const float radius = std::sqrt(-2 * detail::portable_log(1 - uniform()));
    return radius * detail::portable_sin(3.14159265F * (uniform() - (0.5F - 0x1p-25F)));
  }

 private:
  std::uint64_t seed_, index_, drawn_ = 0;
  std::array<std::uint32_t, 4> block_{};
};

}  // namespace kc
