#include "tests/bench/measure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace kc::bench {
namespace {

/// Longer than any contender's workers spin before they sleep.
constexpr auto pause = std::chrono::milliseconds(50);

/// A contender that is slower than this runs once in each round.
constexpr double slow_milliseconds = 30;

/// On a GPU, so many are queued before one wait, which would otherwise take a good part of the time.
constexpr int queued_calls = 20;

double take_turn(const Contender& contender, int calls) {
  if (!is_gpu()) std::this_thread::sleep_for(pause);
  const double first = milliseconds(contender, calls);  // Wakes the workers, and brings the arrays to their device.
  if (first * calls > 10 * slow_milliseconds) return first;
  std::vector<double> times(first * calls > slow_milliseconds ? 1 : 5);
  for (double& time : times) time = milliseconds(contender, calls);
  return quantile(times, 0.5);
}

std::string summary(const std::vector<double>& values, int digits) {
  if (values.empty()) return "";
  const std::string spread =
      fmt::format("[{0:.{2}g}, {1:.{2}g}]", quantile(values, 0.25), quantile(values, 0.75), digits);
  return fmt::format("{:10.{}g} {:<22}", quantile(values, 0.5), digits, spread);
}

}  // namespace

double milliseconds(const Contender& contender, int calls) {
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) contender.run();
  contender.wait();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / calls;
}

double check(const Workload& workload, const Contender& contender) {
  workload.reset();
  contender.send();
  contender.run();
  contender.wait();
  if (contender.is_yardstick) return 0;
  contender.fetch();
  return workload.error();
}

std::vector<std::vector<double>> measure(const Workload& workload, int rounds) {
  const std::size_t count = workload.contenders.size();
  const int calls = workload.calls ? workload.calls : is_gpu() ? queued_calls : 1;
  std::vector<std::vector<double>> times(count);
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < count; ++turn) {
      const std::size_t who = (round + turn) % count;
      times[who].push_back(take_turn(workload.contenders[who], calls));
    }
  }
  return times;
}

void print_row(std::string_view workload, std::string_view contender, const std::vector<double>& times,
               const std::vector<double>& ratios) {
  fmt::print("{:<18}{:<14}{}{}\n", workload, contender, summary(times, 4), summary(ratios, 3));
  std::fflush(stdout);
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[std::lround(share * static_cast<double>(values.size() - 1))];
}

}  // namespace kc::bench
