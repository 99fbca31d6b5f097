// What the cost model cannot know before a launch: how long the loops are, and how far apart the rows.
#pragma once
#include "compiler/schedule/cpu/vector_plan.hpp"

namespace kc::schedule {

inline constexpr std::array launch_tested_steps{Step::InnerLoops, Step::WholeLines, Step::Vector};

/// A function of a launch's arguments that says, for each of those steps, whether it is faster than the plan. Nothing
/// if none can be.
std::optional<ir::Module> launch_tests(const ir::Module& body, const VectorPlan& plan);

}  // namespace kc::schedule
