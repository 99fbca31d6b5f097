// With and without fast_math, each maths function keeps its domain and its results at 0, infinity and NaN.
#include <cmath>
#include <limits>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

// clang-format off
#define FUNCTIONS(F) \
  F(acos(x)) F(acosh(x)) F(asin(x)) F(asinh(x)) F(atan(x)) F(atanh(x)) F(cbrt(x)) F(ceil(x)) F(cos(x)) F(cosh(x)) \
  F(erf(x)) F(erfc(x)) F(exp(x)) F(exp2(x)) F(expm1(x)) F(fabs(x)) F(floor(x)) F(lgamma(x)) F(log(x)) F(log10(x)) \
  F(log1p(x)) F(log2(x)) F(logb(x)) F(nearbyint(x)) F(rint(x)) F(round(x)) F(sin(x)) F(sinh(x)) F(sqrt(x)) F(tan(x)) \
  F(tanh(x)) F(tgamma(x)) F(trunc(x)) \
  F(atan2(x, y)) F(copysign(x, isnan(y) ? 1 : y)) F(fdim(x, y)) F(fmax(x, y) + 1) F(fmin(x, y) + 1) F(fmod(x, y)) \
  F(hypot(x, y)) F(nextafter(x, y)) F(pow(x, y)) F(remainder(x, y)) F(x / y) \
  F(ldexp(x, 2000)) F(ldexp(x, -2000)) F(ldexp(ldexp(x, -1000), 2000)) F(frexp(x, &exponent)) F(modf(x, &whole)) \
  F(pow(x, T(2))) F(pow(x, T(3))) F(pow(x, T(-1))) F(pow(x, T(0.5))) F(pow(x, T(-0.5))) F(pow(x, T(2.5))) \
  F(pow(x, T(0))) F(pow(T(1), x)) F(pow(T(2), x)) F(pow(T(10), x)) F(pow(T(-2), x)) \
  F(1 / x) F(1 / sqrt(x)) F(y / sqrt(x)) F(2 / (x * sqrt(x))) F(2 / cube(sqrt(x))) F(cube(1 / sqrt(x))) \
  F(1 / (x * x * sqrt(x))) F(1 / (1 + exp(-x))) F(T(isnan(x) + 2 * isinf(x) + 4 * isfinite(x)))
// clang-format on

#define NAME(call) #call,
constexpr std::array names{FUNCTIONS(NAME)};

template <class T>
T cube(T x) {
  return x * x * x;
}

/// One kernel holds all the functions, since compiling is most of this test's time.
template <class T>
T apply(int function, T x, T y) {
  using namespace std;
  constexpr int first = __COUNTER__ + 1;
  int exponent = 0;
  T whole = 0;
  switch (function) {
#define CASE(call) \
  case __COUNTER__ - first: return call;
    FUNCTIONS(CASE)
    default: return 0;
  }
}

template <class T>
bool agrees(T got, T expected, bool fast_math) {
  if (std::isnan(expected)) return std::isnan(got);
  if (std::isinf(expected)) return got == expected;
  if (expected == 0) return got == 0 && std::signbit(got) == std::signbit(expected);
  const T flushed = fast_math ? 4 * std::numeric_limits<T>::min() : 4 * std::numeric_limits<T>::denorm_min();
  const T error = fast_math ? T(1e-3) : 16 * std::numeric_limits<T>::epsilon();
  return std::abs(got - expected) <= error * std::abs(expected) + flushed;
}

/// With `is_uniform`, all the lanes of a vector have the same arguments, for which the cpu device has other code.
template <class T, bool is_uniform>
void check_special_values(bool fast_math) {
  constexpr T infinity = std::numeric_limits<T>::infinity();
  const kc::Array<const T> values = kc::array<T>({0, T(-0.0), infinity, -infinity, std::numeric_limits<T>::quiet_NaN(),
                                                  1, -1, 2, -2, 3, -3, 0.5, -0.5, -2.5, 200.25, -200.25});
  const int count = static_cast<int>(values.size());
  const auto value_at = [=](int function, int i, int j) {
    return is_uniform ? apply(function, values[i % count], values[i / count]) : apply(function, values[j], values[i]);
  };
  const kc::Array<const T, 3> got =
      kc::generate({std::ssize(names), is_uniform ? count * count : count, count}, value_at, {.fast_math = fast_math});
  for (int function = 0; function < got.extent(0); ++function) {
    for (int i = 0; i < got.extent(1); ++i) {
      for (int j = 0; j < (is_uniform ? 1 : count); ++j) {
        if (agrees(got(function, i, j), value_at(function, i, j), fast_math)) continue;
        FAIL_CHECK(names[function] << (fast_math ? " under fast_math" : "")
                                   << " at x = " << values[is_uniform ? i % count : j]
                                   << ", y = " << values[is_uniform ? i / count : i] << " is " << got(function, i, j)
                                   << ", not " << value_at(function, i, j));
      }
    }
  }
  CHECK(got.extent(0) == std::ssize(names));
}

}  // namespace

TEMPLATE_TEST_CASE("maths functions keep their special values", "", float, double) {
  check_special_values<TestType, false>(false);
  check_special_values<TestType, false>(true);
  check_special_values<TestType, true>(true);
}

TEST_CASE("an inverse root under fast_math is accurate, and right at its limits") {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const kc::Array<float> squares(1000);
  for (int i = 0; i < squares.size(); ++i) squares[i] = std::ldexp(1 + float(i) / 1000, i % 60 - 30);
  squares[5] = 0;
  squares[999] = infinity;
  const auto powers = [=](int i) { return std::array{1 / std::sqrt(squares[i]), 3 / cube(std::sqrt(squares[i]))}; };
  const auto got = kc::generate(squares.size(), powers, {.fast_math = true});
  for (int i = 0; i < squares.size(); ++i)
    for (int k = 0; k < 2; ++k)
      if (got[i][k] != powers(i)[k]) CHECK(got[i][k] == Approx(powers(i)[k]).epsilon(2e-6));
  CHECK(got[5] == std::array{infinity, infinity});
  CHECK(got[999] == std::array{0.F, 0.F});
}
