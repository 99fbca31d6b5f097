// The elementary functions in long double.
#include <cmath>
#include <limits>

#include "tests/dsl/kernels/support.hpp"

namespace {

using Limits = std::numeric_limits<long double>;

std::vector<long double> arguments() {
  std::vector<long double> all{
      0, 1, 2, 3, 1e-30L, 1e-4000L, 1 + 1e-12L, 1 - 1e-12L, 700, 11000, 1e9L, Limits::infinity(), Limits::quiet_NaN()};
  kc::Rng rng(1, 0);
  for (int i = 0; i < 40; ++i) all.push_back(std::exp(1.5L * rng.normal()));
  for (const long double x : std::vector(all)) all.push_back(-x);
  return all;
}

/// Compares `f(x, y)` with the host's, at each argument, and with a few values of y.
template <class F>
void check_error(const char* name, int most_ulps, F f) {
  const std::vector<long double> x = arguments(), y{0, -1, 2, 3, 0.37L, -41.5L, Limits::infinity()};
  const auto got = kc::generate({std::ssize(x), std::ssize(y)}, [&](int i, int j) { return f(x[i], y[j]); });
  for (int at = 0; at < got.size(); ++at) {
    const int i = at / int(y.size()), j = at % int(y.size());
    const long double expected = f(x[i], y[j]), value = got(i, j);
    CAPTURE(name, x[i], y[j], expected, value, (value - expected) / expected / Limits::epsilon());
    const bool is_close =
        value == expected || std::abs(value - expected) <= most_ulps * Limits::epsilon() * std::abs(expected);
    REQUIRE((std::isnan(expected) ? std::isnan(value) : is_close && std::signbit(value) == std::signbit(expected)));
  }
}

}  // namespace

#define CHECK_ERROR(name) check_error(#name, 4, [](long double x, long double) { return std::name(x); })

TEST_CASE("the elementary functions in long double are within a few ULP") {
  CHECK_ERROR(exp);
  CHECK_ERROR(exp2);
  CHECK_ERROR(expm1);
  CHECK_ERROR(log);
  CHECK_ERROR(log2);
  CHECK_ERROR(log10);
  CHECK_ERROR(log1p);
  CHECK_ERROR(sin);
  CHECK_ERROR(cos);
  CHECK_ERROR(tan);
  CHECK_ERROR(asin);
  CHECK_ERROR(acos);
  CHECK_ERROR(atan);
  CHECK_ERROR(sinh);
  CHECK_ERROR(cosh);
  CHECK_ERROR(tanh);
  CHECK_ERROR(asinh);
  CHECK_ERROR(acosh);
  CHECK_ERROR(atanh);
  CHECK_ERROR(cbrt);
  check_error("atan2", 4, [](long double x, long double y) { return std::atan2(x, y); });
  check_error("hypot", 4, [](long double x, long double y) { return std::hypot(x, y); });
  check_error("pow", 4 + 42, [](long double x, long double y) { return std::pow(x, y); });  // The error grows with y.
}
