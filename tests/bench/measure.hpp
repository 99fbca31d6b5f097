// How contenders are checked and timed.
#pragma once
#include <span>
#include <vector>

#include "tests/bench/workload.hpp"

namespace kc::bench {

/// Runs the contender once on fresh inputs, and returns its error.
double check(const Workload& workload, const Contender& contender);

/// For one call, in a run of `calls`.
double milliseconds(const Contender& contender, int calls);

/// For each contender, its median milliseconds in each round. Contenders take turns, so that all meet the same noise.
std::vector<std::vector<double>> measure(const Workload& workload, int rounds);

/// The value that `share` of the others lie below: 0.5 gives the median.
double quantile(std::vector<double> values, double share);

/// A line of the table: the median and the middle half of the times, and of the ratios if there are any.
void print_row(std::string_view workload, std::string_view contender, const std::vector<double>& times,
               const std::vector<double>& ratios);

/// In counts.cpp. The second returns whether all the outputs were right.
void print_counts_heading();
bool report_counts(std::string_view name, const Workload& workload);

/// In schedules.cpp.
void report_schedules(std::span<const std::string_view> workloads);

/// In start_up.cpp.
void report_start_up();

/// In compile_time.cpp. It turns the cache off for the rest of the process.
void report_compile_time();

}  // namespace kc::bench
