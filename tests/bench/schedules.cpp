// Each workload under each forced schedule, beside the one that the cost model chooses.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "tests/bench/measure.hpp"

namespace kc::bench {
namespace {

using Times = std::map<std::string, double>;

/// A process reads KERNELC_SCHEDULE once, so each schedule gets a child.
Times time_under(const std::string& schedule, std::span<const std::string_view> workloads) {
  setenv("KERNELC_SCHEDULE", schedule.c_str(), 1);
  setenv("BENCH", std::filesystem::read_symlink("/proc/self/exe").c_str(), 1);
  std::string command = "\"$BENCH\" --alone";
  for (const std::string_view name : workloads) command += fmt::format(" {}", name);
  FILE* child = popen(command.c_str(), "r");
  Times times;
  std::array<char, 64> name{};
  for (double time = 0; child && std::fscanf(child, "%63s %lf", name.data(), &time) == 2;) times[name.data()] = time;
  if (!child || pclose(child) != 0) throw Error("a workload failed under the schedule '" + schedule + "'");
  return times;
}

}  // namespace

void report_schedules(std::span<const std::string_view> workloads) {
  const std::vector<std::string> schedules =
      is_gpu() ? std::vector<std::string>{"checked",
                                          "plain",
                                          "narrow",
                                          "narrow+vector-accesses",
                                          "narrow+warp-per-index",
                                          "narrow+warp-per-index+vector-loads",
                                          "narrow+quarter-warp",
                                          "narrow+quarter-warp+vector-loads",
                                          "narrow+stage",
                                          "narrow+privatise",
                                          "narrow+privatise+vector-accesses",
                                          "narrow+coarsen",
                                          "narrow+unroll+vector-accesses"}
               : std::vector<std::string>{"checked", "plain",  "scalar", "vector",   "inner-loops",
                                          "coarsen", "unroll", "stream", "privatise"};
  fmt::print(
      "Each forced schedule's time over the chosen one's: below 1, the choice is wrong. A kernel that cannot take a\n"
      "step runs without it.\n\n");
  const Times chosen = time_under("", workloads);
  std::vector<Times> forced;
  for (const std::string& schedule : schedules) {
    fmt::print("{:>2}: {}\n", forced.size() + 1, schedule);
    forced.push_back(time_under(schedule, workloads));
  }
  fmt::print("\n{:<18}{:>10}", "workload", "chosen, ms");
  for (std::size_t column = 1; column <= forced.size(); ++column) fmt::print("{:>7}", column);
  for (const auto& [name, time] : chosen) {
    fmt::print("\n{:<18}{:>10.4g}", name, time);
    for (const Times& times : forced) fmt::print("{:>7.2f}", times.at(name) / time);
  }
  fmt::print("\n");
}

}  // namespace kc::bench
