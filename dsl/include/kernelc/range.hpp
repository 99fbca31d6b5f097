// What a launch runs over: a shape, which starts at 0, or a range.
#pragma once
#include <kernelc/array.hpp>
#include <kernelc/errors.hpp>

namespace kc {

/// On each axis, the indices from a first one up to an end. Made by kc::range.
template <int Rank>
class Range {
 public:
  static constexpr int rank = Rank;

  Range(const Shape<Rank>& begin, const Shape<Rank>& end) : begin_(begin) {
    for (int axis = 0; axis < Rank; ++axis)
      if (end[axis] > begin[axis] && __builtin_sub_overflow(end[axis], begin[axis], &shape_[axis]))
        throw ShapeError("cannot make a range: its size overflows");
  }

  Index begin(int axis) const { return begin_[axis]; }
  const Shape<Rank>& shape() const { return shape_; }
  const Index* origin() const { return begin_.data(); }

 private:
  Shape<Rank> begin_, shape_{};
};

namespace detail {

/// One extent in a braced shape, of any integer type.
struct Extent {
  template <Integer I>
  Extent(const I& extent) : value(Index(extent)) {}  // NOLINT(*-explicit-*)
  Index value;
};

template <std::size_t Rank>
using Extents = Extent[Rank];  // NOLINT(*-c-arrays): only an array deduces its length from braces.

template <Integer I>
Shape<1> as_shape(const I& extent) {
  return {Index(extent)};
}

template <Integer I, std::size_t Rank>
Shape<Rank> as_shape(const std::array<I, Rank>& extents) {
  Shape<Rank> shape{};
  for (std::size_t axis = 0; axis < Rank; ++axis) shape[axis] = Index(extents[axis]);
  return shape;
}

template <std::size_t Rank>
Shape<Rank> as_shape(const Extents<Rank>& extents) {
  Shape<Rank> shape{};
  for (std::size_t axis = 0; axis < Rank; ++axis) shape[axis] = extents[axis].value;
  return shape;
}

/// A Range that is known to start at 0, which spares its kernel an addition.
template <int Rank>
struct Whole {
  static constexpr int rank = Rank;

  static constexpr Index begin(int /*axis*/) { return 0; }
  const Shape<Rank>& shape() const { return extents; }
  static const Index* origin() { return nullptr; }

  Shape<Rank> extents;
};

template <class S>
concept PlainShape = requires(const S& shape) { as_shape(shape); };

template <PlainShape S>
auto as_domain(const S& shape) {
  return Whole<std::tuple_size_v<decltype(as_shape(shape))>>{as_shape(shape)};
}

template <int Rank>
Range<Rank> as_domain(const Range<Rank>& range) {
  return range;
}

template <class S>
concept ShapeLike = requires(const S& shape) { as_domain(shape); };

template <class S>
using DomainOf = decltype(as_domain(std::declval<const S&>()));

template <class S>
inline constexpr int rank_of = DomainOf<S>::rank;

}  // namespace detail

/// Stands where a shape does: `range(1, n - 1)`, or `range({1, 1}, {h - 1, w - 1})`. Like the loop that it replaces, it
/// is empty if an end is not past its begin.
template <detail::PlainShape Begin, detail::PlainShape End>
Range<detail::rank_of<End>> range(const Begin& begin, const End& end) {
  return {detail::as_shape(begin), detail::as_shape(end)};
}

template <std::size_t Rank, detail::PlainShape End>
Range<Rank> range(const detail::Extents<Rank>& begin, const End& end) {
  return {detail::as_shape(begin), detail::as_shape(end)};
}

template <std::size_t Rank>
Range<Rank> range(const detail::Extents<Rank>& begin, const detail::Extents<Rank>& end) {
  return {detail::as_shape(begin), detail::as_shape(end)};
}

}  // namespace kc
