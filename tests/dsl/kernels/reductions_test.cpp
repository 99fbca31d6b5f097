#include "tests/dsl/kernels/support.hpp"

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
  CHECK_THROWS_WITH(kc::sum(5001, [=](int i) { return x[i]; }),
                    contains("index 5000 is outside 'x'") && contains("launch index (5000)"));
}

TEST_CASE("a total may hold arrays, bools and bit-fields, and its combining function may read arrays") {
  struct Tally {
    std::array<short, 5> counts;
    bool any_large;
    unsigned seen : 5;
  };
  const auto x = scrambled(777), weights = counting<int>(5, 1);
  const auto add = [=](Tally a, const Tally& b) {
    for (int k = 0; k < weights.size(); ++k) a.counts[weights[k] - 1] += b.counts[k];
    return Tally{a.counts, a.any_large || b.any_large, unsigned(a.seen | b.seen)};
  };
  const auto tally = [=](int i) {
    Tally one{{}, x[i] == 100, 1U << i % 4};
    one.counts[std::abs(x[i]) % 5] = 1;
    return one;
  };
  Tally expected{};
  for (int i = 0; i < x.size(); ++i) expected = add(expected, tally(i));
  const Tally total = kc::reduce(x.size(), Tally{}, add, tally);
  CHECK(total.counts == expected.counts);
  CHECK(total.any_large);
  CHECK(total.seen == 15);
}

TEST_CASE("a total may be too large for registers") {
  using Bins = std::array<int, 1000>;
  const auto add = [](Bins a, const Bins& b) {
    for (std::size_t k = 0; k < a.size(); ++k) a[k] += b[k];
    return a;
  };
  const auto count = [&](int end) {
    return kc::reduce(kc::range({0, -5}, {3, end}), Bins{}, add, [](int y, short x) {
      Bins one{};
      one[x + 5] = y + 1;
      return one;
    });
  };
  Bins expected{};
  CHECK(count(-5) == expected);
  std::fill_n(expected.begin(), 305, 6);
  CHECK(count(300) == expected);
  CHECK_THROWS_AS(count(40000), kc::ShapeError);
}

TEST_CASE("the order of a float sum depends on neither the strides nor the guard") {
  static constexpr int n = 50021;
  const auto spread = kc::generate(2 * n, [](int i) { return kc::Rng(1, i / 2).normal(); });
  const auto total = [](kc::Array<const float> x, int shift) {
    return kc::sum(n, [=](int i) { return x[std::min<kc::Index>(i + shift, x.size() - 1)]; });
  };
  const auto x = spread.slice(0, 2 * n, 2).copy();
  CHECK(total(spread.slice(0, 2 * n, 2), 0) == total(x, 0));
  const auto shifted = kc::generate(n, [=](int i) { return x[std::min(i + 9000, n - 1)]; });
  CHECK(total(x, 9000) == total(shifted, 0));
}

TEST_CASE("a total can stay in an array, which the same launch may read") {
  const auto x = counting<float>(100), scalars = kc::array<float>({2, -1, -1});
  kc::sum_into(scalars.slice(0, 1), x.size(), [=](int i) { return scalars[0] * x[i]; });
  kc::reduce_into(
      scalars.slice(1, 2), {10, 10}, 0.0F, [](float a, float b) { return std::max(a, b); },
      [=](int y, int k) { return x[10 * y + k]; });
  const auto nothing = [=](kc::Array<float> result) { kc::sum_into(result, 0, [=](int i) { return x[i]; }); };
  nothing(scalars.slice(2, 3));
  CHECK(scalars.to_vector() == std::vector<float>{9900, 99, 0});
  CHECK_THROWS_AS(nothing(scalars), kc::ShapeError);
}

TEST_CASE("a range stands where a shape does") {
  const auto x = counting<int>(50);
  CHECK(kc::sum(kc::range(-3, 40U), [](int i) { return i; }) == 780 - 6);
  CHECK(kc::sum(kc::range(5, 2), [](int i) { return i; }) == 0);
  CHECK(kc::generate(kc::range({-1, 4}, {1, 6}), [](int y, short k) { return 10 * y + k; }).to_vector() ==
        std::vector{-6, -5, 4, 5});
  const auto double_from = [=](kc::Index begin, kc::Index end) {
    kc::parallel_for(kc::range(begin, end), [=](std::uint8_t i) { x[i] *= 2; });
    kc::sync();
  };
  double_from(1, 49);
  CHECK((x[48] == 96 && x[49] == 49));
  CHECK_THROWS_WITH(double_from(40, 51), contains("launch index (50)"));
  CHECK_THROWS_AS(double_from(-1, 3), kc::ShapeError);
  CHECK_THROWS_AS(double_from(250, 257), kc::ShapeError);
  CHECK_THROWS_AS(kc::range(INT64_MIN, 1), kc::ShapeError);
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
