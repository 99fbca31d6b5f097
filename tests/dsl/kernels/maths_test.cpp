// The bounds here are those of docs/accuracy.md. Run with `-s "*ULP*"` to see what each device reaches.
#include <cmath>

#include "tests/dsl/kernels/support.hpp"
#include "tests/dsl/kernels/trials.hpp"

using namespace kc::test;

namespace {

constexpr int samples = 20000;

/// Each function, the interval that it is tried on, and its bound in ULP.
// clang-format off
#define FUNCTIONS(X) \
  X(acos(x), -1, 1, 4) X(acosh(x), 1, 100, 4) X(asin(x), -1, 1, 4) \
  X(asinh(x), -100, 100, 4) X(atan(x), -20, 20, 4) X(atan2(x, y), -5, 5, 4) \
  X(atanh(x), -0.999, 0.999, 4) X(cbrt(x), -100, 100, 4) X(cos(x), -100, 100, 4) \
  X(cosh(x), -20, 20, 4) X(erf(x), -4, 4, 4) X(erfc(x), -4, 8, 5) \
  X(exp(x), -80, 80, 4) X(exp2(x), -100, 100, 4) X(expm1(x), -2, 2, 4) \
  X(hypot(x, y), -100, 100, 4) X(lgamma(x), 3, 100, 6) X(log(x), 1e-3, 100, 4) \
  X(log10(x), 1e-3, 100, 4) X(log1p(x), -0.9, 10, 4) X(log2(x), 1e-3, 100, 4) \
  X(pow(x, y), 0.1, 10, 4) X(sin(x), -100, 100, 4) X(sinh(x), -20, 20, 4) \
  X(tan(x), -100, 100, 4) X(tanh(x), -10, 10, 4) X(tgamma(x), 0.1, 30, 10)
// clang-format on

constexpr std::array trials{FUNCTIONS(AS_TRIAL)};

template <class T>
T evaluate(int function, T x, T y) {
  int number = 0;
  FUNCTIONS(AS_CHOICE)
  return 0;
}

}  // namespace

TEMPLATE_TEST_CASE("maths functions keep their ULP bounds", "", float, double) {
  using T = TestType;
  const kc::Array<T, 2> x(trials.size(), samples);
  for (std::size_t f = 0; f < trials.size(); ++f) {
    kc::Rng rng(f, 0);
    for (T& value : x[f])
      value = static_cast<T>(std::lerp(trials[f].low, trials[f].high, (rng.next() + rng.uniform()) * 0x1p-32));
  }
  const auto got = kc::generate(x.shape(), [=](int f, int i) { return evaluate(f, x(f, i), x(f, samples - 1 - i)); });
  for (int f = 0; f < std::ssize(trials); ++f) {
    long double worst = 0;
    for (int i = 0; i < samples; ++i) {
      const auto exact = evaluate<long double>(f, x(f, i), x(f, samples - 1 - i));
      const long double error =
          std::abs(got(f, i) - exact) / std::ldexp(1.0L, std::ilogb(exact) + 1 - std::numeric_limits<T>::digits);
      worst = worse(worst, error);
    }
    INFO(trials[f].name);
    CHECK(worst <= trials[f].bound);
  }
}

TEST_CASE("exp and log keep their bounds over all floats, and their special values") {
  const bool fast = GENERATE(false, true);
  if (fast && kc::Device().capabilities().compute_capability)
    return kc::test::skip("NVIDIA's fast exp and log have wider bounds");
  using Limits = std::numeric_limits<float>;
  std::vector<float> values{0,
                            -0.F,
                            1,
                            Limits::infinity(),
                            -Limits::infinity(),
                            Limits::quiet_NaN(),
                            Limits::max(),
                            Limits::denorm_min(),
                            88.72283F,
                            88.72284F,
                            -87.4F,
                            -100,
                            -103.9F,
                            -104};
  for (std::uint64_t bits = 0; bits >> 32 == 0; bits += 65521)
    values.push_back(std::bit_cast<float>(std::uint32_t(bits)));
  const auto x = kc::array(values);
  const auto got =
      kc::generate(x.size(), [=](int i) { return std::array{std::exp(x[i]), std::log(x[i])}; }, {.fast_math = fast})
          .to_vector();
  const auto is_near = [=](float value, double exact) {
    const auto rounded = static_cast<float>(exact);
    if (!std::isfinite(rounded)) return std::isnan(rounded) ? std::isnan(value) : value == rounded;
    if (fast && value == 0 && std::abs(exact) < 0x1p-125) return true;
    return std::abs(value - exact) <= 4 * std::ldexp(1.0, std::max(std::ilogb(exact), -126) - 23);
  };
  std::vector<float> wrong;
  for (std::size_t i = 0; i < values.size(); ++i)
    if (!is_near(got[i][0], std::exp(double{values[i]})) ||
        (!is_near(got[i][1], std::log(double{values[i]})) && !(fast && std::fpclassify(values[i]) == FP_SUBNORMAL)))
      wrong.push_back(values[i]);
  CHECK(wrong == std::vector<float>{});
  CHECK(got[0][0] == 1);
  CHECK(got[2][1] == 0);
}

TEST_CASE("powers of a square root are near the truth under fast_math, however they are spelt") {
  const auto powers = []<class T>(T square, T mass) {
    const T root = std::sqrt(square), inverse = 1 / root;
    return std::array{mass * inverse * inverse * inverse,     mass / (square * root),        1 / (root * root * root),
                      mass * mass / (square * square * root), mass / (root * square) / mass, square * inverse * mass,
                      mass / (square * root * root)};
  };
  const auto x = kc::generate(1001, [](int i) { return 1e-3F + 0.37F * static_cast<float>(i * i); });
  const auto got = kc::generate(1001, [=](int i) { return powers(x[i], x[1000 - i]); }, {.fast_math = true});
  double worst = 0;
  for (int i = 0; i < 1001; ++i)
    for (std::size_t k = 0; k < got[i].size(); ++k)
      worst = worse(worst, std::abs(got[i][k] / powers(double{x[i]}, double{x[1000 - i]})[k] - 1));
  CHECK(worst < 4e-6);
}

TEMPLATE_TEST_CASE("the rest of cmath is exact", "", float, double) {
  using T = TestType;
  using Limits = std::numeric_limits<T>;
  const auto x = kc::array<T>({0.5, -0.5, 2.5, -3.5, T(0.49999997), T(1e10), T(-7.3), T(100.1), Limits::min(),
                               Limits::denorm_min() * 6, 3, 1000});
  check_against_host(12, 12, [=](int i, int j) {
    const T a = x[i], b = x[j];
    int exponent = 0, quotient = 0;
    T whole = 0;
    const T fraction = std::frexp(a, &exponent), part = std::modf(a, &whole),
            rest = std::remquo(a, T(j + 0.5), &quotient);
    return std::array<T, 27>{std::floor(a),
                             std::ceil(a),
                             std::trunc(a),
                             std::round(a),
                             std::rint(a),
                             std::nearbyint(a),
                             std::abs(a),
                             std::fmin(a, b),
                             std::fmax(a, b),
                             std::fdim(a, b),
                             std::copysign(a, b),
                             std::fma(a, b, a),
                             std::fmod(a, b),
                             std::remainder(a, b),
                             std::nextafter(a, b),
                             std::logb(a),
                             T(std::ilogb(a)),
                             std::ldexp(a, j * 9 - 60),
                             std::scalbn(a, -j),
                             T(std::lround(a)),
                             T(std::llrint(a)),
                             fraction + exponent,
                             part,
                             whole,
                             rest,
                             T(quotient % 8),
                             std::lerp(a, b, T(0.25))};
  });
  const auto special =
      kc::array<T>({0, -T(0), 1, Limits::denorm_min(), Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()});
  check_against_host(7, 7, [=](int i, int j) {
    const T a = special[i], b = special[j];
    return std::array<int, 9>{std::isnan(a),     std::isinf(a),          std::isfinite(a),
                              std::isnormal(a),  std::signbit(a),        std::fpclassify(a),
                              std::isless(a, b), std::isunordered(a, b), std::isnan(std::fmax(a, b))};
  });
}

TEST_CASE("ldexp is exact from one end of a double's range to the other") {
  const auto values = kc::array({1.0, -0x1.fffffffffffffp1023, 0x1.8p-1073, 0x1.0000000000001p-1022, 0.3});
  const auto scaled = [=](int i, int j) { return std::bit_cast<std::uint64_t>(std::ldexp(values[i], j - 2200)); };
  const auto got = kc::generate({values.size(), 4400}, scaled);
  int wrong = 0;
  for (int i = 0; i < got.size(); ++i) wrong += got(i / 4400, i % 4400) != scaled(i / 4400, i % 4400);
  CHECK(wrong == 0);
}
