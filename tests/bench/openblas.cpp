#include "tests/bench/openblas.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

namespace kc::bench::openblas {
namespace {

template <class Result>
Result ask(void* library, const char* function) {
  return reinterpret_cast<Result (*)()>(dlsym(library, function))();
}

/// The kernels that use this CPU's widest vectors, the most general first. Empty before AVX2.
std::vector<std::string> fit_kernels() {
  if (__builtin_cpu_supports("avx512bw")) return {"SkylakeX", "Cooperlake", "SapphireRapids"};
  if (__builtin_cpu_supports("avx2")) return {"Haswell", "Zen"};
  return {};
}

bool is_fit(void* library) {
  const auto fit = fit_kernels();
  return fit.empty() || std::ranges::count(fit, ask<const char*>(library, "openblas_get_corename"));
}

/// On a CPU newer than itself, OpenBLAS falls back to SSE, which would flatter us. It chooses when it is loaded.
void* load() {
  setenv("OPENBLAS_THREAD_TIMEOUT", "24", 0);  // 2^24 cycles. By default its workers spin into the next turn.
  const auto open = [] { return dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL); };
  void* library = open();
  if (!library || is_fit(library)) return library;
  dlclose(library);
  setenv("OPENBLAS_CORETYPE", fit_kernels().front().c_str(), 1);
  return open();
}

void* library() {
  static void* const loaded = is_gpu() ? nullptr : load();
  return loaded;
}

}  // namespace

std::string description() {
  if (!library()) return "not found, so its workloads run without a peer";
  return fmt::format("{}, {} threads{}", ask<const char*>(library(), "openblas_get_config"),
                     ask<int>(library(), "openblas_get_num_threads"),
                     is_fit(library()) ? "" : ": THESE KERNELS ARE TOO OLD FOR THIS CPU");
}

void* symbol(const std::string& name) { return library() ? dlsym(library(), name.c_str()) : nullptr; }

}  // namespace kc::bench::openblas
