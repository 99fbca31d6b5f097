// What the way back must compute again. There is no tape: before a region is reversed, the part of it that its
// derivatives read is run once more.
#pragma once
#include "compiler/analysis/loop_counter.hpp"
#include "compiler/autodiff/activity.hpp"

namespace kc::autodiff {

struct Slice {
  NodeSet nodes;  ///< The values that are needed, and the constructs and writes that must run.
  std::map<const ir::Node*, const ir::Node*, InProgramOrder> first_reads;  ///< By the root of each object that is read.

  bool has(const ir::Node* node) const { return nodes.contains(node); }
};

/// A loop makes some trips that end in its `next`, and then one last pass that leaves it.
struct LoopSlices {
  std::optional<analysis::CountedLoop> counted;
  ir::Region last_pass;                ///< The body, up to its last way out.
  Slice count;                         ///< Finds the number of trips, unless the loop is counted.
  Slice trip, last;                    ///< For reversing each.
  Slice advance;                       ///< Goes from the state before one trip to that before the next.
  std::vector<const ir::Node*> state;  ///< The parameters in that state. Counters follow from the trip's number.
};

/// Whether control can go from inside the node to beyond it.
bool escapes(const ir::Node& node);

/// If the value is a parameter to which each trip of its loop adds the same amount, that amount.
const ir::Node* fixed_step(const ir::Node& value);

/// Throws a Refusal if something that is needed cannot be repeated.
class Slicer {
 public:
  explicit Slicer(const Activity& activity) : activity_(activity) {}

  /// What to run before reversing the code. With `loop`, the code is a trip of it.
  const Slice& to_reverse(Code code, const ir::Node* loop = nullptr);
  const LoopSlices& of_loop(const ir::Node& loop);

  /// What to run for all the writes to `replayed()`.
  Slice for_replayed_writes(Code code);

  /// The roots of the arrays and shared objects to which some slice writes.
  const NodeSet& replayed() const { return replayed_; }

 private:
  void add_reversal(const ir::Node& node, Slice& slice);
  void add_rule(const CustomRule& rule, Slice& slice);
  void add_read(const ir::Node& load, Slice& slice) const;
  void add_outer_part(const Slice& inner, const ir::Node& construct, Slice& slice) const;
  bool must_run(const ir::Node& node, const Slice& slice) const;
  void run(const ir::Node& node, Slice& slice);
  void run_all(Code code, Slice& slice, const ir::Node* loop);
  void run_trips(const ir::Node& loop, Slice& slice, bool are_complete);

  const Activity& activity_;
  std::map<std::tuple<const ir::Node*, std::size_t, const ir::Node*>, Slice> slices_;
  std::map<const ir::Node*, LoopSlices> loops_;
  NodeSet replayed_;
};

/// Whether a node of `loop`'s body can do nothing but leave it, as no complete trip does. False if `loop` is null.
inline bool only_leaves(const ir::Node& node, const ir::Node* loop) { return loop && leaving_arm(node); }

}  // namespace kc::autodiff
