// Each workload under each forced schedule, beside the one that the cost model chooses.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <filesystem>

#include "tests/bench/measure.hpp"

namespace kc::bench {
namespace {

constexpr int rounds = 7;

/// A process reads KERNELC_SCHEDULE once, so each schedule gets a child, which times one turn for each byte of its
/// input.
class Child {
 public:
  Child(std::string schedule, std::string_view workload) : schedule_(std::move(schedule)) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot make a pipe");
    own_end_ = ends[0];  // It stays open, so that a write after the child has failed raises no signal.
    turns_ = ends[1];
    setenv("KERNELC_SCHEDULE", schedule_.c_str(), 1);
    setenv("BENCH", std::filesystem::read_symlink("/proc/self/exe").c_str(), 1);
    times_ = popen(fmt::format("\"$BENCH\" --alone {} </proc/{}/fd/{}", workload, getpid(), own_end_).c_str(), "re");
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  ~Child() {
    close(turns_);
    if (times_) pclose(times_);
    close(own_end_);
  }

  double milliseconds() const {
    double time = 0;
    if (!times_ || write(turns_, "\n", 1) != 1 || std::fscanf(times_, "%lf", &time) != 1)
      throw Error("a workload failed under the schedule '" + schedule_ + "'");
    return time;
  }

 private:
  std::string schedule_;
  int own_end_, turns_;
  FILE* times_;
};

/// Prints the workload's row, and returns the chosen schedule's time over the best one's.
double compare(std::string_view workload, const std::vector<std::string>& schedules) {
  std::deque<Child> children;
  children.emplace_back("", workload);
  for (const std::string& schedule : schedules) children.emplace_back(schedule, workload);
  for (const Child& child : children) child.milliseconds();  // All have started.

  std::vector<std::vector<double>> times(children.size());
  for (std::size_t turn = 0; turn < rounds * children.size(); ++turn) {
    const std::size_t who = (turn + turn / children.size()) % children.size();
    times[who].push_back(children[who].milliseconds());
  }
  fmt::print("{:<18}{:>10.4g}", workload, quantile(times[0], 0.5));
  double best = 1;
  for (std::size_t who = 1; who < children.size(); ++who) {
    std::ranges::transform(times[who], times[0], times[who].begin(), std::divides());
    fmt::print("{:>7.2f}", quantile(times[who], 0.5));
    best = std::min(best, quantile(times[who], 0.5));
  }
  fmt::print("\n");
  std::fflush(stdout);
  return 1 / best;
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
               : std::vector<std::string>{"checked", "plain",  "scalar", "vector",    "inner-loops",
                                          "coarsen", "unroll", "stream", "privatise", "whole-lines"};
  fmt::print(
      "Each forced schedule's time over the chosen one's: below 1, the choice is wrong. A kernel that cannot take a\n"
      "step runs without it.\n\n");
  for (std::size_t i = 0; i < schedules.size(); ++i) fmt::print("{:>2}: {}\n", i + 1, schedules[i]);
  fmt::print("\n{:<18}{:>10}", "workload", "chosen, ms");
  for (std::size_t column = 1; column <= schedules.size(); ++column) fmt::print("{:>7}", column);
  fmt::print("\n");
  double logarithms = 0;
  for (const std::string_view workload : workloads) logarithms += std::log(compare(workload, schedules));
  fmt::print("\nThe chosen schedule takes {:.2f} times as long as the best, in geometric mean.\n",
             std::exp(logarithms / static_cast<double>(workloads.size())));
}

}  // namespace kc::bench
