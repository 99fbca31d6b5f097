// The stand-in runs correct CUDA correctly, and shows up the mistakes that generated code might make.
#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "tests/catch.hpp"
#include "tests/runtime/devices/cuda/standin/host_kernel.hpp"

using kc::test::contains;

namespace {

/// `body` has the thread's number `t`, and an element of `all`, called `out`, for the thread.
std::vector<int> run(const std::string& body, unsigned blocks, unsigned threads) {
  const std::string source =
      "extern \"C\" __global__ void kernel(int* all) {\n const int t = threadIdx.x;\n"
      " int& out = all[blockIdx.x * blockDim.x + t];\n" +
      body + "\n}\n";
  std::vector<int> all(blocks * threads);
  int* first = all.data();
  void* parameter = static_cast<void*>(&first);
  kc::standin::compile_for_host(source, "kernel")
      .run(std::array{blocks, 1U, 1U}.data(), std::array{threads, 1U, 1U}.data(), &parameter);
  return all;
}

constexpr int poison = static_cast<int>(0xCDCDCDCD);

}  // namespace

TEST_CASE("threads meet at barriers, vote and shuffle") {
  const std::vector<int> sums = run(R"(
    __shared__ int total;
    if (t == 0) total = 0;
    __syncthreads();
    int sum = t;
    for (int bit = 16; bit > 0; bit /= 2) sum += __shfl_xor_sync(~0u, sum, bit);
    __syncwarp();
    if (t % 32 == 0) atomicAdd(&total, __shfl_sync(1u, sum, 0));
    __threadfence();
    out = __syncthreads_or(t == 700 && blockIdx.x == 1) ? -total : total;)",
                                    2, 1024);
  CHECK(std::count(sums.begin(), sums.begin() + 1024, 1023 * 512) == 1024);
  CHECK(std::count(sums.begin() + 1024, sums.end(), -1023 * 512) == 1024);
}

TEST_CASE("shared memory is poison in each block") {
  CHECK(run("__shared__ int kept; out = kept; kept = 1;", 3, 1) == std::vector(3, poison));
}

TEST_CASE("a missing barrier shows, whichever neighbour is read") {
  const std::string write = "__shared__ int tile[64]; tile[t] = 1;";
  const auto poisoned = [](const std::string& body) { return std::ranges::count(run(body, 8, 64), poison); };
  CHECK(poisoned(write + "out = tile[max(t - 1, 0)];") > 0);
  CHECK(poisoned(write + "out = tile[min(t + 1, 63)];") > 0);
  CHECK(poisoned(write + "__syncwarp(); out = tile[t ^ 32];") > 0);
  CHECK(poisoned(write + "__syncwarp(); out = tile[t ^ 1] + (__syncthreads(), tile[t ^ 32]) - 1;") == 0);
}

TEST_CASE("blocks that work together run in another order each time") {
  std::set<std::vector<int>> orders;
  for (int launch = 0; launch < 4; ++launch)
    orders.insert(run("__threadfence(); if (t == 1) out = atomicAdd(all, 1);", 50, 2));
  CHECK(orders.size() > 1);
}

TEST_CASE("a barrier or a shuffle that only some threads reach is reported") {
  const auto [body, threads, message] = GENERATE(table<std::string, unsigned, std::string>({
      {"if (t != 40) __syncthreads();", 64, "thread 0 waits at a barrier, but thread 40 has ended"},
      {"if (t < 32) __syncthreads(); else __syncthreads();", 64, "but thread 32 is somewhere else"},
      {"if (t != 5) __shfl_sync(~0u, t, 0); __syncthreads();", 32, "at a shuffle, but thread 5 is somewhere else"},
      {"__shfl_sync(~0u, t, 0);", 40, "thread 32 shuffles with a lane that the block does not have"},
      {"if (t < 2) __shfl_sync(3u, t, 2);", 32, "shuffles from a lane outside the mask"},
      {"__syncwarp(1u);", 2, "thread 1 is not in the mask"},
  }));
  CHECK_THROWS_WITH(run(body, 1, threads), contains(message));
}
