// What is known of an integer without knowing any argument.
#pragma once
#include "compiler/ir/function.hpp"

namespace kc::analysis {

/// Both ends are included.
struct Interval {
  std::int64_t low, high;
  bool overlaps(const Interval& other) const { return low <= other.high && other.low <= high; }
  bool operator==(const Interval&) const = default;
};

/// The bytes of its object that a load, store or atomic may touch.
Interval touched_bytes(const ir::Node& access);

}  // namespace kc::analysis
