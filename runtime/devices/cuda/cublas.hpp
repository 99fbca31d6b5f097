// Matrix products by cuBLAS, which is opened with dlopen if it is installed.
#pragma once
#include "runtime/core/device.hpp"
#include "runtime/devices/cuda/context.hpp"

namespace kc::runtime::cuda {

/// See Device::multiply. The context is live.
bool multiply_with_cublas(Context& context, const MatrixProduct& product, Queue* queue);

}  // namespace kc::runtime::cuda
