// Symbolic ranges of integers over a box of launch indices, written as code for a guard.
#pragma once
#include <map>
#include <set>

#include "compiler/ir/builder.hpp"
#include "compiler/ir/module.hpp"

namespace kc::analysis {

/// A comparison that is known to hold: SLt, SLe, ULt, ULe or Ne.
struct Fact {
  ir::Op relation;
  const ir::Node *left, *right;
};

/// Appends what follows from `condition` being `holds`.
void add_facts(std::vector<Fact>& facts, const ir::Node* condition, bool holds);

/// Bounds on a value read as signed, both included, as i64 values of the guard. Either may be null.
struct Range {
  ir::Node *low = nullptr, *high = nullptr;
  /// The launch indices (the low bits), thread indices and loop counters that the value rises and falls with. One in
  /// both sets cancels, which intervals cannot see.
  std::uint64_t rises = 0, falls = 0;

  explicit operator bool() const { return low && high; }
  bool follows_launch() const { return (rises | falls) & 0xF; }
};

/// Computes in the guard the values that are the same for a whole launch. Under `fast_math` none of them follows from a
/// float, which the body may round otherwise than the guard. A guard that has parameters takes those of the source.
class Invariants {
 public:
  Invariants(const ir::Module& module, const ir::Function& source, ir::Builder& guard, bool fast_math);

  bool holds_for(const ir::Node* value) const;
  ir::Node* in_guard(const ir::Node* value) { return guard_.recompute(value, copies_); }
  ir::Builder& guard() const { return guard_; }
  const ir::Module& module() const { return module_; }

 private:
  const ir::Module& module_;
  ir::Builder& guard_;
  bool fast_math_;
  ir::NodeMap<bool> invariant_;
  ir::NodeMap<ir::Node*> copies_;
};

/// One question about ranges, at a place where `facts` hold. Its answers are true if the guard finds `conditions` true.
class RangeQuery {
 public:
  RangeQuery(Invariants& invariants, std::vector<Fact> facts, bool assume_interior)
      : invariants_(invariants), guard_(invariants.guard()), facts_(std::move(facts)), interior_(assume_interior) {}

  Range range(const ir::Node* value);

  void assume(ir::Op relation, ir::Node* a, ir::Node* b) { conditions.push_back(guard_.compare(relation, a, b)); }

  ir::Values conditions;
  bool uses_interior = false;                            ///< Some condition may fail where the program is right.
  std::set<const ir::Node*> exact;                       ///< Operations that give the same in 64 bits.
  std::set<const ir::Node*> wrapped_once;                ///< Remainders that are their dividend less their divisor.
  std::map<const ir::Node*, const ir::Node*> unclamped;  ///< A min or max, and the operand that it always gives.

 private:
  Range compute(const ir::Node& node);
  Range arithmetic(const ir::Node& node);
  Range combined(ir::Op op, const Range& a, const Range& b);
  /// Values that are added or subtracted, and how often.
  using Terms = std::vector<std::pair<const ir::Node*, int>>;
  void collect(Terms& terms, const ir::Node* value, int factor, int depth);
  Range sum(Terms terms, int choices);
  Range cancelled(const ir::Node& node);
  Range checked(const ir::Node& check);
  Range clamp(const ir::Node& node);
  Range quotient(const ir::Node& node);
  Range wrapped(const ir::Node& node, const Range& dividend);
  Range fitting(const ir::Node& node, Range range);
  std::uint64_t new_counter() { return std::uint64_t{1} << std::min(2 * ir::max_launch_rank + counters_++, 63); }
  void refine(const ir::Node* value, Range& range);
  ir::Node* tighter(ir::Op op, ir::Node* a, ir::Node* b);
  ir::Node* plus(ir::Node* a, std::int64_t b) { return a ? guard_.binary(ir::Op::AddSat, a, guard_.i64(b)) : a; }

  // counter_ranges.cpp
  Range carried(const ir::Node& parameter);
  Range fixed_start(const ir::Node& parameter);
  Range counter(const ir::Node& parameter);
  Range follower(const ir::Node& parameter, const Range& start);
  Range travelled(const ir::Node& parameter, const ir::Node& leader);
  Range trips_before(const ir::Node& parameter, const ir::Node& leader);
  Range cursor(const ir::Node& parameter, const Range& start);
  Range ring(const ir::Node& parameter, const Range& start);
  ir::Node* end_of_ring(const ir::Node& parameter);
  struct Limit {
    ir::Node* value = nullptr;
    bool is_past_test = false;  ///< It is one step past the last value that passes, so no trip adds to it.
  };
  Limit counter_limit(const ir::Node& parameter, const ir::Node& following, const Range& start, std::int64_t step);
  void refine_by_sum(const ir::Node* counter, const Fact& fact, Range& range);
  void refine_by_step(const ir::Node& counter, Range& range);

  Invariants& invariants_;
  ir::Builder& guard_;
  std::vector<Fact> facts_;
  bool interior_;
  std::map<const ir::Node*, Range> known_;
  struct {
    const ir::Node* parameter = nullptr;
    Range range;
  } hypothesis_;                         ///< Of a proof by induction.
  std::set<const ir::Node*> unwrapped_;  ///< Counters that their loop's test bounds, and those that follow one.
  int counters_ = 0;
  bool trusts_checks_ = false;  ///< An index with no range of its own may have any that passes its check.
};

}  // namespace kc::analysis
