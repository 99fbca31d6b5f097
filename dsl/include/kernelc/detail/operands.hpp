// What the library's functions share: checks of shapes, care for overlap, and arrays of any rank.
#pragma once
#include <kernelc/kernelc.hpp>

#include <algorithm>
#include <numeric>
#include <span>
#include <string>

namespace kc::detail {

/// The type that arithmetic on elements is done in: float for the 16-bit floats.
template <class T>
using Widened = std::conditional_t<std::is_same_v<T, half> || std::is_same_v<T, bfloat16>, float, T>;

inline std::string shape_text(std::span<const Index> shape) {
  std::string text;
  for (const Index extent : shape) text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "(" + text + ")";
}

[[noreturn]] inline void refuse_shapes(std::string_view function, std::span<const Index> a, std::span<const Index> b,
                                       std::string_view why) {
  throw ShapeError(std::string(function) + ": the shapes " + shape_text(a) + " and " + shape_text(b) + " " +
                   std::string(why));
}

template <class A, class B>
void require_same_shape(std::string_view function, const A& a, const B& b) {
  if (a.shape() != b.shape()) refuse_shapes(function, a.shape(), b.shape(), "differ");
}

template <class Out, class Expected>
void require_result_shape(std::string_view function, const Out& out, const Expected& expected) {
  if (out.shape() != expected) refuse_shapes(function, out.shape(), expected, "of the output and the result differ");
}

/// False only if the views share no element. It sees that two columns of a matrix do not, though they interleave.
template <class T, int Rank, class U, int OtherRank>
bool overlap(const Array<const T, Rank>& a, const Array<const U, OtherRank>& b) {
  constexpr Index a_bytes = sizeof(T), b_bytes = sizeof(U);
  const Index distance = b.layout().handle.distance_from(a.layout().handle);
  if (distance + b.layout().lowest() * b_bytes >= (a.layout().highest() + 1) * a_bytes) return false;
  if (distance + (b.layout().highest() + 1) * b_bytes <= a.layout().lowest() * a_bytes) return false;
  if (a.empty() || b.empty()) return false;
  Index period = 0;
  for (const Index stride : a.layout().strides) period = std::gcd(period, stride * a_bytes);
  for (const Index stride : b.layout().strides) period = std::gcd(period, stride * b_bytes);
  if (period == 0) return true;
  const Index phase = (distance % period + period) % period;
  return phase < a_bytes || phase + b_bytes > period;
}

/// Whether writing an element of `out` may change an element of `in` that has another index.
template <class T, int Rank>
bool partly_aliased(const Array<const T, Rank>& out, const Array<const T, Rank>& in) {
  return overlap(out, in) && (out.layout().handle.distance_from(in.layout().handle) != 0 ||
                              !std::ranges::equal(out.layout().strides, in.layout().strides));
}

/// parallel_for at any rank. A launch has at most four axes, so the first ones are merged.
template <std::size_t Rank, class F>
void for_each_element(const std::array<Index, Rank>& shape, const F& f, const Options& options) {
  if constexpr (Rank <= 4) {
    parallel_for(shape, f, options);
  } else {
    const Index second = shape[1];
    Shape<Rank - 1> merged{};
    std::copy(shape.begin() + 1, shape.end(), merged.begin());
    merged[0] *= shape[0];
    for_each_element(merged, [&](Index both, auto... rest) { f(both / second, both % second, rest...); }, options);
  }
}

/// Like `a.copy()`, but made on the device and the stream that the options name.
template <class T, int Rank>
Array<T, Rank> snapshot(const Array<const T, Rank>& a, const Options& options) {
  const Array<T, Rank> result = empty<T>(a.shape());
  for_each_element(a.shape(), [&](auto... i) { result(i...) = a(i...); }, options);
  return result;
}

/// An array is a batch of items of rank `ItemRank`, however many axes come before theirs.
template <int ItemRank, class T, int Rank>
Index batch_size(const Array<T, Rank>& a) {
  Index size = 1;
  for (int axis = 0; axis < Rank - ItemRank; ++axis) size *= a.extent(axis);
  return size;
}

template <int ItemRank, class T, int Rank>
Array<T, ItemRank> batch_item(const Array<T, Rank>& a, Index position) {
  if constexpr (Rank == ItemRank) {
    return a;
  } else if constexpr (Rank == ItemRank + 1) {
    return a[position];
  } else {
    const Index inner = batch_size<ItemRank>(a[0]);
    return batch_item<ItemRank>(a[position / inner], position % inner);
  }
}

/// The same elements as an array of one column.
template <class T>
Array<T, 2> as_column(const Array<T>& v) {
  return Array<T, 2>(Layout<2>{v.layout().handle, {v.size(), 1}, {v.layout().strides[0], 1}});
}

}  // namespace kc::detail
