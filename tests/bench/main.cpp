// bench [--check] [NAME...]: kernelc beside its peers, on the default device. --check only checks the outputs.
// A name also picks the workloads that begin with it and an underscore, as `blas` does.
#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "tests/bench/measure.hpp"
#include "tests/bench/openblas.hpp"
#include "tests/bench/openmp.hpp"

namespace kc::bench {
namespace {

struct Entry {
  std::string_view name;
  Workload (*make)();
};

template <Workload (*Make)(int), int Size>
Workload blas_at() {
  return Make(Size);
}

constexpr std::array table{
    Entry{"saxpy", saxpy},
    Entry{"add_column", add_column},
    Entry{"dense", dense},
    Entry{"mandelbrot", mandelbrot},
    Entry{"blas_sdot", blas_at<blas_dot<float>, 1 << 24>},
    Entry{"blas_ddot", blas_at<blas_dot<double>, 1 << 24>},
    Entry{"blas_saxpy", blas_at<blas_axpy<float>, 1 << 24>},
    Entry{"blas_daxpy", blas_at<blas_axpy<double>, 1 << 24>},
    Entry{"blas_sscal", blas_at<blas_scal, 1 << 24>},
    Entry{"blas_snrm2", blas_at<blas_nrm2, 1 << 24>},
    Entry{"blas_sasum", blas_at<blas_asum, 1 << 24>},
    Entry{"blas_isamax", blas_at<blas_iamax, 1 << 24>},
    Entry{"blas_scopy", blas_at<blas_copy, 1 << 24>},
    Entry{"blas_sswap", blas_at<blas_swap, 1 << 24>},
    Entry{"blas_srot", blas_at<blas_rot, 1 << 24>},
    Entry{"blas_sdot_8k", blas_at<blas_dot<float>, 1 << 13>},
    Entry{"blas_ddot_8k", blas_at<blas_dot<double>, 1 << 13>},
    Entry{"blas_saxpy_8k", blas_at<blas_axpy<float>, 1 << 13>},
    Entry{"blas_daxpy_8k", blas_at<blas_axpy<double>, 1 << 13>},
    Entry{"blas_sscal_8k", blas_at<blas_scal, 1 << 13>},
    Entry{"blas_snrm2_8k", blas_at<blas_nrm2, 1 << 13>},
    Entry{"blas_sasum_8k", blas_at<blas_asum, 1 << 13>},
    Entry{"blas_isamax_8k", blas_at<blas_iamax, 1 << 13>},
    Entry{"blas_scopy_8k", blas_at<blas_copy, 1 << 13>},
    Entry{"blas_sswap_8k", blas_at<blas_swap, 1 << 13>},
    Entry{"blas_srot_8k", blas_at<blas_rot, 1 << 13>},
    Entry{"gemm", gemm},
    Entry{"hypercomplex", hypercomplex_multiply},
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
  fmt::print("OpenMP   {}, {} threads\n", openmp::description(), openmp::thread_count());
  fmt::print("OpenBLAS {}\n\n", openblas::description());
  fmt::print("Medians of {} interleaved rounds. Brackets hold the middle half of the rounds.\n", round_count);
  fmt::print("The ratio is the peer's time over kernelc's in the same round: above 1, kernelc is faster.\n\n");
  fmt::print("{:<16}{:<9}{:>8}{:>27}\n", "workload", "", "ms", "ratio");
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
    fmt::print("{:<16}{:<9}{}{}\n", who ? "" : name, workload.contenders[who].name, summary(times[who], 3),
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
      fmt::print("{:<16}{:<9}{}: the error is {:.2g}, and the tolerance {}\n", name, contender.name,
                 right ? "right" : "WRONG", error, workload.tolerance);
    all_right = all_right && right;
  }
  return all_right;
}

bool picks(std::string_view name, std::string_view workload) {
  return workload == name || (workload.starts_with(name) && workload[name.size()] == '_');
}

int run(std::vector<std::string_view> names) {
  const bool check_only = std::erase(names, "--check") > 0;
  for (const std::string_view name : names) {
    if (std::ranges::any_of(table, [&](const Entry& entry) { return picks(name, entry.name); })) continue;
    fmt::print(stderr, "bench: there is no workload '{}'\nusage: bench [--check]", name);
    for (const Entry& entry : table) fmt::print(stderr, " [{}]", entry.name);
    fmt::print(stderr, "\n");
    return 2;
  }
  if (!check_only) print_heading();
  int status = 0;
  for (const auto& [name, make] : table) {
    if (!names.empty() && std::ranges::none_of(names, [&](auto given) { return picks(given, name); })) continue;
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
