// Reductions along an axis, and the views that rearrange axes.
#include <iomanip>
#include <sstream>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;
using kc::Index;

TEST_CASE("a sum along an axis visits each index once, whatever the shape") {
  const auto [rows, columns] =
      GENERATE(table<int, int>({{3001, 3}, {2, 5003}, {71, 67}, {35, 2100}, {2, 40001}, {0, 4}, {1, 1}}));
  CAPTURE(rows, columns);
  const auto value = [](int i, int j) { return i * 7 + j % 1000 * j + 1; };
  std::vector<Index> down(columns), across(rows);
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      down[j] += value(i, j);
      across[i] += value(i, j);
    }
  }
  CHECK(kc::sum<0>({rows, columns}, value).to_vector() == down);
  CHECK(kc::sum<1>({rows, columns}, value).to_vector() == across);
}

TEST_CASE("the order of a float sum along an axis does not depend on the layout") {
  const auto [rows, columns] = GENERATE(table<int, int>({{3, 1003}, {1003, 3}, {70, 200}}));
  CAPTURE(rows, columns);
  const auto value = [](int i, int j) { return static_cast<float>((i * 31 + j * 17) % 101) / 7; };
  const auto dense = kc::generate({rows, columns}, value);
  const auto strided = dense.transpose().copy().transpose();
  const auto sums = [](const kc::Array<float, 2>& a) {
    return std::pair(kc::sum<0>(a.shape(), a).to_vector(), kc::sum<1>(a.shape(), a).to_vector());
  };
  CHECK(sums(dense) == sums(strided));
}

TEST_CASE("a fault in a sum along an axis names the user's index, and the kernel as the library's") {
  const kc::Array<int, 2> a(3, 5);
  CHECK_THROWS_WITH(kc::sum<1>(a.shape(), [=](int i, int j) { return a(i, j + 1); }).to_vector(),
                    contains("index 5 is outside 'a'") && contains("(kernelc's library)"));
}

TEST_CASE("an axis may be a middle one, the only one, or part of a range") {
  const auto a = counting<int>(24).reshape(2, 3, 4);
  const auto larger = [](int x, int y) { return std::max(x, y); };
  const auto tops = kc::reduce<1>(a.shape(), -1, larger, a);
  CHECK(tops.shape() == kc::Shape<2>{2, 4});
  CHECK(tops.to_vector() == std::vector{8, 9, 10, 11, 20, 21, 22, 23});
  CHECK(kc::sum<0>(kc::range(5, 105), [](int i) { return i; }).to_vector() == std::vector<Index>{5450});
}

TEST_CASE("a long float sum along an axis does not stall, and can be recorded") {
  constexpr int n = 200'000;
  const kc::Array<float> scale = kc::array({1.F});
  kc::Array<float> totals;
  const kc::Graph graph([&] { totals = kc::sum<0>({n, 2}, [=](int, int) { return scale[0]; }); });
  scale[0] = 0.1F;
  graph.replay();
  CHECK(std::abs(totals[1] / (double{0.1F} * n) - 1) < 2e-6);
}

TEST_CASE("permute and reshape mean the same on the host and in a kernel") {
  const auto a = counting<int>(24).reshape(2, -1, 4);
  CHECK(a.permute(1, 2, 0).shape() == kc::Shape<3>{3, 4, 2});
  CHECK(a.permute(1, 2, 0)(2, 1, 1) == 21);
  check_against_host(3, 4, [=](int i, int j) { return a.permute(1, 2, 0)[i][j][1] + a.reshape(-1, 4)(i, j); });

  const auto twice = kc::array({1});
  CHECK_THROWS_WITH(a.permute(0, 1, twice[0]), contains("the shape (2, 3, 4) by (0, 1, 1)"));
  CHECK_THAT(fault_of<kc::ShapeError>(1, [=](int) { a.permute(0, 1, twice[0])(0, 0, 0) = 1; }), contains("named once"));
  CHECK_THROWS_WITH(a.reshape(5, -1), contains("from 24 elements to a multiple of 5"));
  CHECK_THROWS_WITH(a.reshape(-1, -1), contains("more than one is -1"));
  CHECK_THROWS_AS(a.slice(0, 0).reshape(0, -1), kc::ShapeError);
}

TEST_CASE("a last axis is seen as records, and back") {
  struct Rgb {
    std::uint8_t red, green, blue;
  };
  const auto bytes = counting<std::uint8_t>(18).reshape(2, 3, 3);
  const kc::Array<Rgb, 2> pixels = bytes.slice<1>(2, -1, -1).as_records<Rgb>();
  kc::parallel_for(pixels.shape(), [=](int y, int x) { pixels(y, x).green = 100 + x; });
  CHECK(bytes[1][0].to_vector() == std::vector<std::uint8_t>{9, 102, 11});
  check_against_host(2, 3, [=](int y, int x) {
    return bytes[y].as_records<Rgb>()[x].blue + pixels.as_fields<std::uint8_t>()(y, x, 0);
  });

  CHECK_THROWS_WITH(bytes.reshape(9, 2).as_records<Rgb>(), contains("its last extent is 2"));
  CHECK_THROWS_WITH(bytes.permute(0, 2, 1).as_records<Rgb>(), contains("(2, 3, 3) with the strides (9, 1, 3)"));
  CHECK_THROWS_WITH(bytes.reshape(-1).slice(1, 5).as_records<float>(), contains("aligned to 4 bytes"));
  const auto columns = counting<std::uint8_t>(16).reshape(4, 4).transpose();
  CHECK_THAT(fault_of<kc::ShapeError>(1, [=](int) { columns.as_records<int>()[0] = 0; }),
             contains("must be contiguous and lie whole records apart"));
}

TEST_CASE("Vec has named components and element-wise functions") {
  using Vec = kc::Vec<int, 4>;
  const auto x = scrambled();
  const auto got = kc::generate(1, [=](int) {
    Vec v{x[0], 300, -5, 2};
    v.w() += v.z();
    return std::array{abs(v), min(v, 0), max(v, Vec{0, 0, 0, -9}), clamp(v, -4, 4), v.cast<std::uint8_t>().cast<int>()};
  });
  CHECK(got[0] == std::array{Vec{87, 300, 5, 3}, Vec{-87, 0, -5, -3}, Vec{0, 300, 0, -3}, Vec{-4, 4, -4, -3},
                             Vec{169, 44, 251, 253}});

  using Bytes = kc::Vec<std::uint8_t, 3>;
  const auto limited = kc::generate(2, [](int i) { return clamp(Bytes{1, 100, 250}, -i, 300 - 100 * i); });
  CHECK(limited.to_vector() == std::vector{Bytes{1, 100, 250}, Bytes{1, 100, 200}});
}

namespace {

template <int Rank>
std::ostream& operator<<(std::ostream& stream, const kc::Array<const double, Rank>& /*array*/) {
  return stream << "the program's own";
}

}  // namespace

TEST_CASE("an array prints in nested brackets") {
  std::ostringstream text;
  SECTION("a row on each line") {
    text << std::setw(2) << counting<std::uint8_t>(4, 8).reshape(2, 1, 2) << kc::Array<int, 2>(0, 3);
    CHECK(text.str() == "[[[ 8,  9]],\n\n [[10, 11]]][]");
  }
  SECTION("shortened when large") {
    text << counting<int>(1001);
    CHECK(text.str() == "[0, 1, 2, ..., 998, 999, 1000]");
  }
  SECTION("of vectors, and by the program's own operator where it has one") {
    text << kc::array({kc::Vec{1, 2}}) << kc::Array<const double>(1);
    CHECK(text.str() == "[(1, 2)]the program's own");
  }
}
