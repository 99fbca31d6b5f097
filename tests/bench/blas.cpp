// kc::blas beside OpenBLAS or cuBLAS. A long vector measures memory, and a short one the cost of a call.
#include <kernelc/blas.hpp>

#include <memory>

#include "tests/bench/openblas.hpp"
#include "tests/bench/peers.hpp"

namespace kc::bench {
namespace {

const Array<const float>& first_x() {
  static const auto values = random_array(1 << 24);
  return values;
}

const Array<const float>& first_y() {
  static const auto values = random_array(1 << 24);
  return values;
}

/// Two vectors, and the number that the last call gave.
template <class T>
struct Vectors {
  int n;
  int calls = n < 1 << 20 ? 1001 : 1;  ///< In one timed run. Odd, so that swaps and negations leave a trace.
  Array<T> x{n}, y{n};
  std::shared_ptr<double> result = std::make_shared<double>();

  /// `ours()` and `theirs(function, x, y)` make one call. In `name`, '?' stands for the type's letter.
  template <class Function, class Ours, class Theirs>
  Workload workload(std::string name, Ours ours, Theirs theirs, std::function<double()> error) const {
    std::ranges::replace(name, '?', sizeof(T) == 4 ? 's' : 'd');
    const auto run_ours = [*this, ours] {
      for (int call = 0; call < calls; ++call) ours();
    };
    const auto run_theirs = [*this, theirs](Function* function) {
      T *first = data(x), *second = data(y);
      for (int call = 0; call < calls; ++call) theirs(function, first, second);
    };
    const auto reset = [*this] {
      std::copy_n(data(first_x()), n, data(x));
      std::copy_n(data(first_y()), n, data(y));
      *result = wiped;
    };
    auto contenders = openblas::beside<Function>(run_ours, "cblas_" + name, run_theirs);
    std::ranges::copy(peers("blas_" + name, calls, n, x, y, result.get()), std::back_inserter(contenders));
    return {contenders, reset, std::move(error), sizeof(T) == 4 ? 1e-3 : 1e-10};
  }

  /// The sum of `f` over the first values.
  template <class F>
  double total(F f) const {
    return std::inner_product(data(first_x()), data(first_x()) + n, data(first_y()), 0.0, std::plus(), f);
  }

  /// How far the vectors are from the matrix (a b; c d) times their first values.
  double error_from(double a, double b, double c, double d) const {
    const float *u = data(first_x()), *v = data(first_y());
    return greatest_error(x, [&](Index i) { return a * u[i] + b * v[i]; }) +
           greatest_error(y, [&](Index i) { return c * u[i] + d * v[i]; });
  }
};

}  // namespace

template <class T>
Workload blas_dot(int n) {
  const Vectors<T> v{n};
  return v.template workload<T(int, const T*, int, const T*, int)>(
      "?dot", [=] { *v.result = blas::dot(v.x, v.y); }, [=](auto dot, T* x, T* y) { *v.result = dot(n, x, 1, y, 1); },
      [=] { return std::abs(*v.result - v.total([](double x, double y) { return x * y; })) / std::sqrt(n); });
}

template <class T>
Workload blas_axpy(int n) {
  const Vectors<T> v{n};
  const T alpha = T{0.75} / v.calls;
  return v.template workload<void(int, T, const T*, int, T*, int)>(
      "?axpy", [=] { blas::axpy(alpha, v.x, v.y); }, [=](auto axpy, T* x, T* y) { axpy(n, alpha, x, 1, y, 1); },
      [=] { return v.error_from(1, 0, 0.75, 1); });
}

template Workload blas_dot<float>(int);
template Workload blas_dot<double>(int);
template Workload blas_axpy<float>(int);
template Workload blas_axpy<double>(int);

Workload blas_scal(int n) {
  const Vectors<float> v{n};
  return v.workload<void(int, float, float*, int)>(
      "?scal", [=] { blas::scal(-1, v.x); }, [=](auto scal, float* x, float*) { scal(n, -1, x, 1); },
      [=] { return v.error_from(-1, 0, 0, 1); });
}

Workload blas_nrm2(int n) {
  const Vectors<float> v{n};
  return v.workload<float(int, const float*, int)>(
      "?nrm2", [=] { *v.result = blas::nrm2(v.x); }, [=](auto nrm2, float* x, float*) { *v.result = nrm2(n, x, 1); },
      [=] { return std::abs(*v.result / std::sqrt(v.total([](double x, double) { return x * x; })) - 1); });
}

Workload blas_asum(int n) {
  const Vectors<float> v{n};
  return v.workload<float(int, const float*, int)>(
      "?asum", [=] { *v.result = blas::asum(v.x); }, [=](auto asum, float* x, float*) { *v.result = asum(n, x, 1); },
      [=] { return std::abs(*v.result / v.total([](double x, double) { return std::abs(x); }) - 1); });
}

Workload blas_iamax(int n) {
  const Vectors<float> v{n};
  const std::span values(data(first_x()), n);
  const auto expected = std::ranges::max_element(values, {}, [](float x) { return std::abs(x); }) - values.begin();
  return v.workload<std::size_t(int, const float*, int)>(
      "i?amax", [=] { *v.result = blas::iamax(v.x); },
      [=](auto iamax, float* x, float*) { *v.result = iamax(n, x, 1); },
      [=] { return std::abs(*v.result - expected); });
}

Workload blas_copy(int n) {
  const Vectors<float> v{n};
  return v.workload<void(int, const float*, int, float*, int)>(
      "?copy", [=] { blas::copy(v.x, v.y); }, [=](auto copy, float* x, float* y) { copy(n, x, 1, y, 1); },
      [=] { return v.error_from(1, 0, 1, 0); });
}

Workload blas_swap(int n) {
  const Vectors<float> v{n};
  return v.workload<void(int, float*, int, float*, int)>(
      "?swap", [=] { blas::swap(v.x, v.y); }, [=](auto swap, float* x, float* y) { swap(n, x, 1, y, 1); },
      [=] { return v.error_from(0, 1, 1, 0); });
}

Workload blas_rot(int n) {
  const Vectors<float> v{n};
  constexpr float c = 0.6F, s = 0.8F;
  const double angle = v.calls * std::atan2(double{s}, double{c});
  return v.workload<void(int, float*, int, float*, int, float, float)>(
      "?rot", [=] { blas::rot(v.x, v.y, c, s); }, [=](auto rot, float* x, float* y) { rot(n, x, 1, y, 1, c, s); },
      [=] { return v.error_from(std::cos(angle), std::sin(angle), -std::sin(angle), std::cos(angle)); });
}

}  // namespace kc::bench
