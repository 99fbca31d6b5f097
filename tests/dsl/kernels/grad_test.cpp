// grad, jacobian and with_gradient. tests/compiler/random has random control flow.
#include <kernelc/autodiff.hpp>

#include <complex>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;
using Pair = kc::Vec<double, 2>;

namespace {

/// The value of a kernel's one index.
template <class F>
auto in_kernel(F f) {
  const auto one = kc::array({1.0});
  return kc::generate(1, [=](int) { return f(one[0]); }).to_vector()[0];
}

std::array<double, 38> maths(Pair p) {
  const auto [x, y] = p;
  using namespace std;
  return {acos(x),
          acosh(y),
          asin(x),
          asinh(x),
          atan(x),
          atan2(x, y),
          atanh(x),
          cbrt(x),
          cos(x),
          cosh(x),
          erf(x),
          erfc(x),
          exp(x),
          exp2(x),
          expm1(x),
          fmod(y, x),
          hypot(x, y),
          lgamma(x) + lgamma(-y),
          log(x),
          log10(x),
          log1p(x),
          log2(x),
          logb(y),
          nextafter(x, y),
          pow(x, y),
          remainder(y, x),
          sin(x),
          sinh(x),
          tan(x),
          tanh(x),
          tgamma(y),
          sqrt(x) / y,
          fma(x, y, x),
          copysign(x, -y),
          floor(y) * abs(-x),
          fmin(x, y) - 2 * fmax(x, y),
          ldexp(x, 3),
          arg(complex(x, y) * exp(complex(y, x)))};
}

}  // namespace

TEST_CASE("each maths function has its derivative") {
  const Pair at{0.37, 1.7};
  const auto slopes = in_kernel([=](double one) { return kc::jacobian(maths, at * one); });
  for (std::size_t function = 0; function < slopes.size(); ++function) {
    for (const Pair step : {Pair{1e-6, 0}, Pair{0, 1e-6}}) {
      CAPTURE(function, step[0]);
      CHECK(2 * dot(slopes[function], step) ==
            Approx(maths(at + step)[function] - maths(at - step)[function]).epsilon(1e-7).margin(1e-14));
    }
  }
}

TEST_CASE("complex functions and lerp are smooth where their code has a special case") {
  const auto functions = [](Pair p) {
    using namespace std;
    const complex z(p[0], p[1]);
    const array values{
        exp(z),   sqrt(z), log(z),         pow(z, z) + pow(z, 2.5) + pow(2.0, z) + pow(z, 3),
        asin(z),  acos(z), atan(z),        asinh(z),
        atanh(z), tanh(z), acosh(z + 2.0), complex(lerp(1.0, 3 + p[1], 0.5 + p[0]), lerp(1.5 + p[0], 2 + p[1], 0.3))};
    return bit_cast<array<double, 24>>(values);
  };
  for (const Pair at : {Pair{0.5, 0}, Pair{0.5, -0.0}, Pair{0, 0.5}, Pair{-0.0, -0.5}, Pair{0.7, 0.7}}) {
    const auto slopes = in_kernel([=](double one) { return kc::jacobian(functions, at * one); });
    for (std::size_t function = 0; function < slopes.size(); ++function) {
      for (const Pair step : {Pair{1e-6, 0}, Pair{0, 1e-6}}) {
        CAPTURE(at[0], at[1], function, step[0]);
        CHECK(2 * dot(slopes[function], step) ==
              Approx(functions(at + step)[function] - functions(at - step)[function]).epsilon(1e-7).margin(1e-14));
      }
    }
  }
}

TEST_CASE("a branch that was not taken adds no NaN") {
  const auto f = [](Pair p) {
    const double root = std::sqrt(p[0]), ratio = p[1] / p[0];
    return (p[0] > 0 ? root * ratio : 3 * p[1]) + std::pow(p[0], 2);
  };
  CHECK(in_kernel([=](double one) { return kc::grad(f, Pair{0, one}); }) == Pair{0, 3});
  CHECK(in_kernel([=](double one) { return kc::grad([=](double x) { return f({x, x}); }, -one); }) == 1);
}

TEST_CASE("derivatives nest, and each keeps to its own variable") {
  CHECK(in_kernel([](double one) {
          return kc::grad([](double x) { return x * kc::grad([=](double y) { return x + y; }, 1.0); }, one);
        }) == 1);
  const auto power = [n = 3](Pair p) {
    double product = 1;
    for (int k = 0; k < n; ++k) product *= p[0] - p[1];
    return product * p[0];
  };
  const auto hessian = [=](Pair p) { return kc::jacobian([=](Pair q) { return kc::grad(power, q); }, p); };
  CHECK(in_kernel([=](double one) { return hessian({2, one}); }) == std::array{Pair{18, -15}, Pair{-15, 12}});
  CHECK(in_kernel([=](double one) { return kc::jacobian(hessian, Pair{2, one})[0][1]; }) == Pair{-24, 18});
  // The inner gradient is 0 here, and its slope is not.
  CHECK(in_kernel([](double one) {
          return kc::grad(
              [](Pair p) { return kc::grad([](Pair q) { return std::pow(std::sin(q[0]) * q[1], 2); }, p)[0]; },
              Pair{0, one});
        }) == Pair{2, 0});
}

TEST_CASE("a loop of any length is reversed") {
  const auto lengths = kc::array({0, 1, 255, 256, 257, 40'000});
  const auto slopes = kc::generate(lengths.size(), [=](int i) {
    const auto f = [&](Pair p) {
      for (int k = 0; k < lengths[i]; ++k) p[0] *= p[1];
      return p[0];
    };
    return kc::grad(f, Pair{2, 1.0001});
  });
  for (int i = 0; i < lengths.size(); ++i)
    CHECK(slopes[i][1] == Approx(2 * lengths[i] * std::pow(1.0001, lengths[i] - 1)).epsilon(1e-9));
}

TEST_CASE("a gradient has the type of its point") {
  struct Mixed {
    float mass;
    int count;
    kc::half charge;
    kc::bfloat16 spin;
    double weights[2];
  };
  const Mixed got = in_kernel([](double one) {
    const auto f = [](const Mixed& m) {
      return m.mass * m.count + -m.charge * m.spin * m.spin + m.weights[m.count % 2] * kc::half(m.weights[0]);
    };
    return kc::grad(f, Mixed{1, static_cast<int>(3 * one), 2, 4, {5, 6}});
  });
  CHECK(std::array<double, 6>{got.mass, double(got.count), got.charge, got.spin, got.weights[0], got.weights[1]} ==
        std::array<double, 6>{3, 0, -16, -16, 6, 5});
}

TEST_CASE("what the function does besides is done once") {
  const kc::Array<int> calls(1);
  const kc::Array<double> slope = kc::generate(1, [=](int) {
    double history[4]{1, 2, 3, 4};
    const auto f = [&](Pair p) {
      for (int k = calls[0]++; k < 0; ++k) p[0] = 0;
      return p[0] * p[1];
    };
    const auto g = [&](Pair p) {
      for (int k = 0; k < 3 * calls[0]; ++k) history[k + 1] *= history[k] * p[0];
      return history[3];
    };
    const double first = kc::grad([&](double x) { return f({x, 2}); }, 1.0), second = kc::grad(g, Pair{1, 0})[0];
    return first + second + history[3];
  });
  CHECK(calls[0] == 1);
  CHECK(slope[0] == 2 + 72 + 24);
}

TEST_CASE("with_gradient replaces the derivative, and not the value") {
  const auto rounded =
      kc::with_gradient([](double x) { return std::round(x); }, [](double x, double seed) { return seed * x; });
  const auto bits = kc::with_gradient(
      [](double x, int n, double y) {
        return std::bit_cast<double>(std::bit_cast<std::int64_t>(x) + (std::int64_t{n} << 52)) * y;
      },
      [](double x, int n, double y, double seed) { return std::pair(seed * (1 << n) * y, seed * (1 << n) * x); });
  CHECK(rounded(2.4) == 2);
  CHECK(in_kernel([=](double one) { return rounded(2.4 * one); }) == 2);
  CHECK(in_kernel([=](double one) { return kc::grad([=](double x) { return 3 * rounded(x); }, 2.5 * one); }) == 7.5);
  CHECK(in_kernel([=](double one) {
          return kc::grad([=](double x) { return kc::grad([=](double y) { return rounded(y) * rounded(y); }, x); },
                          2 * one);
        }) == 12);
  const auto twice = [=, n = 2](Pair p) {
    for (int k = 0; k < n; ++k) p[0] = bits(p[0], k + 1, p[1]);
    return p[0];
  };
  CHECK(in_kernel([=](double one) { return kc::grad(twice, Pair{3, 5 * one}); }) == Pair{200, 240});
}

TEST_CASE("grad says that it needs a kernel") {
  CHECK_THROWS_WITH(kc::grad([](double x) { return x; }, 1.0), contains("only in a kernel"));
}
