// Whether two accesses of one launch index may touch the same bytes.
#pragma once
#include "compiler/analysis/provenance.hpp"

namespace kc::analysis {

/// An offset, as a value and a constant that is added to it.
struct SplitOffset {
  const ir::Node* base;
  std::int64_t constant;
};

SplitOffset split_offset(const ir::Node& access);

class Aliasing {
 public:
  /// `disjoint` says that no array which the kernel writes overlaps another.
  Aliasing(const ir::Module& module, bool disjoint) : module_(module), disjoint_(disjoint) {}

  /// At least one of the two writes.
  bool may_overlap(const ir::Node& a, const ir::Node& b) const;

 private:
  const ir::Module& module_;
  bool disjoint_;
  mutable std::optional<Provenance> provenance_;  ///< Made when first needed.
};

}  // namespace kc::analysis
