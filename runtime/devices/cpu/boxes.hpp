// Cutting a launch into boxes: for threads, and around the part where the guard holds.
#pragma once
#include <algorithm>
#include <functional>
#include <span>

#include "compiler/codegen/cpu/interface.hpp"

namespace kc::runtime::cpu {

using native::Box;

inline Box whole_box(std::span<const std::int64_t> shape) {
  Box box;
  for (std::size_t axis = 0; axis < box.end.size(); ++axis) box.end[axis] = axis < shape.size() ? shape[axis] : 0;
  return box;
}

std::int64_t count_of(const Box& box, std::size_t rank);

/// About `wanted` boxes that cover a shape, in row-major order. No axis after `lane_axis` is cut, and
/// cuts on that one fall between multiples of `lanes`.
class Tiling {
 public:
  Tiling(std::span<const std::int64_t> shape, std::int64_t wanted, std::size_t lane_axis, std::int64_t lanes);

  std::int64_t count() const { return count_; }
  Box operator[](std::int64_t tile) const;

 private:
  std::span<const std::int64_t> shape_;
  std::size_t axis_ = 0;  ///< A tile has one index on each axis before this, and all on each axis after.
  std::int64_t length_ = 0, pieces_ = 1, count_ = 1;
};

/// One index.
Box middle_of(const Box& whole, std::size_t rank);

/// A box around the middle of `whole` for which `holds`, grown as far as it does. Empty if there is none.
Box find_interior(const Box& whole, std::size_t rank, const std::function<bool(const Box&)>& holds);

/// Calls `visit(part, is_inside)` on boxes that together are `box`, until one call returns false.
template <class Visit>
bool split_around(Box box, const Box& interior, std::size_t rank, const Visit& visit, std::size_t axis = 0) {
  if (axis == rank) return visit(box, true);
  const std::int64_t first = box.first[axis], end = box.end[axis];
  const std::int64_t from = std::clamp(interior.first[axis], first, end),
                     to = std::clamp(interior.end[axis], from, end);
  const auto part = [&](std::int64_t a, std::int64_t b) {
    box.first[axis] = a;
    box.end[axis] = b;
    return box;
  };
  return (first == from || visit(part(first, from), false)) &&
         (from == to || split_around(part(from, to), interior, rank, visit, axis + 1)) &&
         (to == end || visit(part(to, end), false));
}

}  // namespace kc::runtime::cpu
