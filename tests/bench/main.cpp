// bench [--check] [NAME...]: kernelc beside its peers, on the default device. --check only checks the outputs.
#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "tests/bench/measure.hpp"
#include "tests/bench/openmp.hpp"

namespace kc::bench {
namespace {

struct Entry {
  std::string_view name;
  Workload (*make)();
};

constexpr std::array table{
    Entry{"saxpy", saxpy},
    Entry{"add_column", add_column},
    Entry{"dense", dense},
    Entry{"mandelbrot", mandelbrot},
};

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);)
    if (const auto colon = line.find(": "); line.starts_with("model name") && colon != std::string::npos)
      return line.substr(colon + 2);
  return "unknown";
}

void print_heading() {
  const Device device;
  fmt::print("CPU      {}\n", cpu_name());
  fmt::print("kernelc  device {} ({}), fast_math, bounds checks on\n", device.name(), device.description());
  fmt::print("OpenMP   {}, {} threads\n\n", openmp::description(), openmp::thread_count());
  fmt::print("Medians of {} interleaved rounds. Brackets hold the middle half of the rounds.\n", round_count);
  fmt::print("The ratio is the peer's time over kernelc's in the same round: above 1, kernelc is faster.\n\n");
  fmt::print("{:<12}{:<9}{:>8}{:>27}\n", "workload", "", "ms", "ratio");
}

std::string summary(const std::vector<double>& values, int digits) {
  const std::string spread =
      fmt::format("[{0:.{2}f}, {1:.{2}f}]", quantile(values, 0.25), quantile(values, 0.75), digits);
  return fmt::format("{:8.{}f} {:<18}", quantile(values, 0.5), digits, spread);
}

void print_times(std::string_view name, const Workload& workload) {
  const auto times = measure(workload);
  for (std::size_t who = 0; who < times.size(); ++who) {
    std::vector<double> ratios(round_count);
    std::ranges::transform(times[who], times[0], ratios.begin(), std::divides());
    fmt::print("{:<12}{:<9}{}{}\n", who ? "" : name, workload.contenders[who].name, summary(times[who], 3),
               who ? summary(ratios, 2) : "");
  }
  std::fflush(stdout);
}

bool outputs_are_right(std::string_view name, const Workload& workload, bool verbose) {
  bool all_right = true;
  for (const Contender& contender : workload.contenders) {
    const double error = check(workload, contender);
    const bool right = error <= workload.tolerance;
    if (verbose || !right)
      fmt::print("{:<12}{:<9}{}: the error is {:.2g}, and the tolerance {}\n", name, contender.name,
                 right ? "right" : "WRONG", error, workload.tolerance);
    all_right = all_right && right;
  }
  return all_right;
}

int run(std::vector<std::string_view> names) {
  const bool check_only = std::erase(names, "--check") > 0;
  for (const std::string_view name : names) {
    if (std::ranges::count(table, name, &Entry::name)) continue;
    fmt::print(stderr, "bench: there is no workload '{}'\nusage: bench [--check]", name);
    for (const Entry& entry : table) fmt::print(stderr, " [{}]", entry.name);
    fmt::print(stderr, "\n");
    return 2;
  }
  if (!check_only) print_heading();
  int status = 0;
  for (const auto& [name, make] : table) {
    if (!names.empty() && !std::ranges::count(names, name)) continue;
    const Workload workload = make();
    if (!outputs_are_right(name, workload, check_only)) {
      status = 1;
    } else if (!check_only) {
      print_times(name, workload);
    }
  }
  return status;
}

}  // namespace
}  // namespace kc::bench

int main(int argc, char** argv) {
  try {
    return kc::bench::run({argv + 1, argv + argc});
  } catch (const kc::Error& error) {
    fmt::print(stderr, "bench: {}\n", error.what());
    return 1;
  }
}
