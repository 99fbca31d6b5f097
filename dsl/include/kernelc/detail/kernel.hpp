// How a launch in the user's code reaches its IR and the runtime.
#pragma once
#include <kernelc/detail/config.hpp>

#include <atomic>

namespace kc {

struct Options;

namespace runtime {
class Kernel;
}

namespace detail {

#ifdef __KERNELC__
/// Never defined, so that a kernel which was not lowered fails to link.
const char* kernel_was_not_lowered();
#else
[[gnu::error("this file launches kernels: compile this file with kernelc")]] const char* kernel_was_not_lowered();
#endif

/// kernelc gives each instantiation a body that returns the IR of `Entry::run`.
template <class Entry>
KC_BUILTIN("kernel")
const char* kernel_source() {
  static_assert(Entry::rank > 0);
  static_cast<void>(&Entry::run);  // Instantiates it.
  return kernel_was_not_lowered();
}

/// What the runtime keeps for one kernel. Constant-initialised, so launches work before main.
struct Site {
  const char* (*source)();
  std::atomic<runtime::Kernel*> kernel{nullptr};
};

/// The number of indices in a shape. Throws ShapeError if an extent is negative or the product overflows.
KC_API Index count_of(const Index* shape, std::size_t rank);

KC_API void launch(Site& site, const void* entry, const Index* shape, const Options& options);

/// Runs `entry.run()` once for each index of `shape`, which has `Entry::rank` extents.
template <class Entry>
void launch(const Entry& entry, const Index* shape, const Options& options) {
  static constinit Site site{&kernel_source<Entry>};
  launch(site, &entry, shape, options);
}

/// The launch index on an axis. Where it is passed straight to a narrower parameter, launches are held to that range.
template <int Axis>
KC_BUILTIN("launch_index")
Index launch_index();

}  // namespace detail
}  // namespace kc
