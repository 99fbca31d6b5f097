// What a __global__ function does around the module's own code: it finds its indices, keeps the copies of privatised
// arrays, and joins accumulators.
#pragma once
#include "compiler/codegen/cuda/values.hpp"

namespace kc::cuda {

/// The statements of the __global__ function. If the entry's stand there too, they follow these.
std::string prologue(const KernelScope& kernel);

/// Lines for a reader who wants to launch the kernel by hand.
std::vector<std::string> launch_instructions(const ir::Module& module);

}  // namespace kc::cuda
