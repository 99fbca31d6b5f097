// Matrix products, and the block layouts of the Arm Compute Library that feed them. A matrix lies along an array's
// last two axes, and the others make a batch. docs/library.md is the reference.
#pragma once
#include <kernelc/detail/operands.hpp>
#include <kernelc/detail/tiles.hpp>

namespace kc {

/// Blocks of m0 rows and k0 columns. Each packed row holds v0 rows of blocks.
struct LhsBlocks {
  Const<int> m0, k0, v0 = 1;
  Const<bool> interleave = false;  ///< The v0 blocks take turns row by row, instead of following each other.
  Const<bool> transpose = false;   ///< A block is stored column by column.
};

/// Blocks of k0 rows and n0 columns. Each packed row holds h0 columns of blocks.
struct RhsBlocks {
  Const<int> n0, k0, h0 = 1;
  Const<bool> interleave = false;
  Const<bool> transpose = false;
};

namespace detail {

/// Packs the matrices of `shape`, one block for each launch index. `element(matrix, m, k)` is zero beyond their edges.
template <std::size_t Rank, class Element>
auto pack(std::string_view function, std::array<Index, Rank> shape, const LhsBlocks& blocks, const Element& element,
          const Options& options) {
  static_assert(Rank >= 2, "a matrix has rank 2, and a batch of them more");
  constexpr Index largest = 1024;
  const Const<int> m0 = blocks.m0, k0 = blocks.k0, v0 = blocks.v0;
  if (const Shape<3> sizes{m0, k0, v0}; std::ranges::min(sizes) < 1 || std::ranges::max(sizes) > largest)
    throw ShapeError(std::string(function) + ": the block sizes " + shape_text(sizes) + " are not all from 1 to " +
                     std::to_string(largest));
  const Index rows = divide_up(divide_up(shape[Rank - 2], m0), v0), blocks_across = divide_up(shape[Rank - 1], k0);
  shape[Rank - 2] = rows;
  shape[Rank - 1] = blocks_across * m0 * k0 * v0;
  const auto packed = empty<decltype(element(0, 0, 0))>(shape);

  const auto pack_block = [&](Index matrix, Index y, Index x) {
    const auto row = batch_item<2>(packed, matrix)[y / v0];
    const Index v = y % v0, height = blocks.transpose ? k0 : m0, width = blocks.transpose ? m0 : k0;
    for (Index r = 0; r < height; ++r) {
      const Index first = x * m0 * k0 * v0 + (blocks.interleave ? r * v0 + v : v * height + r) * width;
      for (Index c = 0; c < width; ++c)
        row[first + c] = element(matrix, y * m0 + (blocks.transpose ? c : r), x * k0 + (blocks.transpose ? r : c));
    }
  };
  parallel_for({batch_size<2>(packed), rows * v0, blocks_across}, pack_block, options);
  return packed;
}

template <class Packed, class T, int Rank>
Array<Packed, Rank> pack_lhs_as(const Array<const T, Rank>& a, const LhsBlocks& blocks, const Options& options) {
  const auto element = [&](Index matrix, Index m, Index k) -> Packed {
    return batch_item<2>(a, matrix).at_or(T{}, m, k);
  };
  return pack("pack_lhs", a.shape(), blocks, element, options);
}

/// A right-hand side is packed as the left-hand side that is its transpose.
template <class Packed, class T, int Rank>
Array<Packed, Rank> pack_rhs_as(const Array<const T, Rank>& b, const RhsBlocks& blocks, const Options& options) {
  const auto element = [&](Index matrix, Index n, Index k) -> Packed {
    return batch_item<2>(b, matrix).at_or(T{}, k, n);
  };
  auto shape = b.shape();
  std::swap(shape[Rank - 2], shape[Rank - 1]);
  return pack("pack_rhs", shape, {blocks.n0, blocks.k0, blocks.h0, blocks.interleave, !blocks.transpose}, element,
              options);
}

/// What C++ makes of a product of two: 8 and 16-bit integers give int.
template <class T>
using ProductOf = decltype(T() * T());

/// For results with few rows or columns, of which a block would be mostly padding.
template <class T, int Rank>
void matmul_plain(const Array<ProductOf<T>, Rank>& out, const Array<const T, Rank>& a, const Array<const T, Rank>& b,
                  const Options& options) {
  using Sum = Widened<ProductOf<T>>;
  const auto multiply = [&](Index matrix, Index i, Index j) {
    const auto row = batch_item<2>(a, matrix)[i], column = batch_item<2>(b, matrix).transpose()[j];
    Sum sum = 0;
    for (Index k = 0; k < row.size(); ++k) sum += Sum(row[k]) * Sum(column[k]);
    batch_item<2>(out, matrix)(i, j) = sum;
  };
  parallel_for({batch_size<2>(out), out.extent(Rank - 2), out.extent(Rank - 1)}, multiply, options);
}

/// For a CPU. Panels of `a`'s rows and of `b`'s columns are packed in the order that they are read in. Each index keeps
/// enough sums to fill twelve SIMD registers, which is what hides the latency of a multiply-add.
template <class T, int Rank>
void matmul_packed(const Array<ProductOf<T>, Rank>& out, const Array<const T, Rank>& a, const Array<const T, Rank>& b,
                   const Options& options) {
  using Sum = Widened<ProductOf<T>>;
  constexpr int height = 6, lanes = 32, vectors = sizeof(Sum) <= 4 ? 2 : 1, width = vectors * lanes;
  const Index depth = a.extent(Rank - 1);
  const Array<const Sum, Rank> lhs = pack_lhs_as<Sum>(a, {.m0 = height, .k0 = 1}, options);
  const Array<const Sum, Rank> rhs = pack_rhs_as<Sum>(b, {.n0 = width, .k0 = 1}, options);

  const auto multiply_panels = [&](Index matrix, Index x, Index y, Index lane) {
    const auto rows = batch_item<2>(lhs, matrix)[y], columns = batch_item<2>(rhs, matrix)[x];
    std::array<std::array<Sum, vectors>, height> sums{};
    for (Index k = 0; k < depth; ++k)
      for (int r = 0; r < height; ++r)
        for (int v = 0; v < vectors; ++v) sums[r][v] += rows[k * height + r] * columns[k * width + v * lanes + lane];

    const auto c = batch_item<2>(out, matrix);
    for (int r = 0; r < height; ++r)
      for (int v = 0; v < vectors; ++v)
        if (const Index i = y * height + r, j = x * width + v * lanes + lane; i < c.extent(0) && j < c.extent(1))
          c(i, j) = sums[r][v];
  };
  parallel_for({batch_size<2>(out), rhs.extent(Rank - 2), lhs.extent(Rank - 2), lanes}, multiply_panels, options);
}

/// For a GPU. A group of 16 x 16 threads makes a tile of 64 x 64 sums. It brings thin slabs of `a` and `b` into shared
/// memory, where each element serves 64 products. A thread's sums lie 16 apart, so neighbours touch neighbours.
template <class T, int Rank>
void matmul_tiled(const Array<ProductOf<T>, Rank>& out, const Array<const T, Rank>& a, const Array<const T, Rank>& b,
                  const Options& options) {
  using Sum = Widened<ProductOf<T>>;
  constexpr int side = 16, each = 4, tile = side * each;
  const Index depth = a.extent(Rank - 1);

  const auto multiply_tile = [&](Thread<3> t) {
    const Index matrix = t.group(0), y = t.local(1), x = t.local(2);
    const Index top = t.group(1) * tile + y, left = t.group(2) * tile + x;
    const auto element = [&](const auto& from, Index i, Index j) -> Sum {
      return batch_item<2>(from, matrix).at_or(T{}, i, j);
    };
    const auto rows = t.shared<Sum>(tile, side), columns = t.shared<Sum>(side, tile);
    std::array<std::array<Sum, each>, each> sums{};
    for (Index first = 0; first < depth; first += side) {
      for (int e = 0; e < each; ++e) {
        rows(y + e * side, x) = element(a, top + e * side, first + x);
        columns(y, x + e * side) = element(b, first + y, left + e * side);
      }
      t.sync();
      for (int k = 0; k < side; ++k)
        for (int r = 0; r < each; ++r)
          for (int c = 0; c < each; ++c) sums[r][c] += rows(y + r * side, k) * columns(k, x + c * side);
      t.sync();
    }

    const auto result = batch_item<2>(out, matrix);
    for (int r = 0; r < each; ++r)
      for (int c = 0; c < each; ++c)
        if (const Index i = top + r * side, j = left + c * side; i < result.extent(0) && j < result.extent(1))
          result(i, j) = sums[r][c];
  };
  const Shape<3> tiles{batch_size<2>(out), divide_up(out.extent(Rank - 2), tile),
                       divide_up(out.extent(Rank - 1), tile)};
  parallel_groups(tiles, {1, side, side}, multiply_tile, options);
}

template <class T, int Rank>
Shape<Rank> product_shape(const Array<const T, Rank>& a, const Array<const T, Rank>& b) {
  static_assert(Rank >= 2, "a matrix has rank 2, and a batch of them more");
  if (a.extent(Rank - 1) != b.extent(Rank - 2))
    refuse_shapes("matmul", a.shape(), b.shape(), "do not fit: the first needs a column for each row of the second");
  for (int axis = 0; axis < Rank - 2; ++axis)
    if (a.extent(axis) != b.extent(axis)) refuse_shapes("matmul", a.shape(), b.shape(), "have different batches");
  auto shape = a.shape();
  shape.back() = b.extent(Rank - 1);
  return shape;
}

}  // namespace detail

/// Each M x K matrix in blocks, as ceil(M / (m0 v0)) rows of ceil(K / k0) m0 k0 v0 elements. The padding is zero.
template <class T, int Rank>
[[nodiscard]] Array<T, Rank> pack_lhs(const Array<const T, Rank>& a, const LhsBlocks& blocks,
                                      const Options& options = {}) {
  return detail::pack_lhs_as<T>(a, blocks, options);
}

/// The same, where the last three axes D x H x K are one matrix of D H rows. Its planes need not be adjacent.
template <class T, int Rank>
[[nodiscard]] Array<T, Rank - 1> pack_lhs_3d(const Array<const T, Rank>& a, const LhsBlocks& blocks,
                                             const Options& options = {}) {
  static_assert(Rank >= 3, "a stack of planes has rank 3, and a batch of them more");
  const Index height = a.extent(Rank - 2);
  const auto element = [&](Index stack, Index m, Index k) {
    return detail::batch_item<3>(a, stack).at_or(T{}, m / height, m % height, k);
  };
  Shape<Rank - 1> shape{};
  std::copy_n(a.shape().begin(), Rank - 2, shape.begin());
  shape[Rank - 3] *= height;
  shape[Rank - 2] = a.extent(Rank - 1);
  return detail::pack("pack_lhs_3d", shape, blocks, element, options);
}

/// Each K x N matrix in blocks, as ceil(N / (n0 h0)) rows of ceil(K / k0) n0 k0 h0 elements. The padding is zero.
template <class T, int Rank>
[[nodiscard]] Array<T, Rank> pack_rhs(const Array<const T, Rank>& b, const RhsBlocks& blocks,
                                      const Options& options = {}) {
  return detail::pack_rhs_as<T>(b, blocks, options);
}

/// out = a b, matrix by matrix. `out` may overlap either input.
template <class T, int Rank>
void matmul_into(const Array<detail::ProductOf<T>, Rank>& out, const Array<const T, Rank>& a,
                 const Array<const T, Rank>& b, const Options& options = {}) {
  detail::require_result_shape("matmul", out, detail::product_shape(a, b));
  if (detail::overlap(out, a)) return matmul_into(out, detail::snapshot(a, options), b, options);
  if (detail::overlap(out, b)) return matmul_into(out, a, detail::snapshot(b, options), options);
  if (std::min(out.extent(Rank - 2), out.extent(Rank - 1)) <= 4) return detail::matmul_plain(out, a, b, options);
  if (detail::is_gpu(options)) return detail::matmul_tiled(out, a, b, options);
  detail::matmul_packed(out, a, b, options);
}

/// The same, as a new array.
template <class T, int Rank>
[[nodiscard]] Array<detail::ProductOf<T>, Rank> matmul(const Array<const T, Rank>& a, const Array<const T, Rank>& b,
                                                       const Options& options = {}) {
  const auto out = empty<detail::ProductOf<T>>(detail::product_shape(a, b));
  matmul_into(out, a, b, options);
  return out;
}

/// Exists only to say what is wrong. The compiler shows the two ranks.
template <class T, int FirstRank, int SecondRank>
  requires(FirstRank != SecondRank)
Array<detail::ProductOf<T>, FirstRank> matmul(const Array<const T, FirstRank>& /*a*/,
                                              const Array<const T, SecondRank>& /*b*/,
                                              const Options& /*options*/ = {}) {
  static_assert(FirstRank == SecondRank,
                "matmul needs two arrays of the same rank: reshape a vector to one row or one column");
  return {};
}

}  // namespace kc
