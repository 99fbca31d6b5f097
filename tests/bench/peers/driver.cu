// What nothing can do faster: the driver's own copy within the GPU, and a launch with nothing around it.
#include <cuda.h>

#include "device_memory.cuh"

namespace {

__global__ void add_scaled(int n, float a, const float* x, float* y) {
  if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
}

}  // namespace

EXPORTED void copy(int n, const float* from, float* to) {
  must(cudaMemcpyAsync(to, from, n * sizeof *to, cudaMemcpyDeviceToDevice));
}

/// For an `n` that fits in a block.
EXPORTED void raw_launch(int n, float a, const float* x, float* y) {
  static const CUfunction function = [] {
    CUfunction found = nullptr;
    must(cudaGetFuncBySymbol(&found, reinterpret_cast<const void*>(add_scaled)));
    return found;
  }();
  void* parameters[] = {&n, &a, &x, &y};
  if (cuLaunchKernel(function, 1, 1, 1, n, 1, 1, 0, nullptr, parameters, nullptr) != CUDA_SUCCESS)
    fail("cuLaunchKernel");
}
