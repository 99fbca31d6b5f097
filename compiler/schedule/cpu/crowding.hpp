// Lanes that walk rows a large power of two apart all need the same few sets of the cache, and evict each other.
#pragma once
#include "compiler/schedule/cpu/lanes.hpp"

namespace kc::schedule {

/// What that would add to the cost of an index. `tiled` are strided accesses that will become parts of tiles.
double crowding_cost(const ir::Module& body, const VectorPlan& plan, const Lanes& lanes,
                     const std::unordered_set<const ir::Node*>& tiled);

/// A function of a launch's arguments that says whether it happens.
ir::Module crowding_test(const ir::Module& body, const VectorPlan& plan);

}  // namespace kc::schedule
