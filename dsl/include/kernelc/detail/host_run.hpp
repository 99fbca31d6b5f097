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
KC_API void barrier_on_host(bool of_warp);
KC_API std::uint32_t ballot_on_host(bool test);
KC_API Handle shared_memory_on_host(Index count, std::size_t element_size, std::size_t alignment);

/// Copies `size` bytes to `result` from the `own` of thread number `from` of the group, or of the warp.
KC_API void shuffle_on_host(void* result, const void* own, std::size_t size, Index from, bool in_warp);

}  // namespace kc::detail
