#include <kernelc/broadcast.hpp>

#include "tests/dsl/library/support.hpp"

namespace kc::test {
namespace {

TEST_CASE("map broadcasts as NumPy does", "[broadcast]") {
  const auto a = whole_numbers<float>(9, 3, 1, 37);
  const auto b = whole_numbers<int>(9, 1, 5).transpose();
  const auto c = reversed(whole_numbers<double>(9, 37));
  const Array<double, 3> got = map([](float x, int y, double z) { return x * y + z; }, a, b, c);
  REQUIRE(got.shape() == Shape<3>{3, 5, 37});
  Values expected;
  for (int k = 0; k < 3; ++k)
    for (int i = 0; i < 5; ++i)
      for (int j = 0; j < 37; ++j) expected.push_back(a(k, 0, j) * b(i, 0) + c[j]);
  CHECK(values(got) == expected);
}

TEST_CASE("map reaches rank 6", "[broadcast]") {
  const auto a = whole_numbers<int>(99, 2, 1, 4, 1, 3, 1);
  const auto b = whole_numbers<int>(99, 3, 1, 2, 1, 5);
  const auto got = map(std::minus(), a, b);
  REQUIRE(got.shape() == Shape<6>{2, 3, 4, 2, 3, 5});
  Values expected;
  for (int i = 0; i < 720; ++i)
    expected.push_back(a(i / 360, 0, i / 30 % 4, 0, i / 5 % 3, 0) - b(i / 120 % 3, 0, i / 15 % 2, 0, i % 5));
  CHECK(values(got) == expected);
}

TEST_CASE("map takes options, and an empty axis stays empty", "[broadcast]") {
  const auto a = array({1, 2}), zero = array({0});
  const auto divide = [](auto... v) { return (... / v); };
  const auto fails_as = [](const auto& call, const std::string& name) {
    CHECK_THROWS_WITH(call().to_vector(), contains("kernel '" + name + "'"));
  };
  fails_as([&] { return map(divide, a, zero, {.name = "two"}); }, "two");
  fails_as([&] { return map(divide, a, a, a, zero, Options{.name = "four"}); }, "four");
  CHECK(map(divide, a.reshape(2, 1), a.slice(0, 0)).shape() == Shape<2>{2, 0});
  CHECK_REFUSED(map(divide, zero, a, Array<int, 2>(2, 3)), "map: the shapes (2) and (2, 3) do not broadcast");
}

template <class T, int Rank>
void check_columns(const Array<T, Rank>& a) {
  const Index rows = a.extent(Rank - 2), columns = a.extent(Rank - 1);
  const auto v = reversed(whole_numbers<T>(9, rows));
  Values added = values(a), summed = values(v);
  for (Index i = 0; i < a.size(); ++i) {
    summed[i / columns % rows] += 2 * added[i];
    added[i] += 3 * v[i / columns % rows];
  }
  CHECK(values(add_column(a, v, 3)) == added);
  CHECK(values(sum_columns(v, a, 2)) == summed);
  const auto total = v.copy().reshape(rows, 1);
  sum_columns_into(total, total, a, 2);
  CHECK(values(total) == summed);
  add_column_into(a, a, v, 3);
  CHECK(values(a) == added);
}

TEST_CASE("add_column and sum_columns work at any rank, in place or not", "[broadcast]") {
  check_columns(whole_numbers<float>(9, 3, 5000));
  check_columns(whole_numbers<float>(9, 9, 1));
  check_columns(whole_numbers<float>(9, 4, 0));
  check_columns(whole_numbers<half>(9, 19, 5, 3).transpose());
  check_columns(whole_numbers<int>(9, 2, 3, 2, 4, 7).slice<2>(1, -1, -1));
}

TEST_CASE("the output may overlap the inputs", "[broadcast]") {
  const auto a = whole_numbers<float>(9, 40, 40);
  const auto before = a.copy();
  SECTION("add_column") {
    add_column_into(a, a.transpose(), a[3]);
    CHECK(values(a) == values(add_column(before.transpose(), before[3])));
  }
  SECTION("sum_columns") {
    sum_columns_into(a[3], reversed(a[3]), a);
    CHECK(values(a[3]) == values(sum_columns(reversed(before[3]), before)));
  }
}

TEST_CASE("a column that does not fit is refused", "[broadcast]") {
  const Array<float, 2> a(2, 3);
  const std::string why = " do not fit: the vector needs one element for each row";
  CHECK_REFUSED(add_column(a, a[0]), "add_column: the shapes (2, 3) and (3)" + why);
  CHECK_REFUSED(sum_columns(a, a), "sum_columns: the shapes (2, 3) and (2, 3)" + why);
  CHECK_REFUSED(add_column_into(a.transpose(), a, Array<float>(2)),
                "add_column: the shapes (3, 2) and (2, 3) of the output and the result differ");
  CHECK_REFUSED(sum_columns_into(a[0], Array<float>(2), a),
                "sum_columns: the shapes (3) and (2) of the output and the result differ");
}

}  // namespace
}  // namespace kc::test
