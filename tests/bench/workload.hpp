// What the benchmark times. A workload is a function that makes one of these, and a line in the table in main.cpp.
#pragma once
#include <kernelc/kernelc.hpp>

#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

namespace kc::bench {

/// Bounds checks stay on.
inline constexpr Options fast{.fast_math = true};

struct Contender {
  std::string name;
  std::function<void()> run;  ///< Does the work once, or queues it on a GPU.

  /// For a peer with memory of its own, and not timed: one copies the arrays there, and the other back.
  std::function<void()> send = [] {}, fetch = [] {};

  std::function<void()> wait = kc::sync;
  bool is_yardstick = false;  ///< It does other work than the rest, so it has no output to check.
};

/// All contenders work on the very same arrays.
struct Workload {
  std::vector<Contender> contenders;  ///< kernelc comes first.
  std::function<void()> reset;        ///< Restores the inputs, and wipes the outputs.
  std::function<double()> error;      ///< After reset() and one run: the distance from the same work in float64.
  double tolerance;
  Index bytes = 0;  ///< The least that it must move through memory, if that is what bounds it on a GPU.
  int calls = 0;    ///< In one timed run. 0 leaves that to the device.
};

/// Whether the default device is a GPU.
bool is_gpu();

/// How large one of the twelve workloads is to be.
struct Size {
  enum class Kind : std::uint8_t { Standard, InCache, Odd, TenTimes } kind = Kind::Standard;

  /// An extent. The work grows with its `power`.
  int pick(int standard, int in_cache, int power = 1) const;
};

// In streams.cpp, matrices.cpp and arithmetic.cpp.
Workload saxpy(Size), dot(Size), add_column(Size), histogram(Size);
Workload dense(Size), matmul(Size), pack_lhs(Size), blur(Size);
Workload sedenion(Size), mandelbrot(Size), black_scholes(Size), nbody(Size);

/// One of everyday/kernels.cpp. The name must outlive it.
Workload everyday(std::string_view name);

/// A plain copy of 2^24 floats.
Workload copy();

/// Array's own fill, assign and copy of `n` floats, beside memset and memcpy. In array_copies.cpp.
Workload array_fill(int n), array_assign(int n), array_copy(int n);

/// The host writes an array, a kernel changes it, and the host reads it.
Workload round_trip();

/// Launches of 64 indices, with a wait after each or only after the last.
Workload launch(bool waits);

/// How far `product` is from the Cayley-Dickson products of the rows of `a` and `b`.
double cayley_dickson_error(const Array<const float, 2>& a, const Array<const float, 2>& b,
                            const Array<const float, 2>& product);

// The library.
template <class T>
Workload blas_dot(int n);
template <class T>
Workload blas_axpy(int n);
Workload blas_scal(int n);
Workload blas_nrm2(int n);
Workload blas_asum(int n);
Workload blas_iamax(int n);
Workload blas_copy(int n);
Workload blas_swap(int n);
Workload blas_rot(int n);
Workload axis_sum(int rows, int columns, int axis);

/// The product of an m x k and a k x n matrix. With one row or one column, that side is a vector.
Workload gemm(int m, int k, int n);
Workload half_gemm();
Workload lse_gradient(), ode_gradient(), lstm_gradient(), gmm_gradient(), ba_jacobian();
Workload prefix_sums();
Workload sort_keys();

// The library on a CPU, beside NumPy and the standard library. In host_library.cpp.
Workload sort_floats(), sort_by_comparator(), scan_floats(), select_floats(), assign_rows();
Workload chain_of_maps(int bytes);
Workload hypercomplex_multiply();

/// Uniform in [low, high).
Array<const float> random_array(Index size, float low = -1, float high = 1);

/// The elements of a contiguous array, for a peer.
template <class T, int Rank>
T* data(const Array<T, Rank>& array) {
  return &array.reshape(array.size())[0];
}

inline constexpr float wiped = std::numeric_limits<float>::quiet_NaN();

/// The greatest difference between element `i` of `actual` and `expected(i)`, or NaN if any is.
template <class T, int Rank, class Expected>
double greatest_error(const Array<const T, Rank>& actual, Expected expected) {
  const T* values = data(actual);
  double greatest = 0;
  for (Index i = 0, size = actual.size(); i < size; ++i) {
    const double error = std::abs(values[i] - expected(i));
    if (error > greatest || std::isnan(error)) greatest = error;
  }
  return greatest;
}

}  // namespace kc::bench
