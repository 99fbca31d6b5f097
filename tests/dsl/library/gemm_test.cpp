#include <kernelc/gemm.hpp>

#include "tests/dsl/library/support.hpp"

namespace kc::test {
namespace {

/// A matrix of whole numbers, inside a border of NaN, or for integers of a value that the matrix lacks.
template <class T>
Array<T, 2> bordered(Index rows, Index columns) {
  const Array<T, 2> all(rows + 2, columns + 17);
  all.fill(std::is_integral_v<T> ? T(111) : std::numeric_limits<T>::quiet_NaN());
  const auto inside = all.slice(1, rows + 1).template slice<1>(1, columns + 1);
  inside.assign(whole_numbers<T>(99, rows, columns));
  return inside;
}

/// Arm's layout, by where each element goes.
template <class T>
Array<T, 2> scattered(const Array<const T, 2>& a, const LhsBlocks& blocks) {
  const Index m0 = blocks.m0, k0 = blocks.k0, v0 = blocks.v0;
  const Array<T, 2> out(((a.extent(0) + m0 - 1) / m0 + v0 - 1) / v0, (a.extent(1) + k0 - 1) / k0 * m0 * k0 * v0);
  for (Index m = 0; m < a.extent(0); ++m) {
    for (Index k = 0; k < a.extent(1); ++k) {
      const Index y = m / m0, v = y % v0;
      const auto [r, c, w] = blocks.transpose ? std::array{k % k0, m % m0, m0} : std::array{m % m0, k % k0, k0};
      out(y / v0, k / k0 * m0 * k0 * v0 + (blocks.interleave ? (r * v0 + v) * w + c : v * m0 * k0 + r * w + c)) =
          a(m, k);
    }
  }
  return out;
}

/// A NaN equals nothing, so one in either array makes this false.
template <class T, int Rank>
bool same(const Array<const T, Rank>& a, const Array<const T, Rank>& b) {
  return a.shape() == b.shape() && a.to_vector() == b.to_vector();
}

TEST_CASE("a small matrix is packed as Arm packs it", "[gemm]") {
  const auto a = array<std::int8_t>({1, 2, 3, 4, 5, 6, 7, 8, 9}).reshape(3, 3);
  const auto digits = [](const Array<std::int8_t, 2>& packed) {
    std::string text;
    for (const std::int8_t digit : packed.to_vector()) text += std::to_string(digit);
    return text;
  };
  CHECK(digits(pack_lhs(a, {2, 2, 2})) == "1245780030609000");
  CHECK(digits(pack_lhs(a, {2, 2, 2, false, true})) == "1425708036009000");
  CHECK(digits(pack_lhs(a, {2, 2, 2, true, false})) == "1278450030906000");
  CHECK(digits(pack_lhs(a, {2, 2, 2, true, true})) == "1470258036900000");
  CHECK(digits(pack_rhs(a, {2, 2, 2})) == "1245306078009000");
  CHECK(digits(pack_rhs(a, {2, 2, 2, false, true})) == "1425360070809000");
  CHECK(digits(pack_rhs(a, {2, 2, 2, true, false})) == "1230456078900000");
  CHECK(digits(pack_rhs(a, {2, 2, 2, true, true})) == "1436250070908000");
}

TEMPLATE_TEST_CASE("every block size meets every width remainder, and no padding gets in", "[gemm]", std::int8_t, half,
                   float) {
  std::minstd_rand random(sizeof(TestType));
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  std::vector<LhsBlocks> sweep;
  for (int m0 = 2; m0 <= 8; ++m0)
    for (const int k0 : {2, 3, 4, 8, 16})
      for (int mode = 0; mode < 4; ++mode) sweep.push_back({m0, k0, 2 + below(2), mode / 2 == 1, mode % 2 == 1});
  std::ranges::shuffle(sweep, random);
  if (!sweeps_everything()) sweep.resize(1);

  for (const LhsBlocks& blocks : sweep) {
    const auto [m0, k0, v0, interleave, transpose] = blocks;
    for (int remainder = 0; remainder < k0; ++remainder) {
      const int rows = 1 + below(m0 * v0 + m0), columns = (sweeps_everything() ? 1 : 33) * k0 + remainder;
      CAPTURE(m0.value(), k0.value(), v0.value(), interleave.value(), transpose.value(), rows, columns);
      const auto a = bordered<TestType>(rows, columns), expected = scattered(a, blocks);
      REQUIRE(same(pack_lhs(a, blocks), expected));
      REQUIRE(same(pack_rhs(a.transpose(), {m0, k0, v0, interleave, !transpose}), expected));
    }
  }
}

TEST_CASE("batches are packed matrix by matrix, and planes as one matrix", "[gemm]") {
  const LhsBlocks blocks{.m0 = 4, .k0 = 3};
  const auto a = whole_numbers<float>(99, 2, 3, 7, 10).slice<2>(1, 6);
  const auto lhs = pack_lhs(a, blocks), rhs = pack_rhs(a, {.n0 = 4, .k0 = 3, .transpose = true});
  const auto stacked = pack_lhs_3d(a, blocks);
  for (int b = 0; b < 2; ++b) {
    CHECK(same(stacked[b], scattered(a[b].copy().reshape(15, 10), blocks)));
    for (int d = 0; d < 3; ++d) {
      CHECK(same(lhs[b][d], scattered(a[b][d], blocks)));
      CHECK(same(rhs[b][d], scattered(a[b][d].transpose(), blocks)));
    }
  }
}

/// The sums in order, as the type of the result holds them.
template <class T>
auto plain_product(const Array<const T, 2>& a, const Array<const T, 2>& b) {
  using Product = decltype(T() * T());
  using Sum = detail::Widened<Product>;
  const std::vector<T> left = a.to_vector(), right = b.to_vector();
  const Index depth = a.extent(1), width = b.extent(1);
  const Array<Product> c(a.extent(0) * width);
  for (Index i = 0; i < c.size(); ++i) {
    Sum sum = 0;
    for (Index k = 0; k < depth; ++k)
      sum = std::fma(Sum(left[i / width * depth + k]), Sum(right[k * width + i % width]), sum);
    c[i] = sum;
  }
  return c.reshape(a.extent(0), width);
}

TEMPLATE_TEST_CASE("matmul is right at every edge", "[gemm]", std::int8_t, half, float, double) {
  const auto [m, k, n] =
      GENERATE(std::array{3, 9, 4}, std::array{67, 35, 70}, std::array{5, 0, 5}, std::array{0, 2, 3});
  CAPTURE(m, k, n);
  const auto a = bordered<TestType>(m, k), b = bordered<TestType>(k, n);
  CHECK(same(matmul(a, b), plain_product(a, b)));
}

TEST_CASE("matmul has the bits of the plain loop, in batches and in place", "[gemm]") {
  const auto a = whole_numbers<float>(999, 2, 40, 40);
  for (float& value : a.reshape(a.size())) value /= 7;
  const auto before = a.copy(), b = a.slice<1>(39, -1, -1);
  SECTION("as the device would") { matmul_into(a, a, b); }
  SECTION("by tiles") { detail::matmul_tiled<4>(a, before, b.copy(), {}); }
  for (int i = 0; i < 2; ++i) CHECK(same(a[i], plain_product(before[i], before[i].slice(39, -1, -1))));
}

TEST_CASE("thin products have the bits of the plain loop", "[gemm]") {
  const auto [m, k, n] =
      GENERATE(std::array{1, 19, 600}, std::array{8, 19, 1100}, std::array{70, 19, 3}, std::array{64, 64, 64});
  CAPTURE(m, k, n);
  const auto a = bordered<float>(m, k), b = bordered<float>(k, n);
  for (float& value : a[0]) value /= 7;
  CHECK(same(matmul(a, b), plain_product(a, b)));
}

TEST_CASE("with fast_math, threads share the rows of a large matrix that a vector multiplies", "[gemm]") {
  const auto a = whole_numbers<float>(9, 1, 523), b = whole_numbers<float>(9, 523, 1030);
  CHECK(same(matmul(a, b, {.fast_math = true}), plain_product(a, b)));
}

TEST_CASE("matmul takes vectors, and batches that broadcast", "[gemm]") {
  const auto a = whole_numbers<float>(9, 2, 1, 3, 4);
  const auto b = whole_numbers<float>(9, 5, 4, 2);
  const auto all = matmul(a, b);
  REQUIRE(all.shape() == Shape<4>{2, 5, 3, 2});
  for (int i = 0; i < 10; ++i) CHECK(same(all[i / 5][i % 5], plain_product(a[i / 5][0], b[i % 5])));
  const auto row = a[1][0][2], column = b[3].transpose()[1];
  CHECK(same(matmul(row, b), all[1].permute(1, 0, 2)[2]));
  CHECK(same(matmul(a, column).reshape(2, 3), all.permute(1, 3, 0, 2)[3][1]));
  CHECK(matmul(row, column).to_vector() == std::vector{all(1, 3, 2, 1)});
  CHECK_REFUSED(
      matmul(row, a),
      "matmul: the shapes (4) and (2, 1, 3, 4) do not fit: the first needs a column for each row of the second");
}

TEST_CASE("matrices and blocks that do not fit are refused", "[gemm]") {
  const Array<float, 2> a(2, 3);
  CHECK_REFUSED(matmul(a, a),
                "matmul: the shapes (2, 3) and (2, 3) do not fit: the first needs a column for each row of the second");
  CHECK_REFUSED(matmul(a.reshape(2, 3, 1), a.reshape(3, 1, 2)),
                "matmul: the shapes (2, 3, 1) and (3, 1, 2) have different batches");
  CHECK_REFUSED(matmul_into(a, a, a.transpose()),
                "matmul: the shapes (2, 3) and (2, 2) of the output and the result differ");
  CHECK_REFUSED(pack_lhs(a, {.m0 = 4, .k0 = 0}), "pack_lhs: the block sizes (4, 0, 1) are not all from 1 to 1024");
  CHECK_REFUSED(pack_rhs(a, {4, 4, 1025}), "pack_rhs: the block sizes (4, 4, 1025) are not all from 1 to 1024");
}

}  // namespace
}  // namespace kc::test
