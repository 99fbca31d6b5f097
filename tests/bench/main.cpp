// bench [MODE] [NAME...]: kernelc beside its peers, on the default device. A name also picks the workloads that begin
// with it and an underscore, as `blas` does. The modes:
//   --quick        keeps to the standard sizes
//   --interpreter  the interpreter beside g++ -O0
//   --check        only checks the outputs
//   --count        what a GPU would pay, on the stand-in driver
//   --schedules    kernelc under each schedule
//   --alone        for --schedules: kernelc's milliseconds in one turn, for each byte of the input
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tests/bench/measure.hpp"
#include "tests/bench/openblas.hpp"
#include "tests/bench/peers.hpp"

namespace kc::bench {
namespace {

struct Entry {
  std::string_view name;
  std::function<Workload(Size)> make;
  bool has_sizes = true;
  bool needs_gpu = false;  ///< It has peers only there. Elsewhere its output can still be checked.
  bool is_in_mean = has_sizes;
  bool is_counted = false;  ///< By --count, although it is not in the mean.
};

template <auto Make, int... Extent>
Entry fixed(std::string_view name) {
  return {name, [](Size) { return Make(Extent...); }, false};
}

template <auto Make>
Entry for_gpu(std::string_view name) {
  return {name, [](Size) { return Make(); }, false, true};
}

Entry everyday_kernel(std::string_view name) {
  return {.name = name, .make = [=](Size) { return everyday(name); }, .has_sizes = false, .is_in_mean = true};
}

Entry counted(Entry entry) {
  entry.is_counted = true;
  return entry;
}

constexpr int long_vector = 1 << 24, cached_vector = 1 << 16, short_vector = 1 << 13;

const std::array table{
    Entry{"saxpy", saxpy},
    Entry{"add_column", add_column},
    Entry{"dense", dense},
    Entry{"dot", dot},
    Entry{"matmul", matmul},
    Entry{"pack_lhs", pack_lhs},
    Entry{"sedenion", sedenion},
    Entry{"blur", blur},
    Entry{"mandelbrot", mandelbrot},
    Entry{"black_scholes", black_scholes},
    Entry{"nbody", nbody},
    Entry{"histogram", histogram},
    everyday_kernel("stencil_3d"),
    everyday_kernel("life_on_a_torus"),
    everyday_kernel("sparse_rows"),
    everyday_kernel("transpose"),
    everyday_kernel("particle_structs"),
    everyday_kernel("softmax_rows"),
    everyday_kernel("column_means"),
    everyday_kernel("rgb_to_grey"),
    everyday_kernel("median_3x3"),
    everyday_kernel("conv_channels"),
    everyday_kernel("linear_layer"),
    everyday_kernel("int8_matvec"),
    everyday_kernel("binary_search"),
    everyday_kernel("flat_index"),
    everyday_kernel("tridiagonal_rows"),
    everyday_kernel("deposit"),
    everyday_kernel("haversine"),
    everyday_kernel("small_steps"),
    everyday_kernel("small_matrices"),
    everyday_kernel("edit_distance"),
    fixed<copy>("copy"),
    fixed<array_fill, long_vector>("array_fill"),
    fixed<array_assign, long_vector>("array_assign"),
    fixed<array_copy, long_vector>("array_copy"),
    fixed<array_fill, cached_vector>("array_fill_64k"),
    fixed<array_assign, cached_vector>("array_assign_64k"),
    fixed<array_copy, cached_vector>("array_copy_64k"),
    for_gpu<round_trip>("round_trip"),
    fixed<launch, true>("launch"),
    fixed<launch, false>("launch_queued"),
    fixed<blas_dot<float>, long_vector>("blas_sdot"),
    fixed<blas_dot<double>, long_vector>("blas_ddot"),
    fixed<blas_axpy<float>, long_vector>("blas_saxpy"),
    fixed<blas_axpy<double>, long_vector>("blas_daxpy"),
    fixed<blas_scal, long_vector>("blas_sscal"),
    fixed<blas_nrm2, long_vector>("blas_snrm2"),
    fixed<blas_asum, long_vector>("blas_sasum"),
    fixed<blas_iamax, long_vector>("blas_isamax"),
    fixed<blas_copy, long_vector>("blas_scopy"),
    fixed<blas_swap, long_vector>("blas_sswap"),
    fixed<blas_rot, long_vector>("blas_srot"),
    fixed<blas_dot<float>, short_vector>("blas_sdot_8k"),
    fixed<blas_dot<double>, short_vector>("blas_ddot_8k"),
    fixed<blas_axpy<float>, short_vector>("blas_saxpy_8k"),
    fixed<blas_axpy<double>, short_vector>("blas_daxpy_8k"),
    fixed<blas_scal, short_vector>("blas_sscal_8k"),
    fixed<blas_nrm2, short_vector>("blas_snrm2_8k"),
    fixed<blas_asum, short_vector>("blas_sasum_8k"),
    fixed<blas_iamax, short_vector>("blas_isamax_8k"),
    fixed<blas_copy, short_vector>("blas_scopy_8k"),
    fixed<blas_swap, short_vector>("blas_sswap_8k"),
    fixed<blas_rot, short_vector>("blas_srot_8k"),
    counted(fixed<axis_sum, 1'000'000, 4, 0>("axis0_tall")),
    counted(fixed<axis_sum, 4, 1'000'000, 0>("axis0_wide")),
    counted(fixed<axis_sum, 2048, 2048, 0>("axis0_square")),
    counted(fixed<axis_sum, 1'000'000, 4, 1>("axis1_tall")),
    counted(fixed<axis_sum, 4, 1'000'000, 1>("axis1_wide")),
    counted(fixed<axis_sum, 2048, 2048, 1>("axis1_square")),
    counted(fixed<gemm, 1024, 1024, 1024>("gemm")),
    fixed<gemm, 64, 64, 64>("gemm_64"),
    fixed<gemm, 2048, 2048, 1>("gemm_column"),
    fixed<gemm, 1, 2048, 2048>("gemm_row"),
    fixed<gemm, 2, 2048, 2048>("gemm_2_rows"),
    fixed<gemm, 8, 2048, 2048>("gemm_8_rows"),
    fixed<gemm, 1, 512, 512>("gemm_row_512"),
    fixed<gemm, 8, 512, 512>("gemm_8_rows_512"),
    for_gpu<half_gemm>("half_gemm"),
    counted(for_gpu<prefix_sums>("scan")),
    counted(for_gpu<sort_keys>("sort")),
    fixed<sort_floats>("library_sort"),
    fixed<sort_by_comparator>("library_sort_by"),
    fixed<scan_floats>("library_scan"),
    fixed<select_floats>("library_copy_if"),
    fixed<assign_rows>("library_assign"),
    fixed<chain_of_maps, 64 << 10>("maps_64k"),
    fixed<chain_of_maps, 1 << 20>("maps_1m"),
    fixed<chain_of_maps, 8 << 20>("maps_8m"),
    fixed<chain_of_maps, 64 << 20>("maps_64m"),
    fixed<hypercomplex_multiply>("hypercomplex"),
    fixed<lse_gradient>("grad_lse"),
    fixed<ode_gradient>("grad_ode"),
    fixed<lstm_gradient>("grad_lstm"),
    fixed<gmm_gradient>("grad_gmm"),
    fixed<ba_jacobian>("grad_ba"),
};

constexpr std::string_view start_up = "first_call", python_call = "python_call";
constexpr int rounds = 11, few_rounds = 5;

template <class Predicate>
Workload keeping(Workload workload, Predicate wanted) {
  std::erase_if(workload.contenders, [&](const Contender& contender) { return !wanted(contender.name); });
  return workload;
}

bool is_slow(const std::string& name) { return name == interpreted || name == unoptimised; }

/// Code that a user would write, as opposed to ours and to libraries tuned by hand.
bool is_ordinary_peer(const std::string& name) {
  return name != ours && name != strict && name != unchecked && name != "OpenBLAS" && name != cublas &&
         name != device_copy;
}

Workload with_copy(Workload workload) {
  std::ranges::copy(copy_moving(workload.bytes), std::back_inserter(workload.contenders));
  return workload;
}

double geometric_mean(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return std::exp(sum / static_cast<double>(values.size()));
}

class Session {
 public:
  bool all_right = true;

  bool check_outputs(std::string_view name, const Workload& workload, bool verbose) {
    const auto is_right = [&](const Contender& contender) {
      const double error = check(workload, contender);
      const bool right = error <= workload.tolerance;
      if (verbose || !right)
        fmt::print("{:<18}{:<14}{}: the error is {:.2g}, and the tolerance {}\n", name, contender.name,
                   right ? "right" : "WRONG", error, workload.tolerance);
      return right;
    };
    const bool right = std::ranges::count_if(workload.contenders, is_right) == std::ssize(workload.contenders);
    all_right = all_right && right;
    return right;
  }

  void report(const Entry& entry, bool quick) {
    const Workload standard = entry.make({});
    const auto ratios = compare(entry.name, with_copy(keeping(standard, std::not_fn(is_slow))), rounds);
    if (ratios.contains(function_alone)) note_derivative(ratios);
    if (!entry.is_in_mean || ratios.empty()) return;
    check_costs_.push_back(1 / ratios.at(unchecked));
    std::string best;
    for (const auto& [name, ratio] : ratios)
      if (is_ordinary_peer(name) && (best.empty() || ratio < ratios.at(best))) best = name;
    if (!best.empty()) {
      best_ratios_.push_back(ratios.at(best));
      worst_ = std::min(worst_, {ratios.at(best), entry.name});
    }
    if (quick || !entry.has_sizes) return;

    if (!is_gpu()) report_interpreted("  interpreted", standard);
    using enum Size::Kind;
    for (const auto& [label, kind] :
         {std::pair("  in cache", InCache), {"  odd size", Odd}, {"  ten times", TenTimes}}) {
      // Numba's time in the cache would be that of our socket.
      const std::string peer = kind == InCache && best == "Numba" ? "Clang" : best;
      Workload workload = keeping(entry.make({kind}), [&](const auto& name) { return name == ours || name == peer; });
      if (kind == InCache) workload.calls = 20;
      compare(label, with_copy(workload), few_rounds);
    }
  }

  void report_interpreted(std::string_view name, const Workload& workload) {
    compare(name, keeping(workload, is_slow), 3);
  }

  void summarise() const {
    if (derivative_costs_.size() > 1)
      fmt::print("\nA derivative costs {:.2f} times its function, in geometric mean.\n",
                 geometric_mean(derivative_costs_));
    if (derivative_gains_.size() > 1)
      fmt::print("The better of its peers takes {:.2f} times as long.\n", geometric_mean(derivative_gains_));
    if (best_ratios_.size() < 2) return;
    fmt::print("\nOver the best ordinary peer of each of {} workloads, the geometric mean is {:.2f}.\n",
               best_ratios_.size(), geometric_mean(best_ratios_));
    fmt::print("The lowest ratio is {:.2f}, for {}.\n", worst_.first, worst_.second);
    fmt::print("Bounds checks cost {:.1f}% on average, and {:.1f}% at worst.\n",
               100 * (geometric_mean(check_costs_) - 1), 100 * (std::ranges::max(check_costs_) - 1));
  }

 private:
  void note_derivative(std::map<std::string, double> ratios) {
    derivative_costs_.push_back(1 / ratios.extract(function_alone).mapped());
    ratios.erase(ours);
    if (!ratios.empty())
      derivative_gains_.push_back(
          std::ranges::min_element(ratios, {}, [](const auto& peer) { return peer.second; })->second);
  }

  /// Each contender's median ratio to the first. Nothing if an output is wrong.
  std::map<std::string, double> compare(std::string_view name, const Workload& workload, int count) {
    std::map<std::string, double> medians;
    if (!check_outputs(name, workload, false)) return medians;
    const auto times = measure(workload, count);
    for (std::size_t who = 0; who < times.size(); ++who) {
      std::vector<double> ratios(count);
      std::ranges::transform(times[who], times[0], ratios.begin(), std::divides());
      medians[workload.contenders[who].name] = quantile(ratios, 0.5);
      print_row(who ? "" : name, workload.contenders[who].name, times[who], who ? ratios : std::vector<double>{});
    }
    return medians;
  }

  std::vector<double> best_ratios_, check_costs_, derivative_costs_, derivative_gains_;
  std::pair<double, std::string_view> worst_{HUGE_VAL, ""};
};

void print_heading() {
  const Device device;
  fmt::print("{:<9}device {} ({}), fast_math, bounds checks on\n", ours, device.name(), device.description());
  for (const auto& peer : all_peers()) fmt::print("{:<9}{}\n", peer->name(), peer->description());
  if (!is_gpu()) fmt::print("OpenBLAS {}\n", openblas::description());
  fmt::print("\nMedians of {} interleaved rounds, or fewer where indented. Brackets hold the middle half.\n", rounds);
  fmt::print("The ratio is a row's time over the first row's in the same round: above 1, kernelc is faster.\n\n");
  fmt::print("{:<32}{:>10}{:>29}\n", "workload", "ms", "ratio");
}

int count(const std::vector<Entry>& entries) {
  print_counts_heading();
  const auto is_counted = [](const std::string& name) {
    return name == ours || name == strict || name == hand_written;
  };
  const auto is_right = [&](const Entry& entry) {
    return report_counts(entry.name, keeping(entry.make({}), is_counted));
  };
  return std::ranges::count_if(entries, is_right) == std::ssize(entries) ? 0 : 1;
}

int compare_schedules(const std::vector<Entry>& entries) {
  std::vector<std::string_view> names(entries.size());
  std::ranges::transform(entries, names.begin(), &Entry::name);
  report_schedules(names);
  return 0;
}

int time_alone(const std::vector<Entry>& entries) {
  for (const Entry& entry : entries) {
    const Workload workload = keeping(entry.make({}), [](const std::string& name) { return name == ours; });
    if (!(check(workload, workload.contenders[0]) <= workload.tolerance))
      throw Error(fmt::format("{} is wrong", entry.name));
    while (std::getchar() != EOF) {
      fmt::print("{}\n", measure(workload, 1)[0][0]);
      std::fflush(stdout);
    }
  }
  return 0;
}

int run(std::vector<std::string_view> names) {
  const bool check_only = std::erase(names, "--check") > 0, quick = std::erase(names, "--quick") > 0;
  const bool interpreter_only = std::erase(names, "--interpreter") > 0;
  const bool counts = std::erase(names, "--count") > 0, schedules = std::erase(names, "--schedules") > 0;
  if (std::erase(names, "--compile-time") > 0) return report_compile_time(), 0;
  const bool alone = std::erase(names, "--alone") > 0;
  const auto picks = [](std::string_view name, std::string_view workload) {
    return workload == name || (workload.starts_with(name) && workload[name.size()] == '_');
  };
  for (const std::string_view name : names) {
    if (name == start_up || name == python_call ||
        std::ranges::any_of(table, [&](const Entry& entry) { return picks(name, entry.name); }))
      continue;
    fmt::print(
        stderr,
        "bench: there is no workload '{}'\nusage: bench [--check | --quick | --interpreter | --count | --schedules "
        "| --compile-time]",
        name);
    for (const Entry& entry : table) fmt::print(stderr, " [{}]", entry.name);
    fmt::print(stderr, " [{}] [{}]\n", start_up, python_call);
    return 2;
  }
  const auto is_picked = [&](std::string_view workload) {
    return names.empty() || std::ranges::any_of(names, [&](auto name) { return picks(name, workload); });
  };
  if (counts || schedules || alone) {
    std::vector<Entry> picked;
    std::ranges::copy_if(table, std::back_inserter(picked), [&](const Entry& entry) {
      return is_picked(entry.name) && (!names.empty() || entry.is_in_mean || (counts && entry.is_counted));
    });
    return counts ? count(picked) : schedules ? compare_schedules(picked) : time_alone(picked);
  }
  if (!check_only) print_heading();
  Session session;
  for (const Entry& entry : table) {
    if (!is_picked(entry.name)) continue;
    if (check_only) {
      session.check_outputs(entry.name, keeping(entry.make({Size::Kind::Odd}), std::not_fn(is_slow)), true);
    } else if (interpreter_only) {
      if (entry.has_sizes) session.report_interpreted(entry.name, entry.make({}));
    } else if (is_gpu() || !entry.needs_gpu) {
      session.report(entry, quick);
    }
  }
  if (!check_only && !interpreter_only && is_picked(start_up)) report_start_up();
  if (!check_only && !interpreter_only && is_picked(python_call)) report_python_call();
  session.summarise();
  return session.all_right ? 0 : 1;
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
