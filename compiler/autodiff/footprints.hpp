// Where one launch's accesses to its arrays fall, given its arguments and its shape.
#pragma once
#include "compiler/analysis/constant_range.hpp"
#include "compiler/ir/module.hpp"

namespace kc::autodiff {

using analysis::Interval;

inline constexpr Interval no_bytes{0, -1};
constexpr bool is_empty(Interval bytes) { return bytes.low > bytes.high; }
constexpr Interval hull(Interval a, Interval b) {
  return is_empty(a) ? b : is_empty(b) ? a : Interval{std::min(a.low, b.low), std::max(a.high, b.high)};
}

/// The offset of an access: a constant, and multiples of values whose ranges are known.
struct Footprint {
  static constexpr std::size_t axes = 2 * ir::max_launch_rank;  ///< Those of the launch, and then those of a group.

  /// Any other value, moved so that it counts from 0.
  struct Term {
    std::int64_t step, last;
    const ir::Node* loop;  ///< If it is the number of a trip.
    bool operator==(const Term&) const = default;
  };

  const ir::Node* access;
  std::int64_t constant;
  std::array<std::int64_t, axes> steps;
  std::array<Interval, axes> indices;  ///< Those for which it can happen.
  std::vector<Term> terms;
  std::vector<std::pair<const ir::Node*, bool>> path;  ///< The branches on the way to it, and their outcomes.
  std::size_t loops;                                   ///< How many it is in.
  Interval bytes;                                      ///< From the view's first element.
};

/// For each argument. The module comes from prepare(), and `slots` holds the values of its arguments.
std::vector<std::vector<Footprint>> find_footprints(const ir::Module& module, std::span<const ir::Bits> slots,
                                                    std::span<const std::int64_t> shape);

}  // namespace kc::autodiff
