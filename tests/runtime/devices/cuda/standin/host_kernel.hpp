// A CUDA kernel, compiled as host C++.
#pragma once
#include <memory>
#include <string>

#include "tests/runtime/devices/cuda/standin/scheduler.hpp"

namespace kc::standin {

struct HostKernel {
  const StandinKernel* exported;
  std::shared_ptr<const std::string> source;
  bool cooperates;  ///< Its threads wait for each other or share memory.

  /// A thread may wait for one of another block. Only one block runs at a time, so they then start in order.
  bool polls;

  const int* parameter_sizes() const { return exported->parameter_sizes(); }

  /// Throws a Divergence. Only one kernel of the process may run at a time.
  void run(const unsigned* blocks, const unsigned* threads, void** parameters) const;
};

/// Undefined behaviour in the kernel, such as a misaligned access, traps. The result is kept on disk by its content.
HostKernel compile_for_host(const std::string& source, const std::string& entry);

}  // namespace kc::standin

/// For tests, which find it with dlsym: the source of the kernel that ran last. Null if the stand-in is disguised.
extern "C" [[gnu::visibility("default")]] const char* kc_standin_last_source();
