// Sorts, scans and selections, against the standard library; and printing.
#include <random>

#include "tests/dsl/kernels/support.hpp"
#include "tests/support/output.hpp"

using kc::Index;

namespace {

template <class T>
std::vector<T> random_values(int count, std::int64_t least, std::int64_t greatest) {
  std::mt19937_64 engine(count);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(std::uniform_int_distribution(least, greatest)(engine));
  return values;
}

/// The values, backwards in every other element of a larger array.
template <class T>
kc::Array<T> strided(const std::vector<T>& values) {
  const kc::Array<T> view = kc::Array<T>(2 * values.size()).slice(2 * std::ssize(values) - 1, -1, -2);
  view.assign(kc::array(values));
  return view;
}

template <class T>
bool same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
}

template <class T>
void check_float_order() {
  const T nan = std::numeric_limits<T>::quiet_NaN(), infinity = std::numeric_limits<T>::infinity();
  const T tiny = std::numeric_limits<T>::denorm_min(), zero = 0;
  const auto keys = kc::array<T>({-nan, zero, 2, -infinity, -zero, nan, -tiny, infinity, zero, -3, tiny});
  kc::sort(keys);
  CHECK(same_bits(keys.to_vector(), {-infinity, -3, -tiny, zero, -zero, zero, tiny, 2, infinity, -nan, nan}));
}

/// x -> scale * x + shift. Composing these is associative and not commutative.
struct Affine {
  std::uint32_t scale, shift;
  bool operator==(const Affine&) const = default;
};

}  // namespace

TEST_CASE("sort is stable, and moves values with their keys") {
  const auto [n, bound] = GENERATE(std::pair{0, 1}, std::pair{1, 1}, std::pair{9, 0}, std::pair{67, 3},
                                   std::pair{1921, INT32_MAX}, std::pair{17000, 100});
  const auto original = random_values<int>(n, bound == 100 ? 0 : -bound, bound);
  const auto keys = strided(original), values = kc::test::counting<int>(n);
  std::vector<int> order = values.to_vector(), sorted = original;
  std::ranges::sort(order, {}, [&](int i) { return std::pair(original[i], i); });
  std::ranges::sort(sorted);
  kc::sort(keys, values);
  CHECK(keys.to_vector() == sorted);
  CHECK(values.to_vector() == order);
  CHECK_THROWS_AS(kc::sort(keys, kc::Array<int>(n + 1)), kc::ShapeError);
}

TEST_CASE("sort copes with keys that crowd into a few narrow ranges") {
  constexpr int n = 40000;
  std::vector<std::int64_t> original = random_values<std::int64_t>(n, 0, GENERATE(1, 5000));
  for (int i = 0; i < 60; ++i) original[i * 601] = (i % 2 == 0 ? 1 : -1) * (std::int64_t{1} << i);
  const auto keys = strided(original);
  const auto values = kc::test::counting<int>(n);
  std::vector<int> order = values.to_vector();
  std::ranges::sort(order, {}, [&](int i) { return std::pair(original[i], i); });
  kc::sort(keys, values);
  CHECK(std::ranges::is_sorted(keys.to_vector()));
  CHECK(values.to_vector() == order);
}

TEST_CASE("sort takes both zeros as equal, and puts NaN last") {
  check_float_order<double>();
  check_float_order<kc::half>();
}

TEST_CASE("sort by a comparator is stable") {
  const int n = GENERATE(0, 1, 2, 67, 4500);
  const unsigned modulus = 13;
  const auto less = [=](Affine a, Affine b) { return a.scale % modulus > b.scale % modulus; };
  std::vector<Affine> expected;
  for (const unsigned value : random_values<unsigned>(n, 0, 1000))
    expected.push_back({value, unsigned(expected.size())});
  const auto keys = strided(expected);
  const auto values = kc::test::counting<unsigned>(n);
  kc::sort(keys, values, less);
  std::ranges::sort(expected, {}, [&](Affine a) { return std::pair(modulus - a.scale % modulus, a.shift); });
  CHECK(keys.to_vector() == expected);
  CHECK(std::ranges::equal(values.to_vector(), expected, {}, {}, &Affine::shift));
}

TEST_CASE("sort loses no key if the comparator is not an order") {
  std::vector<int> original = random_values<int>(GENERATE(256, 1500), 0, 1000);
  const auto keys = kc::array(original);
  kc::sort(keys, [](int a, int b) { return (a + 2 * b) % 3 == 0; });
  CHECK(std::ranges::is_permutation(keys.to_vector(), original));
}

TEST_CASE("sort orders what is not a number by <") {
  const auto pairs = kc::array<std::pair<int, char>>({{2, 'a'}, {1, 'z'}, {1, 'b'}});
  kc::sort(pairs, {.name = "pairs"});
  CHECK(pairs.to_vector() == std::vector<std::pair<int, char>>{{1, 'b'}, {1, 'z'}, {2, 'a'}});
}

TEST_CASE("a scan needs only associativity") {
  const int n = GENERATE(1, 8, 1792, 1793, 2048, 2049, 6000);
  const auto then = [](Affine f, Affine g) { return Affine{f.scale * g.scale, f.shift * g.scale + g.shift}; };
  std::vector<Affine> values, expected(n);
  for (const unsigned value : random_values<unsigned>(n, 0, 1000)) values.push_back({2 * value + 1, value});
  std::partial_sum(values.begin(), values.end(), expected.begin(), then);
  CHECK(kc::inclusive_scan(strided(values), then).to_vector() == expected);
}

TEST_CASE("copy_if keeps the order, and asks once about each element") {
  const int n = GENERATE(0, 1, 3840, 9000), least = GENERATE(0, 50, 99, 100);
  const auto values = random_values<short>(n, 0, 99);
  const kc::Array<int> calls(1);
  std::vector<short> expected;
  std::ranges::copy_if(values, std::back_inserter(expected), [=](short v) { return v >= least; });
  const auto counted = [=](short v) { return kc::atomic_add(calls[0], 1), v >= least; };
  CHECK(kc::copy_if(strided(values), counted).to_vector() == expected);
  CHECK(calls[0] == n);
}

TEST_CASE("argmax and argmin take the first of equals, and a NaN before any number") {
  const auto values = random_values<float>(GENERATE(1, 67, 20000), -50, 50);
  const auto a = strided(values);
  CHECK(kc::argmax(a) == std::ranges::max_element(values) - values.begin());
  CHECK(kc::argmin(a) == std::ranges::min_element(values) - values.begin());
  a[a.size() - 1] = a[a.size() / 2] = -NAN;
  CHECK(kc::argmax(a) == a.size() / 2);
  CHECK(kc::argmin(a) == a.size() / 2);
  CHECK(kc::argmax(kc::array({-1.0F, -0.0F, 0.0F})) == 1);
  CHECK_THROWS_AS(kc::argmax(a.slice(0, 0)), kc::ShapeError);
}

TEST_CASE("argmin of a matrix gives a row and a column") {
  const auto matrix = kc::array<signed char>({5, 127, -128, -128, 0, 1}).reshape(2, 3);
  CHECK(kc::argmin(matrix) == kc::Shape<2>{0, 2});
  CHECK(kc::argmin(matrix.transpose()) == kc::Shape<2>{0, 1});
}

TEST_CASE("what a kernel prints is out by the next wait") {
  const auto launch = [] {
    kc::parallel_for(100, [](int i) {
      if (i == 77) kc::print("{} {:.2f} {:x} {}\n", i, 0.25 * i, unsigned(i), i > 0);
    });
    kc::sync();
  };
  CHECK(kc::test::written_to(stdout, launch) == "77 19.25 4d true\n");
}
