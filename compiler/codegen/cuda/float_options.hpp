// The options of NVRTC and nvcc that generated source counts on.
#pragma once
#include <string_view>
#include <vector>

namespace kc::cuda {

/// Never --use_fast_math, which also swaps maths functions for intrinsics that have smaller domains.
inline std::vector<std::string_view> float_options(bool fast_math) {
  if (!fast_math) return {"--fmad=false"};
  return {"--ftz=true", "--prec-div=false", "--prec-sqrt=false", "--fmad=true"};
}

/// The line of a source that has a function in pieces. Unless told otherwise, ptxas optimises them all together.
inline constexpr std::string_view pieces_line =
    "\n// A long function is in pieces. From CUDA 12.9, -Xptxas=--Ofast-compile=min compiles each on its own.\n";

}  // namespace kc::cuda
