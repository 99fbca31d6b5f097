// The PTX executor runs correct CUDA correctly, shows up the mistakes that generated code might make, and counts costs.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "runtime/devices/cuda/nvrtc.hpp"
#include "tests/catch.hpp"
#include "tests/runtime/devices/cuda/standin/ptx/program.hpp"

using kc::standin::Counts;
using kc::test::contains;
namespace ptx = kc::standin::ptx;

namespace {

/// `body` has the thread's number `t`, an element of `all`, called `out`, for the thread, and a `zero` that NVRTC
/// cannot see through.
std::vector<int> run(const std::string& body, unsigned blocks = 1, unsigned threads = 1, Counts* counts = nullptr,
                     const std::string& qualifier = "") {
  const std::string source = "extern \"C\" __global__ void kernel(int* " + qualifier +
                             " all, int zero) {\n const int t = threadIdx.x;\n"
                             " int& out = all[blockIdx.x * blockDim.x + t];\n" +
                             body + "\n}\n";
  const std::string text = kc::runtime::cuda::compile(source, "compute_90", kc::runtime::cuda::Output::Ptx, false);
  std::vector<int> all(blocks * threads);
  const ptx::Region region{ptx::Bits{1} << 62, all.size() * sizeof(int), reinterpret_cast<std::byte*>(all.data())};
  std::array<ptx::Bits, 2> parameters{region.begin, 0};
  ptx::run(ptx::assemble(text.c_str(), "kernel"), {{blocks, 1, 1},
                                                   {threads, 1, 1},
                                                   std::as_writable_bytes(std::span(parameters)),
                                                   [&](ptx::Bits) { return region; },
                                                   counts});
  return all;
}

Counts count(const std::string& body, unsigned blocks, unsigned threads) {
  Counts counts;
  run(body, blocks, threads, &counts);
  return counts;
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
  CHECK(run("__shared__ volatile int kept; out = kept; kept = 1;", 3, 1) == std::vector(3, poison));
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

TEST_CASE("what would stop a GPU, and what the executor does not know, is an error") {
  const auto [body, message] = GENERATE(table<std::string, std::string>({
      {"all[1 + zero] = 1;", "outside every allocation"},
      {"__shared__ int one[1]; one[zero] = 1; __syncthreads(); out = one[zero + 1];", "outside every allocation"},
      {"out = *(short*)((char*)all + zero + 1);", "misaligned"},
      {"out = 5 / zero;", "division by zero"},
      {"out = __reduce_add_sync(1u, zero);", "does not know this form"},
      {"out = clock();", "does not know '%clock"},
  }));
  CHECK_THROWS_WITH(run(body), contains(message));
}

TEST_CASE("instructions give the results that the manual defines") {
  const auto [expression, value] = GENERATE(table<std::string, int>({
      {"(-7 + zero) / 2 * 10 + (-7 + zero) % 4", -33},
      {"__mulhi(-3 + zero, 1 << 30) + (int)__umul64hi(~0ull + zero, 10)", 8},
      {"__clz(zero) + __clzll(1 + zero) + __popc(255 + zero) + __ffs(8 + zero)", 107},
      {"__brev(1 + zero) >> 28", 8},
      {"__byte_perm(0x44332211 + zero, 0x88776655, 0x0527)", 0x11663388},
      {"__funnelshift_l(0x80000000 + zero, 1, 33 + zero)", 3},
      {"__dp4a(0x01FF0203 + zero, 0x01020304, 100)", 117},
      {"__float2int_rd(-0.5f + zero) + __float2int_rn(2.5f + zero) + __float2int_rz(0.f / zero)", 1},
      {"__float2int_rz(3e10f + zero)", INT32_MAX},
      {"__float_as_int(__fadd_ru(1.f + zero, 1e-20f)) - __float_as_int(__fmaf_rd(1.f + zero, 1.f, -1e-20f))", 2},
      {"__float_as_int(__int2float_rz(0x7FFFFFFF + zero))", 0x4EFFFFFF},
      {"__float_as_int(fminf(0.f * (1 + zero), -(float)zero))", INT32_MIN},
      {"(int)rint(1e6 * sin(1e22 + zero))", -852201},
      {"(int)rintf(1e4f * tgammaf(4.5f + zero))", 116317},
  }));
  CAPTURE(expression);
  CHECK(run("out = " + expression + ";")[0] == value);
}

TEST_CASE("lanes that hold a lock get to release it, and a block may wait for an earlier one") {
  CHECK(run("while (atomicCAS(all, 0, 1) != 0) {} __threadfence(); ++*(volatile int*)(all + 1); __threadfence(); "
            "atomicExch(all, 0);",
            3, 40)[1] == 120);
  CHECK(run("int before = 0; while (blockIdx.x > 0 && !(before = *(volatile int*)(&out - 1))) __threadfence(); out = "
            "before + 1;",
            200)
            .back() == 200);
}

TEST_CASE("the executor sees what NVRTC does to a kernel") {
  SECTION("__restrict__ carries a value across a barrier") {
    const std::string passing = "out = 1; __syncthreads(); if (t == 0) (&out)[1] = 7; __syncthreads(); out += 10;";
    CHECK(run(passing, 1, 2)[1] == 17);
    CHECK(run(passing, 1, 2, nullptr, "__restrict__")[1] == 11);
  }
  SECTION("the fast pow of a negative number is NaN") {
    CHECK(run("out = (int)powf(-3.f + zero, 2.f) + 10 * isnan(__powf(-3.f + zero, 2.f));")[0] == 19);
  }
  SECTION("abs leaves a NaN its sign") {
    CHECK(run("out = __double2hiint(fabs(__hiloint2double(~0 + zero, 0))) < 0;")[0] == 1);
  }
}

TEST_CASE("the executor counts sectors, bank conflicts, barriers and instructions") {
  CHECK(count("out = 1;", 4, 64).sectors == 32);
  CHECK(count("if (t < 32) all[t * 8] = 1;", 1, 256).sectors == 32);
  CHECK(count("all[t / 32] = 1;", 1, 64).sectors == 2);
  const auto conflicts = [](int stride) {
    return count("__shared__ volatile int tile[33 * 32]; tile[t * " + std::to_string(stride) + "] = t;", 1, 32)
        .bank_conflicts;
  };
  CHECK(std::vector{conflicts(0), conflicts(1), conflicts(2), conflicts(32), conflicts(33)} ==
        std::vector<long>{0, 0, 1, 31, 0});
  CHECK(count("__syncthreads(); out = 1; __syncthreads();", 3, 64).barriers == 6);
  const Counts fused = count("float x = t; for (int i = 0; i < 100 + zero; ++i) x = fmaf(x, x, 1); out = x;", 1, 64);
  CHECK(fused.fmas == 200);
  CHECK((fused.instructions > fused.fmas && fused.instructions < 3 * fused.fmas));
}
