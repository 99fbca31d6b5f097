#include <kernelc/hypercomplex.hpp>

#include "tests/dsl/library/support.hpp"

namespace kc::test {
namespace {

using Numbers = Array<int, 2>;

/// The product by its definition, exactly.
Values defined_product(const Values& x, const Values& y) {
  if (x.size() == 1) return {x[0] * y[0]};
  const auto conjugated = [](Values v) {
    for (std::size_t i = 1; i < v.size(); ++i) v[i] = -v[i];
    return v;
  };
  const std::ptrdiff_t h = std::ssize(x) / 2;
  const Values a(x.begin(), x.begin() + h), b(x.begin() + h, x.end());
  const Values c(y.begin(), y.begin() + h), d(y.begin() + h, y.end());
  const Values ac = defined_product(a, c), db = defined_product(conjugated(d), b);
  const Values da = defined_product(d, a), bc = defined_product(b, conjugated(c));
  Values result(2 * h);
  for (int i = 0; i < h; ++i) result[i] = ac[i] - db[i], result[h + i] = da[i] + bc[i];
  return result;
}

TEST_CASE("quaternions follow Hamilton's table", "[hypercomplex]") {
  enum { one = 1, i, j, k };
  const std::array<int, 16> table{one, i, j, k, i, -one, k, -j, j, -k, -one, i, k, j, -i, -one};
  const Numbers a(16, 4), b(16, 4), expected(16, 4);
  for (int n = 0; n < 16; ++n) {
    a(n, n / 4) = b(n, n % 4) = 1;
    expected(n, std::abs(table[n]) - 1) = table[n] < 0 ? -1 : 1;
  }
  CHECK(values(multiply(a, b)) == values(expected));
}

TEST_CASE("octonions are alternative, but not associative", "[hypercomplex]") {
  const Numbers x = whole_numbers<int>(9, 37, 8), y = whole_numbers<int>(9, 37, 8), z = whole_numbers<int>(9, 37, 8);
  CHECK(values(multiply(multiply(x, x), y)) == values(multiply(x, multiply(x, y))));
  CHECK(values(multiply(multiply(y, x), x)) == values(multiply(y, multiply(x, x))));
  CHECK(values(multiply(multiply(x, y), z)) != values(multiply(x, multiply(y, z))));
  CHECK(values(conjugate(multiply(x, y))) == values(multiply(conjugate(y), conjugate(x))));
}

TEST_CASE("sedenions have zero divisors", "[hypercomplex]") {
  const Numbers x(1, 16), y(1, 16);
  x(0, 3) = x(0, 10) = y(0, 6) = 1;
  y(0, 15) = -1;
  CHECK(values(multiply(x, y)) == Values(16));
  CHECK(multiply(x, conjugate(x))(0, 0) == 2);
}

TEST_CASE("every size follows the definition, in place too", "[hypercomplex]") {
  for (const int n : sweeps_everything() ? std::vector{1, 2, 4, 8, 16, 32, 64, 128, 256} : std::vector{2, 16, 256}) {
    CAPTURE(n);
    const int count = n < 64 ? 11 : 1;
    const Numbers a = whole_numbers<int>(99, count, n), b = whole_numbers<int>(99, count, n), product = multiply(a, b);
    for (int i = 0; i < count; ++i) CHECK(values(product[i]) == defined_product(values(a[i]), values(b[i])));
    multiply_into(b, a, b);
    CHECK(values(b) == values(product));
  }
}

TEMPLATE_TEST_CASE("each type multiplies and conjugates, and integers wrap", "[hypercomplex]", std::uint8_t,
                   std::int8_t, std::int16_t, float, double) {
  using T = TestType;
  const auto as_type = [](Values exact) {
    for (double& value : exact) value = static_cast<T>(static_cast<std::int64_t>(value));
    return exact;
  };
  const auto a = whole_numbers<T>(500, 4), b = whole_numbers<T>(500, 4);
  CHECK(values(multiply(a, b)) == as_type(defined_product(values(a), values(b))));
  CHECK(values(multiply(array<T>({1, 2, 3, 4}), array<T>({5, 6, 7, 8}))) == as_type({-60, 12, 30, 24}));
  CHECK(values(conjugate(array<T>({1, 2, 3, 4}))) == as_type({1, -2, -3, -4}));
}

TEST_CASE("a batch may have several axes, any strides, and overlap its output", "[hypercomplex]") {
  const auto all = whole_numbers<int>(9, 4, 20, 3).transpose(), before = all.copy();
  multiply_into(all.slice<1>(1, 20), all.slice<1>(0, 19), all.slice<1>(1, 20));
  for (int k = 0; k < 3; ++k)
    for (int i = 1; i < 20; ++i)
      CHECK(values(all[k][i]) == defined_product(values(before[k][i - 1]), values(before[k][i])));
}

TEST_CASE("sizes that are no algebra are refused", "[hypercomplex]") {
  const Numbers six(2, 6), four(2, 4);
  const std::string why = " is not a power of two from 1 to 256";
  CHECK_REFUSED(multiply(six, six), "multiply: the last extent of (2, 6)" + why);
  CHECK_REFUSED(conjugate(Numbers(2, 0)), "conjugate: the last extent of (2, 0)" + why);
  CHECK_REFUSED(conjugate(Numbers(2, 512)), "conjugate: the last extent of (2, 512)" + why);
  CHECK_REFUSED(multiply(four, six), "multiply: the shapes (2, 4) and (2, 6) differ");
  CHECK_REFUSED(multiply_into(six, four, four),
                "multiply: the shapes (2, 6) and (2, 4) of the output and the result differ");
  CHECK(multiply(Numbers(0, 4), Numbers(0, 4)).shape() == Shape<2>{0, 4});
}

}  // namespace
}  // namespace kc::test
