// Where a view's elements are. Kernels are compiled from this same source.
#pragma once
#include <kernelc/detail/checks.hpp>
#include <kernelc/detail/handle.hpp>

#include <array>
#include <utility>

#define KC_INDEX_TYPE KC_MISUSE("an index must be an integer [kc-index-type]")

namespace kc {

template <int Rank>
using Shape = std::array<Index, Rank>;

namespace detail {

template <int Rank>
using Axes = std::make_integer_sequence<int, Rank>;

/// The front end and the runtime rely on these three members, in this order. Per-axis work is written as folds over
/// `Axis...`, so that every field is at a constant offset and ends up in a register.
template <int Rank, class = Axes<Rank>>
struct Layout;

template <int Rank, int... Axis>
struct KC_BUILTIN("layout") Layout<Rank, std::integer_sequence<int, Axis...>> {
  Handle handle;
  Index extents[Rank];  // NOLINT(*-c-arrays)
  Index strides[Rank];  // NOLINT(*-c-arrays): in elements.

  Index size() const { return (extents[Axis] * ...); }
  Shape<Rank> shape() const { return {extents[Axis]...}; }

  template <int After>
  Index size_after() const {
    return ((Axis > After ? extents[Axis] : 1) * ...);
  }

  void make_row_major() { ((strides[Axis] = size_after<Axis>()), ...); }

  bool is_contiguous() const {
    return ((extents[Axis] == 1 || strides[Axis] == size_after<Axis>()) && ...) || size() == 0;
  }

  /// The offsets, in elements, of the lowest and the highest element of a view that is not empty.
  Index lowest() const { return ((strides[Axis] < 0 ? (extents[Axis] - 1) * strides[Axis] : 0) + ...); }
  Index highest() const { return ((strides[Axis] > 0 ? (extents[Axis] - 1) * strides[Axis] : 0) + ...); }

  /// In bytes, summed as a chain of partial lookups would sum it, so that both give the same code.
  template <class T, class... I>
  Index offset_of(I... index) const {
    Index offset = 0;
    ((offset += check_index(index, extents[Axis], Axis) * strides[Axis] * Index{sizeof(T)}), ...);
    return offset;
  }

  template <class T, class... I>
  Index unchecked_offset_of(I... index) const {
    return (... + (index * strides[Axis] * Index{sizeof(T)}));
  }

  template <class... I>
  bool holds(I... index) const {
    return (((index >= 0) & (index < extents[Axis])) & ...);
  }

  /// A pointer to the element may range over the view if that is contiguous, else over its row if that is, and
  /// otherwise nowhere: it never reaches an element that the view leaves out.
  template <class T>
  T& element(Index offset, Index column) const {
    constexpr Index bytes = sizeof(T);
    const bool whole = Rank > 1 && is_contiguous(), row = strides[Rank - 1] == 1;
    const Index first = whole ? 0 : row ? offset - column * bytes : offset;
    const Index count = whole ? size() : row ? extents[Rank - 1] : 1;
    return handle.element<T>(offset, first, first + count * bytes);
  }

  Layout transposed() const { return {handle, {extents[Rank - 1 - Axis]...}, {strides[Rank - 1 - Axis]...}}; }

  /// Selects instead of indexing, so that the layout stays in registers.
  template <class... I>
  Layout permuted(I... order) const {
    const auto pick = [](const Index* values, Index axis) { return ((axis == Axis ? values[Axis] : 0) + ...); };
    return {handle, {pick(extents, order)...}, {pick(strides, order)...}};
  }

  /// Whether the last axis is a contiguous run of `count` elements, and all such runs lie whole runs apart.
  bool holds_records_of(Index count) const {
    return extents[Rank - 1] == count &&
           (size() == 0 ||
            ((extents[Axis] == 1 || (Axis == Rank - 1 ? strides[Axis] == 1 : strides[Axis] % count == 0)) && ...));
  }

  /// Each element as a further axis of `count` smaller ones.
  Layout<Rank + 1> split_into(Index count) const {
    return {handle, {extents[Axis]..., count}, {(strides[Axis] * count)..., 1}};
  }

  void require_same_shape(const Layout& source) const {
    (require(extents[Axis] == source.extents[Axis], Fault::Assign, Axis, extents[Axis], source.extents[Axis]), ...);
  }
};

template <int Rank, int... Axis>
Layout<Rank - 1> without_first_axis(const Layout<Rank>& layout, std::integer_sequence<int, Axis...>) {
  return {layout.handle, {layout.extents[Axis + 1]...}, {layout.strides[Axis + 1]...}};
}

/// The inverse of split_into(). At rank 1 it leaves one element.
template <int Rank, int... Axis>
Layout<sizeof...(Axis)> joined(const Layout<Rank>& layout, Index count, std::integer_sequence<int, Axis...>) {
  return {
      layout.handle, {(Rank > 1 ? layout.extents[Axis] : 1)...}, {(Rank > 1 ? layout.strides[Axis] / count : 1)...}};
}

/// Calls `visit` with each index of the layout, in row-major order.
template <int Rank, class Visit, class... I>
void for_each_index(const Layout<Rank>& layout, const Visit& visit, I... outer) {
  if constexpr (sizeof...(I) == Rank) {
    visit(outer...);
  } else {
    for (Index i = 0; i < layout.extents[sizeof...(I)]; ++i) for_each_index<Rank>(layout, visit, outer..., i);
  }
}

}  // namespace detail
}  // namespace kc
