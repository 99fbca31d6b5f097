// C++17's special functions, and the complex ones. Run with `-s "*stay near*"` to see what each device reaches.
#include <cmath>
#include <complex>

#include "tests/dsl/kernels/support.hpp"
#include "tests/dsl/kernels/trials.hpp"

using namespace kc::test;

namespace {

constexpr int samples = 200;

/// Each function of an order `n` below 8, an `x` in an interval and a `y` between 0.1 and 0.9, and its bound in units
/// of epsilon. A bound of 0 asks for the host's bits.
// clang-format off
#define FUNCTIONS(X) \
  X(assoc_laguerre(n, 2, x), 0, 10, 0) X(assoc_legendre(n + 2, 2, x), -1, 1, 0) X(hermite(n, x), -5, 5, 0) \
  X(laguerre(n, x), 0, 10, 0) X(legendre(n, x), -1, 1, 0) X(hypot(x, y, T(n)), -9, 9, 0) \
  X(comp_ellint_1(x), -0.99, 0.99, 16) X(comp_ellint_2(x), -0.99, 0.99, 16) X(comp_ellint_3(x, y), -0.99, 0.99, 16) \
  X(ellint_1(y, x), -5, 5, 32) X(ellint_2(y, x), -5, 5, 32) X(ellint_3(y, y, x), -5, 5, 32) \
  X(beta(x, y), 0.1, 10, 128) X(expint(x), -10, 10, 32) X(riemann_zeta(x), -9, 30, 1024) \
  X(cyl_bessel_i(n * y, x), 0.1, 10, 128) X(cyl_bessel_j(n * y, x), 0.1, 20, 128) \
  X(cyl_bessel_k(n * y, x), 0.1, 10, 128) X(cyl_neumann(n * y, x), 0.1, 20, 128) \
  X(sph_bessel(n, x), 0.1, 20, 128) X(sph_neumann(n, x), 0.1, 20, 128) X(sph_legendre(n + 2, 2, x), 0, 3, 128)
// clang-format on

constexpr std::array trials{FUNCTIONS(AS_TRIAL)};

template <class T>
T evaluate(int function, unsigned n, T x, T y) {
  int number = 0;
  FUNCTIONS(AS_CHOICE)
  return 0;
}

template <class T>
std::array<std::complex<T>, 6> inverses(std::complex<T> z) {
  return {std::asin(z), std::acos(z), std::atan(z), std::asinh(z), std::acosh(z), std::atanh(z)};
}

}  // namespace

TEMPLATE_TEST_CASE("special functions stay near the host's", "", float, double) {
  using T = TestType;
  const kc::Array<T, 2> x(trials.size(), samples);
  const auto y = [](int i) { return T(0.1) + T(i * 37 % samples) * T(0.8 / samples); };
  for (std::size_t f = 0; f < trials.size(); ++f)
    for (int i = 0; i < samples; ++i) x(f, i) = T(std::lerp(trials[f].low, trials[f].high, (i + 0.37) / samples));
  const int step = kc::Device().name().starts_with("cuda") ? 7 : 1;  // NVRTC takes seconds for each.
  for (int f = 0; f < std::ssize(trials); f += step) {
    const kc::Const only = f;  // All in one kernel, they would get no lanes on the cpu device, and no vector maths.
    const auto got = kc::generate(samples, [=](int i) { return evaluate(only, i % 8, x(f, i), y(i)); });
    T worst = 0;
    for (int i = 0; i < samples; ++i) {
      const T expected = evaluate(f, i % 8, x(f, i), y(i));
      const T error = std::abs(got[i] - expected) / std::max<T>(std::abs(expected), 1);
      worst = worse(worst, error);
    }
    INFO(trials[f].name);
    CHECK(worst / std::numeric_limits<T>::epsilon() <= trials[f].bound);
  }
}

TEST_CASE("a special function outside its domain is a fault") {
  const kc::Array<double> x(1);
  CHECK_THAT(fault_of<kc::CheckError>(1, [=](int i) { x[i] = std::laguerre(2, x[i] - 1); }), contains("domain_error"));
}

TEMPLATE_TEST_CASE("inverse complex functions stay near the true values", "", float, double) {
  using T = TestType;
  // Both sides of the cuts, and close to the branch points.
  const auto sizes = kc::array<T>({0, T(1e-20), T(1e-4), T(0.3), T(0.9999), T(1.0001), T(1.7), 30, T(1e20)});
  const auto part = [=](int i) { return i % 2 ? -sizes[i / 2] : sizes[i / 2]; };
  const int count = 2 * static_cast<int>(sizes.size());
  const auto got = kc::generate({count, count}, [=](int i, int j) { return inverses<T>({part(i), part(j)}); });
  for (std::size_t f = 0; f < 6; ++f) {
    long double worst = 0;
    for (int i = 0; i < count * count; ++i) {
      const auto exact = inverses<long double>({part(i / count), part(i % count)})[f];
      const long double error = std::abs(std::complex<long double>(got(i / count, i % count)[f]) - exact);
      if (error != 0) worst = worse(worst, error / std::abs(exact));
    }
    INFO("function " << f);
    CHECK(worst / std::numeric_limits<T>::epsilon() <= 6);
  }
}

TEST_CASE("div gives a quotient and a remainder") {
  const auto x = scrambled();
  check_against_host([=](int i) {
    const auto [quotient, rest] = std::div(x[i], i + 1);
    return std::array<long long, 4>{quotient, rest, std::div(x[i] * 9999999999L, -7L).rem, std::lldiv(x[i], 3).quot};
  });
}
