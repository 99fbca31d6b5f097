// A CUDA kernel, compiled as host C++.
#pragma once
#include <string>

namespace kc::standin {

struct HostKernel {
  const int* (*parameter_sizes)();  ///< See cuda_on_host.inc.
  void (*run)(const unsigned* blocks, const unsigned* threads, void** parameters);
};

/// Undefined behaviour in the kernel, such as a misaligned access, traps. The result is kept on disk by its content.
HostKernel compile_for_host(const std::string& source, const std::string& entry);

}  // namespace kc::standin
