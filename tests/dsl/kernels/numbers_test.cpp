#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

TEMPLATE_TEST_CASE("integer arithmetic", "", std::int8_t, std::uint16_t, std::int32_t, std::uint32_t, std::int64_t,
                   std::uint64_t) {
  using T = TestType;
  const kc::Array<T> x(size);
  for (int i = 0; i < size; ++i) x[i] = static_cast<T>((i + 1) * 0x9E3779B97F4A7C15 >> i % 9 * 7);
  check_against_host([=](int i) {
    const T a = x[i], b = static_cast<T>(x[(i + 5) % size] | 2);
    T stepped = a;
    stepped >>= i % 7;
    return std::array<T, 9>{T(a / b), T(a % b),       T(a / 7),
                            T(a % 8), stepped,        T(~a ^ (b & 5)),
                            T(a < b), std::min(a, b), T(double(a) / 4 + float(b % 9))};
  });
}

TEST_CASE("what C++ leaves undefined is the same everywhere") {
  const auto n = kc::array({INT32_MAX, INT32_MIN, -1, 33});
  CHECK(kc::generate(size, [=](int i) {
          return std::array{n[i / 99] + 1, n[i / 99 + 1] / n[2], n[1] % n[i / 99 + 2], 3 << n[3], -8 >> n[3]};
        })[9] == std::array{INT32_MIN, INT32_MIN, 0, 6, -4});
  const auto reals = kc::array<float>({3e9F, -3e9F, NAN, -2.9F, 1e30F, 200.5F});
  const auto as = [=]<class T>(T) {
    return kc::generate(6, [=](int i) { return static_cast<T>(reals[i]); }).to_vector();
  };
  CHECK(as(0) == std::vector{INT32_MAX, INT32_MIN, 0, -2, INT32_MAX, 200});
  CHECK(as(0U) == std::vector<unsigned>{3000000000, 0, 0, 0, UINT32_MAX, 200});
  CHECK(as(0L) == std::vector<long>{3000000000, -3000000000, 0, -2, INT64_MAX, 200});
  CHECK(as(std::int8_t{}) == std::vector<std::int8_t>{127, -128, 0, -2, 127, 127});
}

TEMPLATE_TEST_CASE("floats fuse where Clang fuses, and nowhere else", "", float, double) {
  using T = TestType;
  const auto x = kc::generate(size + 3, [](int i) { return T(1) / T(i + 3) + T(i % 5); });
  check_against_host([=](int i) {
    const T a = x[i], b = x[i + 1], c = x[i + 2], d = x[i + 3], product = a * b;
    T sum = c, rest = d;
    sum += a * b;
    rest -= a * c;
    return std::array{a * b + c, c - a * b,           a * b - c * d, -(a * b) + c,     product + c,    sum,
                      rest,      T(0.1) * T(3.3) + a, a * b * c + d, std::sqrt(a) / b, (a + b) * c - d};
  });
}

TEST_CASE("fusion sees through what Clang sees through") {
  static constexpr float k[]{0.1F, 3.3F};
  const auto x = kc::generate(size + 2, [](int i) { return 1.0F / float(i + 3); });
  check_against_host([=](int i) {
    const float a = x[i], b = x[i + 1], c = -a * b * 1.0001F;
    int count = 0;
    return std::array{k[0] * k[1] - a, float{a * b} + c, (size > 0 ? a * b : a) + c, (++count, a * b) + c,
                      float(count)};
  });
}

TEMPLATE_TEST_CASE("16-bit floats", "", kc::half, kc::bfloat16) {
  using T = TestType;
  const auto x = scrambled();
  check_against_host([=](int i) {
    T a = x[i] * 1e-7 * i * i * i * i, b = i + 0.1F;
    a += b * a - 3;
    return std::array{(a / b).bits(), T(-a * 0.5F).bits(), T(x[i] * 1e-7F).bits(), T(x[i] * 1e3).bits(),
                      std::uint16_t(a < b)};
  });
}
