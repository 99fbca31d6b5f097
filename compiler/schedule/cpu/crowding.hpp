// Lanes that walk rows a large power of two apart all need the same few sets of the cache, and evict each other.
#pragma once
#include "compiler/schedule/cpu/lanes.hpp"

namespace kc::schedule {

/// What to do then: Step::WholeLines, Step::InnerLoops or nothing. The second adds `cost_of_leaving` to an index.
StepSet remedy_for_crowding(const ir::Module& body, const VectorPlan& plan, const Lanes& lanes, double cost_of_leaving);

/// Writes the test of a launch's arguments that says whether it happens.
ir::Node* is_crowded(const ir::Module& body, const VectorPlan& plan, ir::Builder& b);

}  // namespace kc::schedule
