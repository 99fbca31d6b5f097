// Loops that read and write the same memory at places that only a run can tell apart, as in `a[k] += a[k + h]`.
#pragma once
#include "compiler/analysis/provenance.hpp"
#include "compiler/analysis/uniformity.hpp"

namespace kc::analysis {

/// A vector of trips makes each access for all its lanes before the next access. That gives the loop's result unless
/// the distance from the address of `from` to that of `to`, in the first lane, is one of `unsafe_distances`.
struct Overlap {
  /// An access that stays `shift` bytes from `from` or `to`.
  struct Access {
    std::int64_t shift, step, size;
  };
  struct Pair {
    Access near_from, near_to;
    bool from_may_lead, to_may_lead;  ///< Whether a vector may make that access first.
  };

  Interval unsafe_distances(int lanes) const;

  const ir::Node *from, *to;
  std::vector<Pair> pairs = {};
};

struct Overlaps {
  /// Nothing if no test would do, or if one would always fail for so many lanes. `uniformity` is from trip_seeds.
  static std::optional<Overlaps> of(const ir::Node& loop, const Uniformity& uniformity, const Aliasing& aliasing,
                                    int lanes);

  std::vector<Overlap> tests;
  std::vector<const ir::Node*> addressing;  ///< The loop's operations that the tests need, each after its operands.
};

}  // namespace kc::analysis
