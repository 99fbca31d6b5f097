// Arrays on host memory that something else owns, with any strides. docs/interop.md.
#pragma once
#include <kernelc/range.hpp>

#include <string_view>

namespace kc {
namespace detail {

/// Elements that the runtime did not allocate. Strides count elements.
struct Foreign {
  const void* first;
  const Index *extents, *strides;
  int rank;
  std::size_t element_size, alignment;

  /// If there is one, it is called with `owner` when the last array on the memory is gone. An error leaves it uncalled.
  void (*release)(void*) = nullptr;
  void* owner = nullptr;
};

/// Throws ShapeError unless the elements are aligned and distinct.
KC_API Handle borrow_strided(const Foreign& elements);

/// Until the matching call with `false`, the host's bytes are current whenever a launch starts or returns.
KC_API void share_with_host(Storage& storage, bool is_shared);

/// The name of the GPU that holds the memory's values and could lend them, or nothing.
KC_API std::string_view holding_gpu(Storage& storage);

template <std::size_t Rank>
Shape<Rank> row_major_strides(const Shape<Rank>& shape) {
  Shape<Rank> strides{};
  std::uint64_t stride = 1;  // The runtime refuses a shape that makes this wrap.
  for (std::size_t axis = Rank; axis-- > 0; stride *= shape[axis]) strides[axis] = static_cast<Index>(stride);
  return strides;
}

template <class T, std::size_t Rank>
Foreign foreign(T* first, const Shape<Rank>& shape, const Shape<Rank>& strides) {
  return {first, shape.data(), strides.data(), Rank, sizeof(T), alignof(T)};
}

template <class T, int Rank>
Array<T, Rank> array_on(const Handle& handle, const Index* extents, const Index* strides) {
  Layout<Rank> layout{handle, {}, {}};
  for (int axis = 0; axis < Rank; ++axis) layout.extents[axis] = extents[axis];
  layout.make_row_major();
  // The stride of an axis that has no second element means nothing, and may be anything.
  for (int axis = 0; axis < Rank; ++axis)
    if (extents[axis] > 1 && layout.size() > 0) layout.strides[axis] = strides[axis];
  return Array<T, Rank>(layout);
}

}  // namespace detail

/// Borrows host memory, which is current whenever a launch starts or returns. Element (i, j) is
/// `first[i * strides[0] + j * strides[1]]`. Strides may be negative, but must not make two elements one.
template <class T, std::size_t Rank>
KC_HOST_ONLY Array<T, Rank> wrap(T* first, const std::array<Index, Rank>& shape,
                                 const std::array<Index, Rank>& strides) {
  const detail::Handle handle = detail::borrow_strided(detail::foreign<T, Rank>(first, shape, strides));
  return detail::array_on<T, Rank>(handle, shape.data(), strides.data());
}

template <class T, std::size_t Rank>
KC_HOST_ONLY Array<T, Rank> wrap(T* first, const detail::Extents<Rank>& shape, const detail::Extents<Rank>& strides) {
  return wrap(first, detail::as_shape(shape), detail::as_shape(strides));
}

/// The same, for row-major memory.
template <class T, detail::PlainShape S>
KC_HOST_ONLY auto wrap(T* first, const S& shape) {
  const auto extents = detail::as_shape(shape);
  return wrap(first, extents, detail::row_major_strides<detail::rank_of<S>>(extents));
}

template <class T, std::size_t Rank>
KC_HOST_ONLY Array<T, Rank> wrap(T* first, const detail::Extents<Rank>& shape) {
  return wrap(first, detail::as_shape(shape));
}

}  // namespace kc
