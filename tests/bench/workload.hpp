// What the benchmark times. A workload is a file that makes one of these, and a line in the table in main.cpp.
#pragma once
#include <kernelc/kernelc.hpp>

#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <vector>

namespace kc::bench {

/// Bounds checks stay on.
inline constexpr Options fast{.fast_math = true};

struct Contender {
  std::string name;
  std::function<void()> run;  ///< Does the work once. The caller waits for any launches.
};

/// All contenders work on the very same arrays.
struct Workload {
  std::vector<Contender> contenders;  ///< kernelc comes first.
  std::function<void()> reset;        ///< Restores the inputs, and wipes the outputs.
  std::function<double()> error;      ///< After reset() and one run: the distance from the same work in float64.
  double tolerance;
};

Workload saxpy();
Workload add_column();
Workload dense();
Workload mandelbrot();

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
Workload gemm();
Workload hypercomplex_multiply();

/// Uniform in [-1, 1).
Array<const float> random_array(Index size);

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
