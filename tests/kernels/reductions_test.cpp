#include "tests/kernels/support.hpp"

using namespace kc::test;

TEST_CASE("sum visits each index once, whatever the shape") {
  for (const kc::Index n : {0, 1, 31, 33, 2049, 100003})
    CHECK(kc::sum(n, [](int i) { return i + 1; }) == n * (n + 1) / 2);
  for (const kc::Shape<3> shape : {kc::Shape<3>{2, 3, 4100}, {700, 5, 1}, {4, 0, 4}}) {
    const kc::Index n = shape[0] * shape[1] * shape[2];
    CHECK(kc::sum(shape, [=](int z, auto y, short x) { return (z * shape[1] + y) * shape[2] + x + 1; }) ==
          n * (n + 1) / 2);
  }
  CHECK(kc::sum({3, 5}, [](int y, int x) { return y == x; }) == 3);
  CHECK(kc::sum(5000, [](int) { return kc::half(1); }) == 5000);
  CHECK_THROWS_AS(kc::sum(257, [](std::uint8_t i) { return i; }), kc::ShapeError);
  CHECK_THROWS_AS(kc::sum({-1, -1}, [](int, int) { return 1; }), kc::ShapeError);
}

TEST_CASE("a float sum does not stall") {
  constexpr int n = 3'000'000;
  const float total = kc::sum(n, [](int) { return 0.1F; });
  CHECK(std::abs(total / (double{0.1F} * n) - 1) < 4e-6);
}

TEST_CASE("reduce takes structs, and reports faults") {
  struct Peak {
    int value, at;
  };
  const auto x = scrambled(5000);
  x[4001] = x[77] = 500;
  const auto first_largest = [](Peak a, Peak b) {
    return b.value > a.value || (b.value == a.value && b.at < a.at) ? b : a;
  };
  CHECK(kc::reduce(x.size(), Peak{-1000, 0}, first_largest, [=](int i) { return Peak{x[i], i}; }).at == 77);
  CHECK_THROWS_WITH(kc::sum(5001, [=](int i) { return x[i]; }), contains("index 5000 is outside 'x'"));
}

TEST_CASE("scans keep the order of their values") {
  const int n = GENERATE(0, 1, 256, 257, 70001);
  const auto x = scrambled(n);
  const auto last_odd = [](int a, int b) { return b % 2 ? b : a; };
  std::vector<int> values = x.to_vector(), expected(n);
  std::partial_sum(values.begin(), values.end(), expected.begin(), last_odd);
  CHECK(kc::inclusive_scan(x, last_odd).to_vector() == expected);
  std::exclusive_scan(values.begin(), values.end(), expected.begin(), 0);
  CHECK(kc::exclusive_scan(x, 0, std::plus<>()).to_vector() == expected);
}
