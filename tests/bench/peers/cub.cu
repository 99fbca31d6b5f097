// The workloads that CUB has.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "device_memory.cuh"

namespace {

/// Calls `algorithm(scratch, bytes)`. The scratch memory is allocated once, since each workload has one size.
template <class Algorithm>
void with_scratch(Algorithm algorithm) {
  static void* scratch = nullptr;
  static std::size_t bytes = 0;
  if (!scratch) {
    must(algorithm(nullptr, bytes));
    must(cudaMalloc(&scratch, bytes));
  }
  must(algorithm(scratch, bytes));
}

}  // namespace

EXPORTED void scan(int n, const int* values, int* sums) {
  with_scratch([=](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, values, sums, n, cudaStreamPerThread);
  });
}

EXPORTED void sort(int n, const int* keys, int* sorted) {
  with_scratch([=](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, sorted, n, 0, 32, cudaStreamPerThread);
  });
}
