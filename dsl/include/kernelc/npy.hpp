// NumPy's .npy files. Every failure is an Error that names the file and the cause. docs/interop.md.
#pragma once
#include <kernelc/detail/number_type.hpp>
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

KC_API NpyArray read_npy(const std::string& path, NumberType type, int rank, const NpyOptions& options);
KC_API void write_npy(const std::string& path, NumberType type, const Foreign& elements);

}  // namespace detail

/// A new row-major array, whatever the file's order of axes and bytes. Its type and rank must be these;
/// rank 0 counts as one element.
template <class T, int Rank = 1>
KC_HOST_ONLY Array<T, Rank> load_npy(const std::string& path, const NpyOptions& options = {}) {
  static_assert(!std::is_same_v<const T, const bfloat16>, "NumPy has no bfloat16");
  const detail::NpyArray file = detail::read_npy(path, detail::number_type_of<std::remove_const_t<T>>(), Rank, options);
  detail::Layout<Rank> layout{file.memory, {}, {}};
  for (int axis = 0; axis < Rank; ++axis) layout.extents[axis] = file.shape[axis];
  layout.make_row_major();
  return Array<T, Rank>(layout);
}

/// Writes any view, in row-major order. A file that is there is replaced whole or not at all.
template <class T, int Rank>
KC_HOST_ONLY void save_npy(const std::string& path, const Array<const T, Rank>& array) {
  static_assert(!std::is_same_v<T, bfloat16>, "NumPy has no bfloat16");
  const auto& layout = array.layout();
  const T* first = array.empty() ? nullptr : &layout.template element<const T>(0, 0);
  detail::write_npy(path, detail::number_type_of<T>(),
                    {first, layout.extents, layout.strides, Rank, sizeof(T), alignof(T)});
}

}  // namespace kc
