// The checks that arrays make. On the host they throw; in a kernel they are operations.
#pragma once
#include <kernelc/detail/config.hpp>

namespace kc::detail {

/// The first values of ir::Fault.
enum class Fault : std::uint8_t { Division, Slice, Axis, Reshape, Strided, Assign, Permute, Records };

[[noreturn]] KC_API void throw_index_error(Index index, Index extent, int axis);
[[noreturn]] KC_API void throw_reshape_error(const Index* extents, int rank, const Index* wanted, int wanted_rank);
[[noreturn]] KC_API void throw_permute_error(const Index* extents, const Index* axes, int rank);
[[noreturn]] KC_API void throw_records_error(const Index* extents, const Index* strides, int rank, Index fields,
                                             Index alignment);
[[noreturn]] KC_API void throw_fault(Fault fault, Index a, Index b, Index c, Index d);

KC_BUILTIN("check_index") inline Index check_index(Index index, Index extent, int axis) {
  if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(extent)) throw_index_error(index, extent, axis);
  return index;
}

KC_BUILTIN("require") inline void require(bool holds, Fault fault, Index a = 0, Index b = 0, Index c = 0, Index d = 0) {
  if (!holds) throw_fault(fault, a, b, c, d);
}

/// The host's message can give both shapes. Kernels and modules skip this, and fail at the `require` that follows.
KC_BUILTIN("host_check")
inline void check_reshape(bool holds, const Index* extents, int rank, const Index* wanted, int wanted_rank) {
  if (!holds) throw_reshape_error(extents, rank, wanted, wanted_rank);
}

KC_BUILTIN("host_check") inline void check_permute(bool holds, const Index* extents, const Index* axes, int rank) {
  if (!holds) throw_permute_error(extents, axes, rank);
}

KC_BUILTIN("host_check")
inline void check_records(bool holds, const Index* extents, const Index* strides, int rank, Index fields,
                          Index alignment) {
  if (!holds) throw_records_error(extents, strides, rank, fields, alignment);
}

template <class... I>
constexpr bool is_permutation(I... axes) {
  return ((static_cast<std::uint64_t>(axes) < sizeof...(I) ? 1 << axes : 0) | ...) == (1 << sizeof...(I)) - 1;
}

}  // namespace kc::detail
