// What tests can ask of the stand-in driver, beyond the Driver API.
#pragma once
#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string_view>

#include "tests/runtime/devices/cuda/standin/counts.hpp"

namespace kc::standin {

struct Control {
  std::atomic<long> uploads{0}, uploaded_bytes{0}, downloads{0}, downloaded_bytes{0},
      clears{0};  ///< Counted as they are queued.
  std::atomic<long> pageable_uploads{0}, cublas_products{0};
  std::atomic<long> grids_queued{0}, grids_run{0}, modules_loaded{0}, live_allocations{0};
  std::atomic<long> graphs_made{0}, graphs_queued{0}, waits{0};
  std::atomic<long> live_objects{0};             ///< Streams, events, graphs, modules and pools.
  std::atomic<long> pooled_bytes{0}, reuses{0};  ///< What the pool keeps, and the allocations that it has served.
  std::atomic<long> memory_limit{16L << 30}, print_buffer_bytes{1L << 20};
  std::atomic<long> contexts_retained{0}, stack_bytes{0};  ///< The second is for the threads of a whole GPU.

  /// Whether stacks count against `memory_limit`, in which those of the largest kernels would not fit.
  std::atomic<bool> stacks_take_memory{false};

  /// If set, each kernel adds its costs to it as it runs.
  std::atomic<Counts*> counts{nullptr};

  /// Set it before the runtime first uses the driver.
  std::atomic<int> first_architecture{90};

  /// If positive, that many calls from now one fails. If that is sticky, so do all after it, and nothing more runs.
  std::atomic<long> failing_call{0};
  std::atomic<bool> failure_is_sticky{false};
};

/// With STANDIN_DISGUISED set, the stand-in is more like a user's machine: it has one GPU, and hides its controls.
inline bool is_disguised() {
  static const bool is_set = std::getenv("STANDIN_DISGUISED");
  return is_set;
}

/// One of the stand-in's own functions. Null if the driver is NVIDIA's, or there is none.
template <class Function>
Function* find(const char* name) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  return library ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}

/// Null on a real GPU, and if the stand-in is disguised.
inline Control* find_control() {
  auto* const function = find<Control*()>("kc_standin_control");
  return function ? function() : nullptr;
}

/// Whether the stand-in has a libcublas, which takes the toolkit's cublas_v2.h to build.
inline bool has_cublas() {
  Dl_info driver;
  if (!dladdr(reinterpret_cast<void*>(find<Control*()>("kc_standin_control")), &driver)) return false;
  const std::filesystem::path folder = std::filesystem::path(driver.dli_fname).parent_path();
  return exists(folder / "libcublas.so.13") || exists(folder / "libcublas.so.12");
}

/// The stand-in NVRTC puts this after a real cubin. Then come the architecture and the bytes of spills on
/// one line, the source and a 0, and the PTX and a 0.
inline constexpr std::string_view source_marker = "kernelc stand-in:";

/// Up to the end of its last table.
inline std::size_t size_of_cubin(const char* cubin) {
  Elf64_Ehdr header;
  std::memcpy(&header, cubin, sizeof header);
  return std::max(header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize,
                  header.e_phoff + std::size_t{header.e_phnum} * header.e_phentsize);
}

}  // namespace kc::standin
