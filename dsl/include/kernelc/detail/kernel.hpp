// How a launch in the user's code reaches its IR and the runtime.
#pragma once
#include <kernelc/detail/host_run.hpp>

#include <atomic>

namespace kc {

struct Options;

namespace runtime {
class Kernel;
class OpenKernel;
}  // namespace runtime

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

/// A variable or a function of the program that kernels may need.
struct Symbol {
  const char* name;
  const void* address;  ///< Null if the program has none.
  const char* code;     ///< Of a function: the bytes of its ir::OpenModule, if it has any.
  std::size_t code_size;
};

/// The symbols of one source file.
struct Unit {
  const Symbol* symbols;
  std::size_t count;
};

/// kernelc defines this in each file, with internal linkage.
extern "C" const Unit kernelc_this_unit;

/// A file that is built with -fkernel-link calls these as it is loaded and unloaded.
KC_API void add_unit(const Unit* unit) noexcept;
KC_API void remove_unit(const Unit* unit) noexcept;

/// What the runtime keeps for one kernel. Constant-initialised, so launches work before main.
struct Site {
  const char* (*source)();
  const Unit* unit = nullptr;
  void (*run_on_host)(const void* entry) = nullptr;  ///< Null unless the file has debug information.
  std::atomic<runtime::Kernel*> kernel{nullptr};
  std::atomic<runtime::OpenKernel*> open_kernel{nullptr};  ///< In place of `kernel`, if launches choose its callees.
};

KC_API void launch(Site& site, const void* entry, const Index* shape, const Index* origin, const Options& options);

/// Runs `entry.run()` once for each index of `shape`, which has `Entry::rank` extents. `origin` is what the entry adds
/// to each index, or null.
template <class Entry>
void launch(const Entry& entry, const Index* shape, const Index* origin, const Options& options) {
#ifdef __KERNELC_DEBUG__
  constexpr auto run_on_host = +[](const void* own) { static_cast<const Entry*>(own)->run(); };
#else
  constexpr std::nullptr_t run_on_host = nullptr;
#endif
  static constinit Site site{&kernel_source<Entry>, &kernelc_this_unit, run_on_host};
  launch(site, &entry, shape, origin, options);
}

/// The launch index on an axis, plus `origin`. Where it is passed straight to a narrower parameter, launches are held
/// to that range.
template <int Axis>
KC_BUILTIN("launch_index")
Index launch_index(Index origin = 0) {
  return host_run().index[Axis] + origin;
}

/// A value on its way through a builtin, which can then treat numbers and structs alike.
template <class T>
struct Parcel {
  T value;
};

}  // namespace detail
}  // namespace kc
