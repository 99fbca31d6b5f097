// What a kernel's builtins do under KERNELC_DEVICE=host, where its lambda runs as Clang compiled it.
#pragma once
#include <kernelc/detail/handle.hpp>

namespace kc::detail {

/// Where the calling thread is in such a launch.
struct HostRun {
  const Index* index;
  const Index* local;  ///< In its group.
  int phase;           ///< Of a reduction.
  void* total;
};

KC_API const HostRun& host_run();
KC_API void barrier_on_host();
KC_API Handle shared_memory_on_host(Index count, std::size_t element_size, std::size_t alignment);

/// Copies `size` bytes to `result` from the `own` of the group's thread number `from`.
KC_API void shuffle_on_host(void* result, const void* own, std::size_t size, Index from);

}  // namespace kc::detail
