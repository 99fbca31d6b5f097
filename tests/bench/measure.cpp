#include "tests/bench/measure.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

namespace kc::bench {
namespace {

/// Longer than any contender's workers spin before they sleep.
constexpr auto pause = std::chrono::milliseconds(50);

double milliseconds(const Contender& contender) {
  const auto start = std::chrono::steady_clock::now();
  contender.run();
  kc::sync();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double take_turn(const Contender& contender) {
  std::this_thread::sleep_for(pause);
  milliseconds(contender);  // Wakes the workers, and brings the arrays to the contender's device.
  std::vector<double> times(runs_per_round);
  for (double& time : times) time = milliseconds(contender);
  return quantile(times, 0.5);
}

}  // namespace

double check(const Workload& workload, const Contender& contender) {
  workload.reset();
  contender.run();
  return workload.error();
}

std::vector<std::vector<double>> measure(const Workload& workload) {
  const std::size_t count = workload.contenders.size();
  std::vector<std::vector<double>> times(count);
  for (std::size_t round = 0; round < round_count; ++round) {
    for (std::size_t turn = 0; turn < count; ++turn) {
      const std::size_t who = (round + turn) % count;
      times[who].push_back(take_turn(workload.contenders[who]));
    }
  }
  return times;
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[std::lround(share * static_cast<double>(values.size() - 1))];
}

}  // namespace kc::bench
