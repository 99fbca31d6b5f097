#include <kernelc/blas.hpp>

#include <thread>

#include "tests/dsl/library/support.hpp"

namespace kc::test {
namespace {

constexpr double nan = std::numeric_limits<double>::quiet_NaN(), inf = std::numeric_limits<double>::infinity();

/// `size` whole numbers, `step` apart among NaNs.
template <class T>
struct Spaced {
  Array<T> all, view;

  Spaced(Index size, Index step) : all(size * std::abs(step) + 2) {
    all.fill(T(nan));
    view = (step > 0 ? all : reversed(all)).slice(1, all.size() - 1, std::abs(step));
    view.assign(whole_numbers<T>(9, size));
  }

  bool gaps_are_untouched() const {
    return std::ranges::count_if(values(all), [](double v) { return std::isnan(v); }) == all.size() - view.size();
  }
};

TEMPLATE_TEST_CASE("level 1 follows its formulas on strided and reversed views", "[blas]", half, float, double) {
  using T = TestType;
  const Index n = GENERATE(0, 1, 67, 2500);
  const auto [x_step, y_step] = GENERATE(std::pair(1, 1), std::pair(-1, 3), std::pair(2, -3));
  CAPTURE(n, x_step, y_step);
  const Spaced<T> first(n, x_step), second(n, y_step);
  const Array<T> x = first.view, y = second.view;
  Values u = values(x), v = values(y);

  const double dot = std::inner_product(u.begin(), u.end(), v.begin(), 0.0);
  CHECK(blas::dot(x, y) == dot);
  CHECK(blas::asum(x) == std::accumulate(u.begin(), u.end(), 0.0, [](double s, double e) { return s + std::abs(e); }));
  CHECK(blas::nrm2(x) == std::sqrt(blas::Scalar<T>(std::inner_product(u.begin(), u.end(), u.begin(), 0.0))));
  CHECK(blas::iamax(x) == std::ranges::max_element(u, {}, [](double e) { return std::abs(e); }) - u.begin());

  // After each call, the vectors are the matrix (a b; c d) times what they were.
  const auto became = [&](double a, double b, double c, double d) {
    for (Index i = 0; i < n; ++i) std::tie(u[i], v[i]) = std::pair(a * u[i] + b * v[i], c * u[i] + d * v[i]);
    return values(x) == u && values(y) == v;
  };
  blas::axpy(2, x, y);
  CHECK(became(1, 0, 2, 1));
  blas::scal(-0.5, x);
  CHECK(became(-0.5, 0, 0, 1));
  blas::swap(x, y);
  CHECK(became(0, 1, 1, 0));
  blas::rot(x, y, 2, -1);
  CHECK(became(2, -1, 1, 2));
  const auto unread = static_cast<blas::Scalar<T>>(nan);
  blas::rotm(x, y, {-2, unread, unread, unread, unread});
  CHECK(became(1, 0, 0, 1));
  blas::rotm(x, y, {-1, 1, 2, -1, 0});
  CHECK(became(1, -1, 2, 0));
  blas::rotm(x, y, {0, unread, -1, 2, unread});
  CHECK(became(1, 2, -1, 1));
  blas::rotm(x, y, {1, -1, unread, unread, 2});
  CHECK(became(-1, 1, -1, 2));
  blas::copy(x, y);
  CHECK(became(1, 0, 1, 0));
  CHECK(first.gaps_are_untouched());
  CHECK(second.gaps_are_untouched());
}

TEST_CASE("sums are wider than their elements where BLAS says so", "[blas]") {
  const auto x = array<float>({4097, 1, -4096}), y = array<float>({4097, 0.25, 4098});
  CHECK(blas::dsdot(x, y) == 1.25);
  CHECK(blas::sdsdot(2, x, y) == 3.25);
  CHECK(blas::sdsdot(2, x.slice(0, 0), y.slice(0, 0)) == 2);

  const Array<half> large(100);
  large.fill(60000);
  CHECK(blas::asum(large) == 6e6);
  CHECK(close(blas::dot(large, large), 3.6e11, 1e-6));
  CHECK(close(blas::nrm2(large), 6e5, 1e-6));
  CHECK(blas::asum(array<bfloat16>({256, -1})) == 257);
}

TEMPLATE_TEST_CASE("nrm2 neither overflows nor underflows", "[blas]", float, double) {
  using T = TestType;
  using Limits = std::numeric_limits<T>;
  const Options options{.fast_math = GENERATE(false, true)};
  const auto norm = [&](T a, T b) { return blas::nrm2(array<T>({a, 0, b}), options); };
  for (int exponent = Limits::min_exponent - Limits::digits; exponent < Limits::max_exponent - 2; exponent += 5) {
    const T unit = std::ldexp(T{1}, exponent);
    REQUIRE(norm(3 * unit, -4 * unit) == 5 * unit);
  }
  CHECK(norm(Limits::max(), Limits::denorm_min()) == Limits::max());
  CHECK(norm(0, 0) == 0);
  CHECK(norm(inf, -inf) == inf);
  CHECK(std::isnan(norm(inf, nan)));
}

TEST_CASE("NaN, infinity and ties follow the reference", "[blas]") {
  CHECK(blas::iamax(array<double>({nan, inf, 5})) == 0);
  CHECK(blas::iamax(array<double>({1, nan, -5, 5})) == 2);
  CHECK(blas::iamax(array<double>({0, nan, 0})) == 0);
  const Array<double> ties(100'000);
  ties[70'001] = ties[40'007] = ties[40'038] = -1;
  CHECK(blas::iamax(ties) == 40'007);
  CHECK(blas::iamax(reversed(ties)) == 29'998);

  const auto x = array<double>({nan, inf, 1}), y = array<double>({1, 2, 3});
  blas::axpy(0, x, y);
  CHECK(values(y) == Values{1, 2, 3});
  blas::scal(0, x);
  CHECK((std::isnan(x[0]) && std::isnan(x[1]) && x[2] == 0));
}

TEST_CASE("overlapping vectors are read before they are written", "[blas]") {
  constexpr int n = 1000;
  const Array<float> a = whole_numbers<float>(9, n), head = a.slice(0, n - 1), tail = a.slice(1, n);
  const Values before = values(a);
  Values expected = before;
  SECTION("copy") {
    blas::copy(head, tail);
    for (int i = 1; i < n; ++i) expected[i] = before[i - 1];
  }
  SECTION("axpy") {
    blas::axpy(2, reversed(a), a);
    for (int i = 0; i < n; ++i) expected[i] += 2 * before[n - 1 - i];
  }
  SECTION("axpy on itself") {
    blas::axpy(2, a, a);
    for (double& value : expected) value *= 3;
  }
  SECTION("swap") {
    blas::swap(a, reversed(a));
    std::ranges::reverse(expected);
  }
  SECTION("rot, where x's values win") {
    blas::rot(tail, head, 2, 3);
    expected[0] = 2 * before[0] - 3 * before[1];
    for (int i = 1; i < n; ++i) expected[i] = 2 * before[i] + 3 * before[i - 1];
  }
  SECTION("two columns of a matrix, which need no copy") {
    const auto columns = a.reshape(n / 4, 4).transpose();
    CHECK(!detail::overlap(columns[3], columns[1]));
    blas::swap(columns[3], columns[1]);
    for (int i = 0; i < n; i += 4) std::swap(expected[i + 1], expected[i + 3]);
  }
  CHECK(values(a) == expected);
}

TEMPLATE_TEST_CASE("rotg", "[blas]", half, float, double) {
  using T = TestType;
  const auto gives = [](T a, T b, Values r_z_c_s) {
    T c, s;
    blas::rotg(a, b, c, s);
    return std::ranges::equal(Values{a, b, c, s}, r_z_c_s, [](double got, double expected) {
      return close(got, expected, 2 * std::numeric_limits<T>::epsilon());
    });
  };
  const double root = std::sqrt(2.0);
  CHECK(gives(-4, 3, {-5, -0.6, 0.8, -0.6}));
  CHECK(gives(3, -4, {-5, -1 / 0.6, -0.6, 0.8}));
  CHECK(gives(1, -1, {-root, -root, -1 / root, 1 / root}));
  CHECK(gives(-2, 0, {-2, 0, 1, 0}));
  CHECK(gives(0, -2, {-2, 1, 0, 1}));
  for (const double unit : {0.25 / std::numeric_limits<T>::min(), double{std::numeric_limits<T>::denorm_min()}})
    CHECK(gives(4 * unit, 3 * unit, {5 * unit, 0.6, 0.8, 0.6}));
}

TEMPLATE_TEST_CASE("rotmg gives a weighted rotation that clears y", "[blas]", half, float, double) {
  using T = TestType;
  const double far = std::is_same_v<T, half> ? 1e4 : 1e20, tolerance = 8 * std::numeric_limits<T>::epsilon();
  const T w1 = GENERATE_COPY(1.0, far, 1 / far), w2 = GENERATE_COPY(3.0, far, 1 / far), x = 2, y = GENERATE(1, -5);
  CAPTURE(double{w1}, double{w2}, double{y});
  T d1 = w1, d2 = w2, x1 = x;
  std::array<T, 5> h{};
  blas::rotmg(d1, d2, x1, y, h);
  const auto [h11, h21, h12, h22] = detail::decode<double>(h);
  CHECK(close(h11 * x + h12 * y, x1, tolerance));
  CHECK(close(h21 * x, -h22 * y, tolerance));
  CHECK(close(d1 * h11 * h11 + d2 * h21 * h21, w1, tolerance));
  CHECK(close(d1 * h12 * h12 + d2 * h22 * h22, w2, tolerance));
  for (const double weight : {d1, d2}) CHECK(std::abs(std::log2(weight)) <= 24);
}

TEST_CASE("rotmg writes only what its flag does not imply", "[blas]") {
  const auto result = [](double d1, double d2, double x1, double y1) {
    std::array<double, 5> h{9, 9, 9, 9, 9};
    blas::rotmg(d1, d2, x1, y1, h);
    return Values{d1, d2, x1, h[0], h[1], h[2], h[3], h[4]};
  };
  CHECK(result(1, 2, 3, 0) == Values{1, 2, 3, -2, 9, 9, 9, 9});
  CHECK(result(5, 5, 2, 1) == Values{4, 4, 2.5, 0, 9, -0.5, 0.5, 9});
  CHECK(result(5, 5, 1, 2) == Values{4, 4, 2.5, 1, 0.5, 9, 9, 0.5});
  CHECK(result(-1, 2, 3, 0) == Values{0, 0, 0, -1, 0, 0, 0, 0});
  CHECK(result(1, -2, 1, 1) == Values{0, 0, 0, -1, 0, 0, 0, 0});
  CHECK(result(inf, 1, 1, 1)[0] == inf);
}

TEST_CASE("rotations can be found in a kernel", "[blas]") {
  const auto find = [](int i) {
    double a = i - 3, b = 2, c = 0, s = 0, d1 = 1e-20, d2 = i * 1e-20, x1 = 2;
    std::array<double, 5> h{};
    blas::rotg(a, b, c, s);
    blas::rotmg(d1, d2, x1, 1, h);
    return std::array{a, b, c, s, d1, d2, x1, h[0], h[1], h[2], h[3], h[4]};
  };
  const auto found = generate(9, find);
  for (int i = 0; i < 9; ++i)
    CHECK(std::ranges::equal(found[i], find(i), [](double got, double host) { return close(got, host, 1e-14); }));
}

TEST_CASE("vectors of different sizes are refused", "[blas]") {
  const Array<float> x(3), y(4);
  CHECK_REFUSED(blas::dot(x, y), "blas::dot: the shapes (3) and (4) differ");
  CHECK_REFUSED(blas::dsdot(x, y), "blas::dsdot: the shapes (3) and (4) differ");
  CHECK_REFUSED(blas::sdsdot(1, x, y), "blas::sdsdot: the shapes (3) and (4) differ");
  CHECK_REFUSED(blas::axpy(0, x, y), "blas::axpy: the shapes (3) and (4) differ");
  CHECK_REFUSED(blas::copy(x, y), "blas::copy: the shapes (3) and (4) differ");
  CHECK_REFUSED(blas::swap(x, y), "blas::swap: the shapes (3) and (4) differ");
  CHECK_REFUSED(blas::rot(x, y, 1, 0), "blas::rot: the shapes (3) and (4) differ");
  CHECK_REFUSED(blas::rotm(x, y, {-2}), "blas::rotm: the shapes (3) and (4) differ");
}

TEST_CASE("several threads and streams call at once", "[blas]") {
  constexpr int n = 20'000, rounds = 20;
  const Array<float> ones(n);
  ones.fill(1);
  const Stream common;
  std::array<Values, 4> seen;
  {
    std::vector<std::jthread> threads;
    for (int t = 0; t < 4; ++t) {
      threads.emplace_back([&, t] {
        const std::array<Options, 3> ways{Options{}, Options{.stream = Stream()}, Options{.stream = common}};
        const Array<float> y(n);
        for (int round = 0; round < rounds; ++round) {
          blas::axpy(t + 1, ones, y, ways[round % 3]);
          seen[t].push_back(blas::dot(ones, y, ways[round / 3 % 3]));
        }
      });
    }
  }
  for (int t = 0; t < 4; ++t)
    for (int round = 0; round < rounds; ++round) CHECK(seen[t].at(round) == n * (t + 1) * (round + 1));
}

}  // namespace
}  // namespace kc::test
