// Loops that only read consecutive elements until a test stops them, as in strlen, memcmp or std::find.
#pragma once
#include "compiler/ir/function.hpp"

namespace kc::analysis {

/// What a trip does if it goes on to the next. A vector of trips can be skipped if each of them would.
struct SearchLoop {
  /// Nothing if such a trip has an effect, or carries more than counters. Needs ids in program order.
  static std::optional<SearchLoop> of(const ir::Node& loop);

  /// What each trip adds to one of `scalars`, a counter, or a value from outside.
  std::int64_t step_of(const ir::Node* value) const { return ir::find_or(steps, value); }

  struct Operation {
    const ir::Node* node;
    std::optional<bool> outcome = {};  ///< If the node is a condition, what it is on a trip that goes on.
  };

  /// The operations and the tests that follow from the counters alone. If those tests pass for a run of trips, the run
  /// may make all its loads, whatever they give.
  std::vector<Operation> scalars;

  /// The loads of consecutive elements, and the operations and the tests that follow from them.
  std::vector<Operation> vectors;

  std::map<const ir::Node*, std::int64_t> steps;
  int widest = 1;  ///< The bytes of an element.
};

}  // namespace kc::analysis
