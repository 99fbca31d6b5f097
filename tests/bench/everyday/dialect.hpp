// What the everyday kernels are written in. Under kernelc it is kernelc. Under a peer's compiler, the same names are
// raw pointers and OpenMP loops, and with PEER_SIMD the last axis is also marked `omp simd`. Under nvcc, a loop is a
// kernel with a thread for each index.
#pragma once
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <span>

#include "tests/bench/everyday/instance.hpp"

#ifdef __CUDACC__
#include "tests/bench/peers/each_index.cuh"
#define KERNEL __device__
#else
#define KERNEL
#endif

#ifdef __KERNELC__
#include <kernelc/kernelc.hpp>

namespace everyday {

using kc::Array, kc::atomic_add, kc::Options, kc::parallel_for;

}  // namespace everyday
#else
#ifdef PEER_SIMD
#define EACH_INDEX _Pragma("omp parallel for simd firstprivate(f)")
#define EACH_IN_ROW _Pragma("omp simd")
#else
#define EACH_INDEX _Pragma("omp parallel for firstprivate(f)")
#define EACH_IN_ROW
#endif

namespace everyday {

using Options = kc::bench::Mode;

#ifdef __CUDACC__
using Extent = int;
#else
using Extent = long;
#endif

/// Row-major. It owns nothing.
template <class T, int Rank = 1>
struct Array {
  constexpr Array(T* elements, const Extent* lengths) : first(elements), on_host(elements) {
    for (int axis = 0; axis < Rank; ++axis) extents[axis] = lengths[axis];
  }

  long size() const { return std::accumulate(extents.begin(), extents.end(), 1L, std::multiplies()); }
  std::span<T> host_span() const { return {on_host, static_cast<std::size_t>(size())}; }

  constexpr T& operator()(auto... index) const {
    Extent place = 0;
    int axis = 0;
    ((place = place * extents[axis++] + index), ...);
    return elements()[place];
  }

  constexpr decltype(auto) operator[](Extent i) const {
    if constexpr (Rank == 1) {
      return elements()[i];
    } else {
      for (int axis = 1; axis < Rank; ++axis) i *= extents[axis];
      return Array<T, Rank - 1>(elements() + i, &extents[1]);
    }
  }

  constexpr T* elements() const {
#if defined(__CUDACC__) && !defined(__CUDA_ARCH__)
    return on_host;
#else
    return first;
#endif
  }

  T *first, *on_host;  ///< They differ only for a GPU.
  std::array<Extent, Rank> extents{};
};

#ifdef __CUDACC__
template <class F>
void parallel_for(int count, F f, Options) {
  launch(count, f);
}

template <int Rank, class F>
void parallel_for(const int (&shape)[Rank], F f, Options) {
  if constexpr (Rank == 2) {
    launch(shape[0], shape[1], f);
  } else {
    const dim3 threads(32, block / 32),
        blocks((shape[2] - 1) / threads.x + 1, (shape[1] - 1) / threads.y + 1, shape[0]);
    each_of_planes<<<blocks, threads>>>(shape[1], shape[2], f);
  }
}

template <class T>
__device__ void atomic_add(T& total, T value) {
  atomicAdd(&total, value);
}
#else
void parallel_for(int count, auto f, Options) { EACH_INDEX for (int i = 0; i < count; ++i) f(i); }

template <int Rank>
void parallel_for(const int (&shape)[Rank], auto f, Options) {
  const int width = shape[Rank - 1];
  if constexpr (Rank == 2) {
#pragma omp parallel for firstprivate(f)
    for (int y = 0; y < shape[0]; ++y) {
      EACH_IN_ROW for (int x = 0; x < width; ++x) f(y, x);
    }
  } else {
#pragma omp parallel for collapse(2) firstprivate(f)
    for (int z = 0; z < shape[0]; ++z) {
      for (int y = 0; y < shape[1]; ++y) {
        EACH_IN_ROW for (int x = 0; x < width; ++x) f(z, y, x);
      }
    }
  }
}

template <class T>
void atomic_add(T& total, T value) {
#pragma omp atomic
  total += value;
}
#endif

}  // namespace everyday
#endif

namespace everyday {

using Byte = std::uint8_t;

/// What a kernel's set-up gets its sizes and inputs from.
class Setup {
 public:
  explicit Setup(kc::bench::Mode mode) : options{mode.fast_math, mode.unchecked} {}

  /// A number that no compiler can see.
  static int hidden(int value) {
    const volatile int copy = value;
    return copy;
  }

  int below(int limit) { return static_cast<int>(engine_() % limit); }

  /// In [low, high). It is exact for the bounds in use, so fast math does not change it.
  double between(double low, double high) { return low + (high - low) * below(1 << 20) * 0x1p-20; }

  template <class T, class... I>
  Array<T, sizeof...(I)> zeros(I... extents) {
#ifdef __KERNELC__
    return Array<T, sizeof...(I)>(extents...);
#else
    const std::size_t bytes = (sizeof(T) * ... * extents) / 64 * 64 + 64;
    void* memory = memory_.emplace_back(std::aligned_alloc(64, bytes), std::free).get();
    Array<T, sizeof...(I)> array(static_cast<T*>(std::memset(memory, 0, bytes)),
                                 std::array{Extent{hidden(extents)}...}.data());
#ifdef __CUDACC__
    array.first = static_cast<T*>(memory_.emplace_back(send_array(nullptr, memory, bytes), free_array).get());
    uploads_.emplace_back([=] { send_array(array.first, memory, bytes); });
#endif
    return array;
#endif
  }

  template <class T>
  auto random(double low, double high, auto... extents) {
    const auto array = zeros<T>(extents...);
    for (T& value : array.host_span()) value = static_cast<T>(between(low, high));
    return array;
  }

  /// `output` is checked as numbers of type T.
  template <class T>
  kc::bench::Instance instance(auto output, auto run) const {
    for (const auto& upload : uploads_) upload();
    const auto checksum = [output, memory = memory_] {
      const auto elements = output.host_span();
#ifdef __CUDACC__
      fetch_array(elements.data(), output.first, elements.size_bytes());
#endif
      double sum = 0;
      int place = 0;
      for (const T value : std::span(reinterpret_cast<const T*>(elements.data()), elements.size_bytes() / sizeof(T)))
        sum += std::abs(static_cast<double>(value)) * (place++ % 17 + 1);
      return sum;
    };
    return {run, checksum};
  }

  const Options options;

 private:
  std::minstd_rand engine_;
  std::vector<std::shared_ptr<void>> memory_;  ///< Behind a peer's arrays.
  std::vector<std::function<void()>> uploads_;
};

}  // namespace everyday
