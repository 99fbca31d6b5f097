// What nothing can do faster: the driver's own copies, and a launch with nothing around it.
#include <cuda.h>

#include "device_memory.cuh"

namespace {

__global__ void add_scaled(int n, float a, const float* x, float* y) {
  if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
}

__global__ void add_one(int n, double* x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += 1;
}

}  // namespace

/// From and to pageable memory, which is what kernelc's arrays have too.
EXPORTED void round_trip(int n, double* host, double* device) {
  must(cudaMemcpyAsync(device, host, n * sizeof *host, cudaMemcpyHostToDevice));
  add_one<<<(n - 1) / 256 + 1, 256>>>(n, device);
  must(cudaMemcpy(host, device, n * sizeof *host, cudaMemcpyDeviceToHost));
}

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
