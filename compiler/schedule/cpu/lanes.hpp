// What the lanes of a plan mean for each operation of a body.
#pragma once
#include "compiler/analysis/lane_loops.hpp"
#include "compiler/schedule/cpu/accesses.hpp"
#include "compiler/schedule/cpu/vector_plan.hpp"

namespace kc::schedule {

/// The planner, the remarks and the code generator each derive this, since a plan cannot point into a body.
struct Lanes {
  /// The body needs ids in program order.
  Lanes(const ir::Module& body, const VectorPlan& plan);
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;

  double saving = 0;                                        ///< What `loops` take off the cost of scalar code.
  analysis::LaneLoops loops;                                ///< With VectorPlan::along_loops.
  std::vector<const ir::Node*> divisions;                   ///< With VectorPlan::cuts_rows.
  std::map<const ir::Node*, const ir::Node*> running_sums;  ///< Those of `loops`, by the results that get them.
  analysis::Uniformity uniformity;
  Accesses accesses;
};

/// With lanes along the launch: the loops in which each lane walks along a row of its own, and for each how many trips
/// it takes to fill a Tile. `accesses` gets the same for each access that walks.
std::map<const ir::Node*, int> find_row_walks(const ir::Module& body, const Lanes& lanes, int width,
                                              std::map<const ir::Node*, int>* accesses = nullptr);

}  // namespace kc::schedule
