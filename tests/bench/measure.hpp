// How contenders are checked and timed.
#pragma once
#include <vector>

#include "tests/bench/workload.hpp"

namespace kc::bench {

inline constexpr int round_count = 11, runs_per_round = 5;

/// Runs the contender once on fresh inputs, and returns its error.
double check(const Workload& workload, const Contender& contender);

/// For each contender, its median milliseconds in each round. Contenders take turns, so that all meet the same noise.
std::vector<std::vector<double>> measure(const Workload& workload);

/// The value that `share` of the others lie below: 0.5 gives the median.
double quantile(std::vector<double> values, double share);

}  // namespace kc::bench
