// A function's regions as C++ statements.
#pragma once
#include "compiler/cuda/values.hpp"

namespace kc::cuda {

/// The statements of function `index`, indented for its body. Its parameters and results are declared in `values`.
/// A function other than the entry gives its results through references, and if it can fault, whether it did not.
std::string write_statements(const KernelScope& kernel, std::size_t index, ValueWriter& values);

}  // namespace kc::cuda
