// What the everyday kernels are written in. Under kernelc it is kernelc. Under a peer's compiler, the same names are
// raw pointers and OpenMP loops, and with PEER_SIMD the last axis is also marked `omp simd`.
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

/// Row-major. It owns nothing.
template <class T, int Rank = 1>
struct Array {
  Array(T* elements, const long* lengths) : first(elements) { std::copy_n(lengths, Rank, extents.begin()); }

  long size() const { return std::accumulate(extents.begin(), extents.end(), 1L, std::multiplies()); }
  std::span<T> host_span() const { return {first, static_cast<std::size_t>(size())}; }

  T& operator()(auto... index) const {
    long place = 0;
    int axis = 0;
    ((place = place * extents[axis++] + index), ...);
    return first[place];
  }

  decltype(auto) operator[](long i) const {
    if constexpr (Rank == 1) {
      return first[i];
    } else {
      return Array<T, Rank - 1>(first + i * std::accumulate(extents.begin() + 1, extents.end(), 1L, std::multiplies()),
                                &extents[1]);
    }
  }

  T* first;
  std::array<long, Rank> extents;
};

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
    return {static_cast<T*>(std::memset(memory, 0, bytes)), std::array{long{hidden(extents)}...}.data()};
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
    const auto checksum = [output, memory = memory_] {
      const auto elements = output.host_span();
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
};

}  // namespace everyday
