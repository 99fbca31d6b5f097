// Element-wise work on arrays of different shapes. docs/library.md is the reference.
#pragma once
#include <kernelc/detail/operands.hpp>

#include <tuple>

namespace kc {
namespace detail {

/// An array seen at a larger shape: missing axes come first, and an axis of one element repeats it.
template <class T, int Rank>
struct Stretched {
  Array<const T, Rank> array;
  Const<unsigned> repeated;  ///< A bit for each axis. As a constant, it leaves no trace in the kernel's addresses.

  template <std::size_t FullRank>
  Stretched(const Array<const T, Rank>& values, const std::array<Index, FullRank>& shape) : array(values) {
    for (int axis = 0; axis < Rank; ++axis)
      if (array.extent(axis) != shape[FullRank - Rank + axis]) repeated = repeated | 1U << axis;
  }

  template <class... I>
  const T& operator()(I... indices) const {
    const std::array index{indices...};
    return [&]<int... Axis>(std::integer_sequence<int, Axis...>) -> const T& {
      return array((repeated >> Axis & 1 ? 0 : index[sizeof...(I) - Rank + Axis])...);
    }(Axes<Rank>());
  }
};

/// NumPy's rule: shapes line up at their last axes, and on each the extents are equal or 1.
template <int... Rank>
auto broadcast_shape(const Shape<Rank>&... shapes) {
  Shape<std::max({Rank...})> result{};
  result.fill(1);
  std::array<std::span<const Index>, result.size()> source;  // The shape that each extent came from.
  for (const std::span<const Index> shape : {std::span<const Index>(shapes)...}) {
    for (std::size_t axis = result.size() - shape.size(); const Index extent : shape) {
      if (result[axis] == 1) result[axis] = extent, source[axis] = shape;
      if (extent != 1 && extent != result[axis]) refuse_shapes("map", source[axis], shape, "do not broadcast");
      ++axis;
    }
  }
  return result;
}

template <class Out, class F, class... In>
void fill_from(const Out& out, const Options& options, const F& f, const In&... in) {
  for_each_element(
      out.shape(), [&](auto... i) { overwrite(out(i...), static_cast<typename Out::element_type>(f(in(i...)...))); },
      options);
}

template <class F, class... T, int... Rank>
auto map(const Options& options, const F& f, const Array<const T, Rank>&... arrays) {
  const auto shape = broadcast_shape<Rank...>(arrays.shape()...);
  const auto result = empty<std::remove_cvref_t<std::invoke_result_t<const F&, const T&...>>>(shape);
  fill_from(result, options, f, Stretched<T, Rank>(arrays, shape)...);
  return result;
}

/// A vector, given at rank 1 or as one column, that has an element for each row of `a`'s matrices.
template <class T, int VectorRank, class Matrices>
Array<T, 2> column_for(std::string_view function, const Array<T, VectorRank>& v, const Matrices& a) {
  static_assert(Matrices::rank >= 2, "the array must have rank 2 or more");
  static_assert(VectorRank <= 2, "the vector must have rank 1, or be a matrix of one column");
  if (v.extent(0) != a.extent(Matrices::rank - 2) || (VectorRank == 2 && v.extent(VectorRank - 1) != 1))
    refuse_shapes(function, a.shape(), v.shape(), "do not fit: the vector needs one element for each row");
  if constexpr (VectorRank == 1) {
    return as_column(v);
  } else {
    return v;
  }
}

/// A column whose element i sums row i of all the matrices. Each pass folds the rows to a sixteenth of their length,
/// which keeps every thread busy however few rows there are, and the rounding error small however long they are.
template <class T, int Rank>
Array<SumOf<T>, 2> row_sums(const Array<const T, Rank>& a, const Options& options) {
  constexpr int folds = 16;
  const Index rows = a.extent(Rank - 2), matrices = batch_size<2>(a), width = divide_up(a.extent(Rank - 1), folds);
  if (a.empty()) return Array<SumOf<T>, 2>(rows, 1);
  const auto fold = [&](Index i, Index k, Index j) {
    const auto row = batch_item<2>(a, k)[i];
    SumOf<T> sum = 0;
    for (int part = 0; part < folds; ++part) sum += row.at_or(0, part * width + j);
    return sum;
  };
  const auto folded = generate({rows, matrices, width}, fold, options).reshape(rows, matrices * width);
  return folded.extent(1) == 1 ? folded : row_sums(folded, options);
}

}  // namespace detail

/// A new array of `f(a[i...], b[i...], ...)`, in one kernel, with NumPy's broadcasting. Options may follow the arrays.
template <class F, class... Arguments>
[[nodiscard]] auto map(const F& f, const Arguments&... arguments) {
  static_assert(sizeof...(Arguments) > 0, "map takes a function, and then one or more arrays");
  const auto all = std::tie(arguments...);
  constexpr int last = sizeof...(Arguments) - 1;
  if constexpr (std::is_same_v<decltype(std::get<last>(all)), const Options&>) {
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      return detail::map(std::get<last>(all), f, std::get<I>(all)...);
    }(std::make_integer_sequence<int, last>());
  } else {
    return detail::map({}, f, arguments...);
  }
}

// A pack deduces nothing from braces, so these let `{.device = "cpu"}` follow up to three arrays.
template <class F, class A>
[[nodiscard]] auto map(const F& f, const A& a, const Options& options) {
  return detail::map(options, f, a);
}

template <class F, class A, class B>
[[nodiscard]] auto map(const F& f, const A& a, const B& b, const Options& options) {
  return detail::map(options, f, a, b);
}

template <class F, class A, class B, class C>
[[nodiscard]] auto map(const F& f, const A& a, const B& b, const C& c, const Options& options) {
  return detail::map(options, f, a, b, c);
}

/// out[..., i, j] = a[..., i, j] + beta * v[i]. `out` may be `a`, or overlap either input.
template <class T, int Rank, int VectorRank>
void add_column_into(const Array<T, Rank>& out, const Array<const T, Rank>& a, const Array<const T, VectorRank>& v,
                     detail::Widened<T> beta = 1, const Options& options = {}) {
  const auto column = detail::column_for("add_column", v, a);
  detail::require_result_shape("add_column", out, a.shape());
  if (detail::partly_aliased(out, a)) return add_column_into(out, detail::snapshot(a, options), v, beta, options);
  if (detail::overlap(out, v)) return add_column_into(out, a, detail::snapshot(v, options), beta, options);
  const auto add = [&](T x, T y) { return static_cast<T>(x + beta * y); };
  detail::fill_from(out, options, add, a, detail::Stretched<T, 2>(column, a.shape()));
}

/// The same, as a new array.
template <class T, int Rank, int VectorRank>
[[nodiscard]] Array<T, Rank> add_column(const Array<const T, Rank>& a, const Array<const T, VectorRank>& v,
                                        detail::Widened<T> beta = 1, const Options& options = {}) {
  const Array<T, Rank> out = empty<T>(a.shape());
  add_column_into(out, a, v, beta, options);
  return out;
}

/// out[i] = v[i] + beta * (the sum of all a[..., i, j]). `out` may be `v`, or overlap either input.
template <class T, int Rank, int VectorRank>
void sum_columns_into(const Array<T, VectorRank>& out, const Array<const T, VectorRank>& v,
                      const Array<const T, Rank>& a, detail::Widened<T> beta = 1, const Options& options = {}) {
  const auto column = detail::column_for("sum_columns", v, a);
  detail::require_result_shape("sum_columns", out, v.shape());
  if (detail::partly_aliased(out, v)) return sum_columns_into(out, detail::snapshot(v, options), a, beta, options);
  const auto result = detail::column_for("sum_columns", out, a);
  const auto sums = detail::row_sums(a, options);
  parallel_for(out.size(), [&](Index i) { result(i, 0) = static_cast<T>(column(i, 0) + beta * sums(i, 0)); }, options);
}

/// The same, as a new array.
template <class T, int Rank, int VectorRank>
[[nodiscard]] Array<T, VectorRank> sum_columns(const Array<const T, VectorRank>& v, const Array<const T, Rank>& a,
                                               detail::Widened<T> beta = 1, const Options& options = {}) {
  const Array<T, VectorRank> out = empty<T>(v.shape());
  sum_columns_into(out, v, a, beta, options);
  return out;
}

}  // namespace kc
