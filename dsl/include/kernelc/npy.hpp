// NumPy's .npy files. Every failure is an Error that names the file and the cause. docs/interop.md.
#pragma once
#include <kernelc/detail/number_type.hpp>
#include <kernelc/vec.hpp>
#include <kernelc/wrap.hpp>

#include <string>

namespace kc {

struct NpyInfo {
  std::string dtype;  ///< As NumPy names it: "float32", "uint8".
  std::vector<Index> shape;
};

struct NpyOptions {
  /// Takes real numbers of any type. Floats are rounded, and a value that the array's type cannot hold is an Error.
  bool convert = false;
};

/// What the file holds, from its header alone.
KC_API NpyInfo npy_info(const std::string& path);

namespace detail {

/// Row-major, in the host's byte order.
struct NpyArray {
  Handle memory;
  std::vector<Index> shape;
};

template <class T>
struct NpyElement {
  static constexpr NumberType type = number_type_of<T>();
  static constexpr int length = 0;  ///< Of the file's last axis, if the element takes that up.
};

template <class T, int N>
struct NpyElement<Vec<T, N>> {
  static constexpr NumberType type = number_type_of<T>();
  static constexpr int length = N;
};

KC_API NpyArray read_npy(const std::string& path, NumberType type, int rank, int length, const NpyOptions& options);
KC_API void write_npy(const std::string& path, NumberType type, const Foreign& elements);

}  // namespace detail

/// A new row-major array, whatever the file's order of axes and bytes. Its type and rank must be these; rank 0 counts
/// as one element. A `Vec` is the file's last axis. NumPy has no bfloat16, so that takes float32 and rounds it.
template <class T, int Rank = 1>
KC_HOST_ONLY Array<T, Rank> load_npy(const std::string& path, const NpyOptions& options = {}) {
  using Element = detail::NpyElement<std::remove_const_t<T>>;
  const detail::NpyArray file = detail::read_npy(path, Element::type, Rank, Element::length, options);
  detail::Layout<Rank> layout{file.memory, {}, {}};
  for (int axis = 0; axis < Rank; ++axis) layout.extents[axis] = file.shape[axis];
  layout.make_row_major();
  return Array<T, Rank>(layout);
}

/// Writes any view, in row-major order, and bfloat16 as float32. A file that is there is replaced whole or not at all.
template <class T, int Rank>
KC_HOST_ONLY void save_npy(const std::string& path, const Array<const T, Rank>& array) {
  using Element = detail::NpyElement<T>;
  const auto layout = array.layout().split_into(std::max(Element::length, 1));
  const T* first = array.empty() ? nullptr : &array.layout().template element<const T>(0, 0);
  detail::write_npy(path, Element::type,
                    {first, layout.extents, layout.strides, Rank + (Element::length > 0), Element::type.bytes, 1});
}

}  // namespace kc
