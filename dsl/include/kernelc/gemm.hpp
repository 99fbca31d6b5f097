// Matrix products, and the block layouts of the Arm Compute Library that feed them. A matrix lies along an array's
// last two axes, and the others make a batch. docs/library.md is the reference.
#pragma once
#include <kernelc/detail/library_product.hpp>
#include <kernelc/detail/operands.hpp>
#include <kernelc/reduce_axis.hpp>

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

/// So many sums of a column stay in registers.
inline constexpr int most_thin_rows = 8;

/// For matrices so small that packing does not pay. `Height` rows share each load of `b`.
template <int Height, class T, int Rank>
void matmul_unpacked(const Array<ProductOf<T>, Rank>& out, const Array<const T, Rank>& a, const Array<const T, Rank>& b,
                     const Options& options) {
  using Sum = Widened<ProductOf<T>>;
  const Index rows = out.extent(Rank - 2), depth = a.extent(Rank - 1);
  const Const<bool> is_whole = rows % Height == 0;
  const auto multiply = [&](Index matrix, Index y, Index j) {
    const auto left = batch_item<2>(a, matrix), right = batch_item<2>(b, matrix);
    const auto row = [&](int r) { return is_whole ? y * Height + r : std::min(y * Height + r, rows - 1); };
    std::array<Sum, Height> sums{};
    for (Index k = 0; k < depth; ++k)
      unroll<Height>([&](int r) { sums[r] += Sum(left(row(r), k)) * Sum(right(k, j)); });
    unroll<Height>([&](int r) { batch_item<2>(out, matrix)(row(r), j) = sums[r]; });
  };
  parallel_for({batch_size<2>(out), divide_up(rows, Height), out.extent(Rank - 1)}, multiply, options);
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

/// For a GPU. A group of 16 x 16 threads makes a square tile of sums, `Each` x `Each` for each thread. It brings thin
/// slabs of `a` and `b` into shared memory, and loads the next slab while it multiplies one. A thread's rows and
/// columns lie in runs of four, each of which is one access to shared memory.
template <int Each, class T, int Rank>
void matmul_tiled(const Array<ProductOf<T>, Rank>& out, const Array<const T, Rank>& a, const Array<const T, Rank>& b,
                  const Options& options) {
  using Sum = Widened<ProductOf<T>>;
  struct alignas(16) Four {
    Sum at[4];
  };
  constexpr int side = 16, tile = side * Each, runs = Each / 4;
  const Index depth = a.extent(Rank - 1);

  const auto multiply_tile = [&](Thread<3> t) {
    const Index matrix = t.group(0), y = t.local(1), x = t.local(2), top = t.group(1) * tile, left = t.group(2) * tile;
    const auto rows = t.shared<Four>(side, tile / 4 + 1), columns = t.shared<Four>(side, tile / 4);
    const bool is_whole = top + tile <= out.extent(Rank - 2) && left + tile <= out.extent(Rank - 1);
    std::array<Sum, Each> from_a{}, from_b{};
    const auto load_slab = [&](Index first) {
      const auto load = [&](const auto& element) {
        unroll<Each>([&](int e) {
          // NOLINTBEGIN(*-signed-char-misuse): they are numbers.
          from_a[e] = element(batch_item<2>(a, matrix), top + y + e * side, first + x);
          from_b[e] = element(batch_item<2>(b, matrix), first + y, left + x + e * side);
          // NOLINTEND(*-signed-char-misuse)
        });
      };
      if (is_whole && first + side <= depth) return load([](const auto& from, Index i, Index j) { return from(i, j); });
      load([](const auto& from, Index i, Index j) { return from.at_or(T{}, i, j); });
    };
    std::array<std::array<Sum, Each>, Each> sums{};
    load_slab(0);
    for (Index first = 0; first < depth; first += side) {
      unroll<Each>([&](int e) {
        rows(x, y / 4 + e * side / 4).at[y % 4] = from_a[e];
        columns(y, x / 4 + e * side / 4).at[x % 4] = from_b[e];
      });
      t.sync();
      load_slab(first + side);
      unroll<side * runs * runs>([&](int block) {
        const int k = block / (runs * runs), r = block / runs % runs, c = block % runs;
        const Four u = rows(k, r * side + y), v = columns(k, c * side + x);
        unroll<16>([&](int i) { sums[4 * r + i / 4][4 * c + i % 4] += u.at[i / 4] * v.at[i % 4]; });
      });
      t.sync();
    }

    const auto result = batch_item<2>(out, matrix);
    unroll<Each * Each>([&](int each) {
      const int r = each / Each, c = each % Each;
      const Index i = top + 4 * (r / 4 * side + y) + r % 4, j = left + 4 * (c / 4 * side + x) + c % 4;
      if (i < result.extent(0) && j < result.extent(1)) result(i, j) = sums[r][c];
    });
  };
  const Shape<3> tiles{batch_size<2>(out), divide_up(out.extent(Rank - 2), tile),
                       divide_up(out.extent(Rank - 1), tile)};
  parallel_groups(tiles, {1, side, side}, multiply_tile, options);
}

/// A module uses no library, so there it is false.
template <class T, int Rank>
KC_BUILTIN("false_in_module")
bool matmul_with_library(const Array<ProductOf<T>, Rank>& out, const Array<const T, Rank>& a,
                         const Array<const T, Rank>& b, const Options& options) {
  if constexpr (Floating<T> && sizeof(T) <= 8 && std::is_same_v<T, ProductOf<T>>) {
    return multiply_with_library(number_type_of<T>(), elements_of<T, Rank>(out.layout()),
                                 elements_of<T, Rank>(a.layout()), elements_of<T, Rank>(b.layout()), options);
  } else {
    return false;
  }
}

template <class T, int Rank>
void matmul_on_gpu(const Array<ProductOf<T>, Rank>& out, const Array<const T, Rank>& a, const Array<const T, Rank>& b,
                   Options options) {
  options.unchecked |= Number<T>;  // The shapes have been compared, and no code is the caller's.
  // Large tiles need 64 registers for their sums, and pay only if there are enough of them to fill most of a GPU.
  if constexpr (sizeof(Widened<ProductOf<T>>) <= 4) {
    if (out.size() >= 64 * 128 * 128 && std::min(out.extent(Rank - 2), out.extent(Rank - 1)) > 64)
      return matmul_tiled<8>(out, a, b, options);
  }
  matmul_tiled<4>(out, a, b, options);
}

/// For a result of a few rows, which are all made in one pass over `b`. `Chunked` is for a `b` whose rows are
/// contiguous: a group takes a strip of its columns, and goes down it a few rows at a time.
template <bool Chunked, class T, int Rank>
void matmul_few_rows(const Array<ProductOf<T>, Rank>& out, const Array<const T, Rank>& a, const Array<const T, Rank>& b,
                     const Options& options) {
  using Sum = Widened<ProductOf<T>>;
  const Const<int> rows = static_cast<int>(out.extent(Rank - 2));
  const Index depth = a.extent(Rank - 1), columns = out.extent(Rank - 1);
  const auto make_column = [&](Index matrix, Index j, const auto& each_k) {
    const auto left = batch_item<2>(a, matrix), right = batch_item<2>(b, matrix);
    std::array<Sum, most_thin_rows> sums{};
    each_k([&](Index k) {
      const Sum factor = right(k, std::min(j, columns - 1));
      unroll<most_thin_rows>([&](int r) {
        if (r < rows) sums[r] += Sum(left(r, k)) * factor;
      });
    });
    unroll<most_thin_rows>([&](int r) {
      if (r < rows && j < columns) batch_item<2>(out, matrix)(r, j) = sums[r];
    });
  };
  if constexpr (Chunked) {
    constexpr Index chunk = 8;  // The rows may all fall in one set of the cache, which has about so many ways.
    const Index strip = columns >= 1024 ? 512 : 256;
    const auto make_strip = [&](Thread<2> t) {
      make_column(t.group(0), t.global(1), [&](const auto& add) {
        const Index whole = depth / chunk;
        for (Index number = 0; number < whole; ++number) {
          unroll<chunk>([&](int k) { add(number * chunk + k); });
          t.sync();
        }
        for (Index k = whole * chunk; k < depth; ++k) add(k);
      });
    };
    parallel_groups({batch_size<2>(out), divide_up(columns, strip)}, {1, strip}, make_strip, options);
  } else {
    const auto in_order = [&](const auto& add) {
      for (Index k = 0; k < depth; ++k) add(k);
    };
    parallel_for(
        {batch_size<2>(out), columns}, [&](Index matrix, Index j) { make_column(matrix, j, in_order); }, options);
  }
}

/// For a result of one row on a CPU, if the order of its sums is free. Each thread reads whole rows of `b`, which a CPU
/// prefetches better than parts of them.
template <class T, int Rank>
void matmul_row_by_blocks(const Array<ProductOf<T>, Rank>& out, const Array<const T, Rank>& a,
                          const Array<const T, Rank>& b, const Options& options) {
  using Sum = Widened<ProductOf<T>>;
  const Shape<3> shape{batch_size<2>(out), a.extent(Rank - 1), out.extent(Rank - 1)};
  const auto product = [&](Index matrix, Index k, Index j) {
    return Sum(batch_item<2>(a, matrix)(0, k)) * Sum(batch_item<2>(b, matrix)(k, j));
  };
  const std::plus<> add;
  const Array<const Sum, 3> blocks = reduce_blocks_of_rows<1>(as_domain(shape), Sum{}, add, product, options);
  const auto add_blocks = [&](Index matrix, Index j) {
    Sum total{};
    for (Index block = 0; block < blocks.extent(1); ++block) total += blocks(matrix, block, j);
    batch_item<2>(out, matrix)(0, j) = total;
  };
  parallel_for({shape[0], shape[2]}, add_blocks, options);
}

template <class T, int Rank>
Array<T, Rank> with_matrices_transposed(const Array<T, Rank>& a) {
  Layout<Rank> layout = a.layout();
  std::swap(layout.extents[Rank - 2], layout.extents[Rank - 1]);
  std::swap(layout.strides[Rank - 2], layout.strides[Rank - 1]);
  return Array<T, Rank>(layout);
}

template <class T, int Rank>
void multiply_matrices(const Array<ProductOf<T>, Rank>& out, const Array<const T, Rank>& a,
                       const Array<const T, Rank>& b, const Options& options);

template <class T, int Rank>
Array<T, Rank> array_of(const Elements& view) {
  view.storage->references.fetch_add(1, std::memory_order_relaxed);
  Layout<Rank> layout{Handle(view.storage), {}, {}};
  layout.handle.advance(view.offset);
  std::copy_n(view.extents, Rank, layout.extents);
  std::copy_n(view.strides, Rank, layout.strides);
  return Array<T, Rank>(layout);
}

/// Other types, and a module's products, are differentiated kernel by kernel.
template <class T, int Rank>
KC_BUILTIN("false_in_module")
bool matmul_on_tape(const Array<ProductOf<T>, Rank>& out, const Array<const T, Rank>& a, const Array<const T, Rank>& b,
                    const Options& options) {
  if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    const Multiply multiply = [](const Elements& c, const Elements& x, const Elements& y, const Options& how) {
      multiply_matrices<T, Rank>(array_of<T, Rank>(c), array_of<const T, Rank>(x), array_of<const T, Rank>(y), how);
    };
    return !a.empty() && has_tape() &&
           multiply_on_tape(multiply, elements_of<T, Rank>(out.layout()), elements_of<T, Rank>(a.layout()),
                            elements_of<T, Rank>(b.layout()), options);
  } else {
    return false;
  }
}

/// The three have the same batch, and do not overlap.
template <class T, int Rank>
void multiply_matrices(const Array<ProductOf<T>, Rank>& out, const Array<const T, Rank>& a,
                       const Array<const T, Rank>& b, const Options& options) {
  if (out.empty() || matmul_on_tape(out, a, b, options) ||
      (options.fast_math && matmul_with_library(out, a, b, options)))
    return;
  const Index rows = out.extent(Rank - 2), columns = out.extent(Rank - 1);
  if constexpr (Number<T>) {  // Their products commute.
    if (columns < rows && columns <= most_thin_rows)
      return multiply_matrices<T, Rank>(with_matrices_transposed(out), with_matrices_transposed(b),
                                        with_matrices_transposed(a), options);
    if (rows <= most_thin_rows && columns > most_thin_rows) {
      const bool is_wide = b.layout().strides[Rank - 1] == 1 && columns >= (rows == 1 ? 512 : 1024) && !is_gpu(options);
      const bool is_past_cache = a.extent(Rank - 1) * columns * sizeof(T) > 2 << 20;  // The second level's.
      if (is_wide && rows == 1 && is_past_cache && options.fast_math) return matmul_row_by_blocks(out, a, b, options);
      return is_wide ? matmul_few_rows<true>(out, a, b, options) : matmul_few_rows<false>(out, a, b, options);
    }
  }
  if (std::min(rows, columns) <= most_thin_rows) return matmul_unpacked<1>(out, a, b, options);
  if (is_gpu(options)) return matmul_on_gpu(out, a, b, options);
  // A small `b` stays in the first-level cache.
  const bool is_small = b.layout().strides[Rank - 1] == 1 && a.extent(Rank - 1) * columns * sizeof(T) <= 32 << 10;
  is_small ? matmul_unpacked<4>(out, a, b, options) : matmul_packed(out, a, b, options);
}

/// NumPy's rules for the ranks of a product's operands.
template <int Left, int Right>
struct ProductRanks {
  static constexpr int matrices = std::max({Left, Right, 2});  ///< With a vector as a matrix of one row or column.
  static constexpr int result = std::max(matrices - (Left == 1) - (Right == 1), 1);
};

/// The array with axes of extent 1 added: before its own, and at the last two places if they are to be new.
template <int Wanted, class T, int Rank>
Layout<Wanted> with_unit_axes(const Array<T, Rank>& a, bool is_row, bool is_column) {
  Layout<Wanted> layout{a.layout().handle, {}, {}};
  for (int axis = Wanted - 1, own = Rank - 1; axis >= 0; --axis) {
    const bool is_new = own < 0 || (axis == Wanted - 1 && is_column) || (axis == Wanted - 2 && is_row);
    layout.extents[axis] = is_new ? 1 : a.layout().extents[own];
    layout.strides[axis] = is_new ? 1 : a.layout().strides[own--];
  }
  return layout;
}

/// A product's operands as batches of matrices of one rank, which repeat where they are broadcast.
template <class T, int Left, int Right>
struct Factors {
  static constexpr int rank = ProductRanks<Left, Right>::matrices, result_rank = ProductRanks<Left, Right>::result;

  Factors(const Array<const T, Left>& a, const Array<const T, Right>& b)
      : left(with_unit_axes<rank>(a, Left == 1, false)), right(with_unit_axes<rank>(b, false, Right == 1)) {
    if (left.extents[rank - 1] != right.extents[rank - 2])
      refuse_shapes("matmul", a.shape(), b.shape(), "do not fit: the first needs a column for each row of the second");
    for (int axis = 0; axis < rank - 2; ++axis) {
      if (left.extents[axis] == right.extents[axis]) continue;
      Layout<rank>& repeated = left.extents[axis] == 1 ? left : right;
      if (repeated.extents[axis] != 1) refuse_shapes("matmul", a.shape(), b.shape(), "have different batches");
      repeated.extents[axis] = left.extents[axis] * right.extents[axis];
      repeated.strides[axis] = 0;
    }
  }

  Shape<result_rank> result_shape() const {
    Shape<result_rank> shape{1};
    for (int axis = 0; axis < rank - 1 - (Left == 1); ++axis) shape[axis] = left.extents[axis];
    if (Right > 1) shape[result_rank - 1] = right.extents[rank - 1];
    return shape;
  }

  Layout<rank> left, right;
};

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

/// out = a b, by NumPy's rules: a vector is a row on the left and a column on the right, and batches broadcast. Two
/// vectors give one element. `out` may overlap either input.
template <class T, int Rank, int RightRank = Rank>
void matmul_into(const Array<detail::ProductOf<T>, detail::ProductRanks<Rank, RightRank>::result>& out,
                 const Array<const T, Rank>& a, const Array<const T, RightRank>& b, const Options& options = {}) {
  const detail::Factors<T, Rank, RightRank> factors(a, b);
  detail::require_result_shape("matmul", out, factors.result_shape());
  if (detail::overlap(out, a)) return matmul_into<T, Rank, RightRank>(out, detail::snapshot(a, options), b, options);
  if (detail::overlap(out, b)) return matmul_into<T, Rank, RightRank>(out, a, detail::snapshot(b, options), options);
  if constexpr (Rank > 2 && RightRank <= 2) {  // With one `b` for all, the batch is just more rows.
    if (a.is_contiguous() && out.is_contiguous()) {
      const auto rows = a.reshape(detail::batch_size<1>(a), a.extent(Rank - 1));
      if constexpr (RightRank == 1)
        return matmul_into<T, 2, 1>(out.reshape(out.size()), rows, b, options);
      else
        return matmul_into<T, 2, 2>(out.reshape(rows.extent(0), b.extent(1)), rows, b, options);
    }
  }
  constexpr int rank = detail::ProductRanks<Rank, RightRank>::matrices;
  const Array<detail::ProductOf<T>, rank> matrices(detail::with_unit_axes<rank>(out, Rank == 1, RightRank == 1));
  detail::multiply_matrices(matrices, Array<const T, rank>(factors.left), Array<const T, rank>(factors.right), options);
}

/// The same, as a new array.
template <class T, int Rank, int RightRank = Rank>
[[nodiscard]] Array<detail::ProductOf<T>, detail::ProductRanks<Rank, RightRank>::result> matmul(
    const Array<const T, Rank>& a, const Array<const T, RightRank>& b, const Options& options = {}) {
  const auto out = empty<detail::ProductOf<T>>(detail::Factors<T, Rank, RightRank>(a, b).result_shape());
  matmul_into(out, a, b, options);
  return out;
}

}  // namespace kc
