// Which bytes of an object hold floats that have derivatives.
#pragma once
#include <numeric>
#include <utility>

#include "compiler/analysis/constant_range.hpp"

namespace kc::autodiff {

/// The offsets `first + k * step`, for any integer k.
struct Places {
  std::int64_t first = 0, step = 1;
  bool operator==(const Places&) const = default;
};

/// A pattern that repeats, once for each element of an array.
class FloatBytes {
 public:
  static constexpr analysis::Interval anywhere{INT64_MIN, INT64_MAX};

  explicit FloatBytes(std::size_t period = 0) : sizes(period) {}

  bool any() const { return std::ranges::any_of(sizes, std::identity()); }

  /// Whether it has 16-bit floats. Their derivatives take 32 bits, so its shadow has two bytes for each of its own.
  bool is_wide() const {
    return std::ranges::any_of(sizes, [](std::uint8_t size) { return size & 2; });
  }

  /// The sizes of the floats that `length` bytes at any of the places may overlap, as bits.
  std::uint8_t at(Places places, int length, analysis::Interval bounds = anywhere) const {
    std::uint8_t found = 0;
    for_each_byte(places, length, bounds, [&](std::size_t byte) { found |= sizes[byte]; });
    return found;
  }

  /// Returns whether anything changed.
  bool add(Places places, int length, std::uint8_t size, analysis::Interval bounds = anywhere) {
    bool changed = false;
    for_each_byte(places, length, bounds,
                  [&](std::size_t byte) { changed |= std::exchange(sizes[byte], sizes[byte] | size) != sizes[byte]; });
    return changed;
  }

  /// The pattern of a view whose elements have `period` bytes, and whose first is at `offset`.
  FloatBytes view(std::int64_t offset, std::int64_t period) const {
    FloatBytes seen(period);
    for (std::int64_t byte = 0; byte < period; ++byte) seen.sizes[byte] = at({offset + byte, period}, 1);
    return seen;
  }

  /// The inverse. Returns whether anything changed.
  bool add_view(const FloatBytes& view, std::int64_t offset) {
    if (sizes.empty()) sizes.resize(view.sizes.size());
    bool changed = false;
    for (std::int64_t byte = 0; byte < std::ssize(view.sizes); ++byte)
      changed |= add({offset + byte, std::ssize(view.sizes)}, 1, view.sizes[byte]);
    return changed;
  }

  auto operator<=>(const FloatBytes&) const = default;

  std::vector<std::uint8_t> sizes;  ///< For each byte, the size of the float there. If they vary, all of them as bits.

 private:
  void for_each_byte(Places places, int length, analysis::Interval bounds, const auto& visit) const {
    const std::int64_t period = std::ssize(sizes), step = std::gcd(places.step, period);
    if (period == 0) return;
    for (std::int64_t first = (places.first % step + step) % step; first < period; first += step)
      for (std::int64_t byte = first; byte < first + length && first >= bounds.low && byte <= bounds.high; ++byte)
        visit(byte % period);
  }
};

}  // namespace kc::autodiff
