// Compares the derivatives of random programs with each other, and with central differences.
#pragma once
#include <kernelc/autodiff.hpp>
#include <kernelc/gemm.hpp>

#include <cmath>
#include <cstdio>
#include <functional>

using Point = kc::Vec<double, 4>;
using Values = kc::Array<double>;

struct Counted {
  double value;
  int count;
};

inline double square(double x) { return x * x; }
inline double root_or_zero(double x) {
  const double root = std::sqrt(x);
  return x > 0.01 ? root : 0;
}

#define FUNCTION_START                                                           \
  double a = x[0], b = x[1] * x[2], c = 0.2, t[5]{x[3], 0.5, a * b, -0.3, x[1]}; \
  std::pair<double, double> p{x[2], 0.6};                                        \
  Counted q[3]{{x[0], 1}, {0.1, n}, {b, 2}};                                     \
  int m = n + 1

inline bool is_near(double a, double b, double tolerance) { return std::abs(a - b) <= tolerance * (1 + std::abs(b)); }

/// The slope of `f` at 0. Nothing if it has a kink or a jump near there, or curves too much to tell.
template <class F>
std::optional<double> central_difference(const F& f) {
  constexpr double step = 1e-6;
  const double before = f(-step), here = f(0), after = f(step);
  if (!is_near((after - here) / step, (here - before) / step, 1e-4)) return std::nullopt;
  return (after - before) / (2 * step);
}

/// Counts the slopes, and says which are wrong.
struct Comparison {
  void add(const char* what, int place, double got, std::optional<double> expected, double tolerance) {
    ++(expected ? compared : skipped);
    if (!expected || is_near(got, *expected, tolerance)) return;
    if (wrong++ == 0) std::printf("seed %u: %s gives %.12g at %d, not %.12g\n", seed, what, got, place, *expected);
  }

  bool has_passed() const {
    if (compared <= skipped) std::printf("seed %u: only %d of its slopes could be compared\n", seed, compared);
    return wrong == 0 && compared > skipped;
  }

  unsigned seed;
  int compared = 0, skipped = 0, wrong = 0;
};

/// In reverse mode, in forward mode, and through a launch.
template <class F>
bool gradients_agree(unsigned seed, F f) {
  constexpr int count = 19;
  const kc::Array<Point> points(count);
  for (int i = 0; i < count; ++i)
    points[i] = Point::from([&](int k) { return 2.0 * kc::Rng(seed, 4 * i + k).uniform() - 1; });
  const auto reverse =
      kc::generate(count, [=](int i) { return kc::grad([&](Point x) { return f(x, i % 6); }, points[i]); });
  const auto forward = kc::generate({count, 4}, [=](int i, int k) {
    return kc::grad([&](double s) { return f(Point::from([&](int j) { return j == k ? s : points[i][j]; }), i % 6); },
                    points[i][k]);
  });
  const auto [values, pull_back] =
      kc::vjp([=] { return kc::generate(count, [=](int i) { return f(points[i], i % 6); }); }, points);
  const auto [launched] = pull_back(kc::array(std::vector(count, 1.0)));

  Comparison comparison{seed};
  for (int place = 0; place < 4 * count; ++place) {
    const int i = place / 4, k = place % 4;
    const auto moved = [&](double step) {
      return f(points[i] + Point::from([&](int j) { return j == k ? step : 0; }), i % 6);
    };
    comparison.add("forward mode", place, forward(i, k), central_difference(moved), 1e-4);
    comparison.add("reverse mode", place, reverse[i][k], forward(i, k), 1e-8);
    comparison.add("the launch's adjoint", place, launched[i][k], forward(i, k), 1e-8);
  }
  return comparison.has_passed();
}

inline constexpr int size = 24;

inline void damp(Values x, Values y) {
  kc::parallel_for(size, [=](int i) { x[i] = std::sin(x[i]) * std::cos(0.1 * y[i]); });
}

inline kc::Array<const int> random_picks() {
  return kc::generate(size, [](int i) { return static_cast<int>(kc::Rng(7, i).next() % size); });
}

/// The launches may overwrite all three arrays, and the derivative is by the first two.
inline bool launches_agree(unsigned seed, const std::function<void(Values, Values, Values)>& launches) {
  const auto start = [&] {
    std::array<Values, 3> arrays{Values(size), Values(size), Values(size)};
    for (int i = 0; i < 3 * size; ++i) arrays[i / size][i % size] = 2.0 * kc::Rng(seed, i).uniform() - 1;
    return arrays;
  };
  const auto loss = [&](const std::array<Values, 3>& all) {
    launches(all[0], all[1], all[2]);
    return kc::sum<0>(size, [u = all[0], v = all[1], w = all[2]](int i) {
      return std::sin(u[i] + i) + std::sin(v[i] + 2 * i) * std::cos(w[i]);
    });
  };
  const std::array<Values, 3> recorded = start(), plain = start();
  const auto [value, du, dv] = kc::value_and_grad([&] { return loss(recorded); }, recorded[0], recorded[1]);

  Comparison comparison{seed};
  comparison.add("the function", 0, value, loss(plain)[0], 1e-9);
  for (int i = 0; i < 3 * size; ++i)
    comparison.add("what it leaves in the arrays", i, recorded[i / size][i % size], plain[i / size][i % size], 1e-9);
  for (int place = 0; place < 2 * size; ++place) {
    const auto moved = [&](double step) {
      const std::array<Values, 3> arrays = start();
      arrays[place / size][place % size] += step;
      return double{loss(arrays)[0]};
    };
    comparison.add("value_and_grad", place, (place < size ? du : dv)[place % size], central_difference(moved), 1e-4);
  }
  return comparison.has_passed();
}
