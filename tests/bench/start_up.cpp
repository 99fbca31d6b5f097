// What a process pays before its first launch has run, and what it holds beside its arrays.
#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>

#include "tests/bench/measure.hpp"
#include "tests/bench/peers.hpp"

namespace kc::bench {
namespace {

namespace fs = std::filesystem;

struct FirstCall {
  double milliseconds = 0, kibibytes = 0;
};

FirstCall run_child(const fs::path& cache, Index n) {
  setenv("KERNELC_CACHE_DIR", cache.c_str(), 1);
  setenv("FIRST_CALL", fs::read_symlink("/proc/self/exe").replace_filename("first-call").c_str(), 1);
  FILE* child = popen(fmt::format("\"$FIRST_CALL\" {}", n).c_str(), "r");
  FirstCall result;
  const bool answered = child && std::fscanf(child, "%lf %lf", &result.milliseconds, &result.kibibytes) == 2;
  if (!child || pclose(child) != 0 || !answered) throw Error("first-call failed");
  return result;
}

/// In a new Python process, after its imports. Nothing if there is no Numba.
std::optional<double> numba_first_call() {
  const std::unique_ptr<Peer> numba = start_python("Numba", "numba_peer.py");
  if (!numba) return std::nullopt;
  const Array<float> x(64), y(64);
  const auto saxpy = numba->contender("saxpy", {64, 1.0f, detail::argument_of(x), detail::argument_of(y)}, {});
  if (!saxpy) return std::nullopt;
  saxpy->send();
  return milliseconds(*saxpy, 1);
}

}  // namespace

void report_start_up() {
  constexpr int rounds = 5;
  constexpr Index large = 1 << 24;
  const fs::path cache = fs::temp_directory_path() / fmt::format("kernelc-bench-{}", getpid());
  const char* own_cache = std::getenv("KERNELC_CACHE_DIR");
  const std::string kept = own_cache ? own_cache : "";
  std::vector<double> cold, warm, numba, ratios;
  for (int round = 0; round < rounds; ++round) {
    fs::remove_all(cache);
    cold.push_back(run_child(cache, 64).milliseconds);
    warm.push_back(run_child(cache, 64).milliseconds);
    if (const auto time = numba_first_call()) numba.push_back(*time), ratios.push_back(*time / cold.back());
  }
  const double peak = run_child(cache, large).kibibytes * 1024, arrays = 2.0 * large * sizeof(float);
  fs::remove_all(cache);
  setenv("KERNELC_CACHE_DIR", kept.c_str(), 1);

  print_row("first_call", "empty cache", cold, {});
  if (!numba.empty()) print_row("", "Numba", numba, ratios);
  print_row("", "filled cache", warm, {});
  fmt::print("{:<18}a whole process, with a filled cache, peaks at {:.1f}% over its arrays of {} MiB\n", "memory",
             100 * (peak / arrays - 1), arrays / (1 << 20));
}

}  // namespace kc::bench
