// Kinds of value that a loop carries, and that a vector of trips can still compute at once.
#pragma once
#include <set>

#include "compiler/analysis/loop_counter.hpp"

namespace kc::analysis {

/// A parameter to which each trip adds the same values from outside the loop.
struct Induction {
  static std::optional<Induction> of(const ir::Node& parameter);

  std::vector<const ir::Node*> added = {}, subtracted = {};
};

/// A parameter whose next value does not follow from it, as in `previous = current`. Each lane takes its neighbour's.
struct Delay {
  static std::optional<Delay> of(const ir::Node& parameter, const CountedLoop& counted);

  const ir::Node* first_use;  ///< A node of the loop's own region.

  /// What must be computed ahead of that, in order: pure operations and delayed parameters. The last is this one.
  std::vector<const ir::Node*> needed = {};
};

/// Parameters that a trip either keeps or replaces together: the last match, or an extreme and its place. Each lane
/// keeps its own, and one lane wins at the end.
struct Choice {
  /// The choice that `parameter` takes part in, if the others of its loop that do are all among `carried`.
  static std::optional<Choice> of(const ir::Node& parameter, const ir::Values& carried);

  const ir::Node* condition;
  bool replaces_if;
  ir::Values parameters = {};
  std::set<const ir::Node*> nodes = {};  ///< The parameters, the condition and the updates.
  ir::Values inputs = {};                ///< What those read besides.

  const ir::Node* best = nullptr;  ///< The parameter that the condition compares with its replacement, if any.
  ir::Op extreme = ir::Op::SMax;   ///< Which way.
  bool keeps_first = false;        ///< Of trips that tie.
};

}  // namespace kc::analysis
