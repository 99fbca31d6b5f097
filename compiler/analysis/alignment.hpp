// Whether an offset is a multiple of a power of two: for certain, in a form that can be divided, or under a condition.
#pragma once
#include <algorithm>

#include "compiler/analysis/provenance.hpp"
#include "compiler/analysis/ranges.hpp"

namespace kc::analysis {

/// What generated code takes the address of an array's first element to be a multiple of.
constexpr std::int64_t assumed_alignment(std::int64_t element_size) {
  return std::min<std::int64_t>(element_size & -element_size, 8);
}

/// What holds in every launch. It follows values through loops and calls.
class Alignment {
 public:
  explicit Alignment(const ir::Module& module);

  /// What the address of an access is known to be a multiple of, up to its size.
  int of_access(const ir::Node& access, const Provenance& provenance) const;

  /// The same for its offset alone.
  int of_offset(const ir::Node& access) const;

 private:
  int zero_bits(const ir::Node* value) const;
  int zero_bits_of_result(const ir::Node& node) const;
  bool lower(const ir::Node* value, int bits);

  const ir::Module& module_;
  std::unordered_map<const ir::Node*, int> zero_bits_;  ///< How many of an integer's lowest bits are always 0.
};

/// Divides an offset without a division, by dividing the terms of sums and one factor of products.
class ExactDivision {
 public:
  bool divides(const ir::Node* value, int divisor) const;

  /// What to divide operand `i` by, to divide `node` by a divisor that divides it.
  int divisor_of_operand(const ir::Node& node, std::size_t i, int divisor) const;

 private:
  mutable std::map<std::pair<const ir::Node*, int>, bool> known_;
};

/// What a launch must satisfy for a value to be a multiple, at each `step`th index of its last axis, and on the first
/// trip of any loop that it is in.
class AlignmentCondition {
 public:
  explicit AlignmentCondition(Invariants& invariants) : invariants_(invariants) {}

  /// An i1 of the guard. `of` is a power of two below 256, so nothing that wraps changes the answer.
  ir::Node* is_multiple(const ir::Node* value, std::int64_t of, std::int64_t step);

  /// The same for the address of an array argument's first element.
  ir::Node* is_aligned(const ir::Node* array, std::int64_t alignment);

 private:
  ir::Node* derive(const ir::Node* value, std::int64_t of, std::int64_t step);

  Invariants& invariants_;
  std::map<std::tuple<const ir::Node*, std::int64_t, std::int64_t>, ir::Node*> known_;
};

}  // namespace kc::analysis
