// Guesses at how long code takes. The unit is one simple instruction.
#pragma once
#include "compiler/schedule/cpu/accesses.hpp"

namespace kc::schedule {

/// For one launch index, when `lanes` run at once. `uniformity` is that of the vector form even if `lanes` is 1, since
/// a branch on which lanes would disagree is one that the CPU predicts badly.
double estimate_cost(const ir::Module& module, const analysis::Uniformity& uniformity, const Accesses& accesses,
                     int lanes);

/// The loads that differ between lanes, or all if there is one lane, weighted by how often they run. A strided load
/// that no Tile covers counts for each lane.
double count_loads(const ir::Module& module, const Accesses& accesses, int lanes);

}  // namespace kc::schedule
