// Loops whose trips can run side by side, one in each lane.
#pragma once
#include "compiler/analysis/carried_values.hpp"
#include "compiler/analysis/overlaps.hpp"

namespace kc::analysis {

/// Each parameter is a counter with a constant step, or is listed in one of the members.
struct LaneLoop {
  /// Nothing if the loop's form or its parameters do not allow it. Needs ids in program order.
  static std::optional<LaneLoop> of(const ir::Node& loop, bool fast_math);

  CountedLoop counted;

  /// Each lane keeps a total of its own, and this operation combines them after the loop.
  std::map<const ir::Node*, ir::Op> reductions = {};

  /// A reduction that follows from the bits of a condition's mask, and so needs no total for each lane.
  struct MaskTotal {
    const ir::Node* condition;
    const ir::Node* place;  ///< The counter that says which bit a trip sets. If null, the trips are counted.
  };
  std::map<const ir::Node*, MaskTotal> mask_totals = {};

  /// For a sum that the loops around this one only pass on from run to run: the result in which the outermost of them
  /// gives it. The lanes are then added up only there. See find_running_sums.
  std::map<const ir::Node*, const ir::Node*> running_sums = {};

  std::map<const ir::Node*, Induction> inductions = {};  ///< A float needs fast_math.
  std::map<const ir::Node*, Delay> delays = {};
  std::vector<Choice> choices = {};

  /// These are updated lane by lane, in the order of the trips, after the rest of the body has run for a whole vector.
  ir::Values serial_parameters = {};
  ir::Values serial_nodes = {};  ///< All that depends on them, in program order.
  bool seldom_changes = false;   ///< They are extremes and their places, so a vector is first tested for any change.

  bool only_reduces() const {
    return inductions.empty() && delays.empty() && choices.empty() && serial_parameters.empty();
  }

  /// With any tests, vectors run only while those pass. The loop as it is written then makes the other trips.
  Overlaps overlaps = {};
  bool is_tested() const { return !overlaps.tests.empty(); }
  bool has_short_vectors = false;  ///< Before it does, vectors of four lanes take what they can.

  int lanes = 1;    ///< Of one vector. A loop with few trips may take half of the CPU's.
  int vectors = 1;  ///< How many run at once while enough trips are left.
  int most_lanes() const { return lanes * vectors; }
};

using LaneLoops = std::map<const ir::Node*, LaneLoop>;

/// Fills in LaneLoop::running_sums for the loops of a region.
void find_running_sums(const ir::Region& region, LaneLoops& loops);

/// The lanes are consecutive trips of these loops, of which none holds another. All else is uniform.
Uniformity::Seeds trip_seeds(const ir::Module& module, const LaneLoops& loops);

/// Whether no trip uses memory that another writes. `uniformity` is from trip_seeds. If the lanes write in order, an
/// access that is the only one to its object may go anywhere.
bool has_independent_trips(const ir::Node& loop, const Uniformity& uniformity, bool disjoint, bool writes_in_order);

/// A vector makes each check for all its trips before the next, so the first to fail need not be the loop's first
/// fault. Returns whether that is so, and the trips before the failed one can find out by running again: what they have
/// stored must not steer them.
bool must_repeat_after_fault(const ir::Node& loop, const Aliasing& aliasing);

}  // namespace kc::analysis
