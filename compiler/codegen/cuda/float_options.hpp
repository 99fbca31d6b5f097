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

}  // namespace kc::cuda
