#include "runtime/devices/cpu/boxes.hpp"

#include <kernelc/detail/config.hpp>

namespace kc::runtime::cpu {

using detail::divide_up;

std::int64_t count_of(const Box& box, std::size_t rank) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < rank; ++axis) count *= box.end[axis] - box.first[axis];
  return count;
}

Tiling::Tiling(std::span<const std::int64_t> shape, std::int64_t wanted, std::size_t lane_axis, std::int64_t lanes)
    : shape_(shape) {
  length_ = shape[0];
  if (wanted == 1) return;
  for (; axis_ < lane_axis && count_ * shape[axis_] < wanted; ++axis_) count_ *= shape[axis_];
  const std::int64_t unit = axis_ == lane_axis ? lanes : 1;
  length_ = divide_up(divide_up(shape[axis_], divide_up(wanted, count_)), unit) * unit;
  pieces_ = divide_up(shape[axis_], length_);
  count_ *= pieces_;
}

Box Tiling::operator[](std::int64_t tile) const {
  Box box = whole_box(shape_);
  box.first[axis_] = (axis_ == 0 ? tile : tile % pieces_) * length_;
  box.end[axis_] = box.first[axis_] + std::min(length_, shape_[axis_] - box.first[axis_]);
  if (axis_ == 0) return box;
  tile /= pieces_;
  for (std::size_t axis = axis_; axis-- > 0; tile /= shape_[axis]) {
    box.first[axis] = tile % shape_[axis];
    box.end[axis] = box.first[axis] + 1;
  }
  return box;
}

Box middle_of(const Box& whole, std::size_t rank) {
  Box box;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    box.first[axis] = whole.end[axis] / 2;
    box.end[axis] = box.first[axis] + 1;
  }
  return box;
}

Box find_interior(const Box& whole, std::size_t rank, const std::function<bool(const Box&)>& holds) {
  Box box = middle_of(whole, rank);
  if (!holds(box)) return {};
  // An edge is most often near its limit, so the search backs off from there in growing steps.
  const auto grow = [&](std::int64_t& edge, std::int64_t limit, std::int64_t inward) {
    std::int64_t good = edge, bad = limit - inward;
    for (std::int64_t step = 1; std::abs(good - bad) > 1; step += std::min(step, INT64_MAX - step)) {
      edge = bad + inward * std::min(step, std::abs(good - bad) / 2);
      (holds(box) ? good : bad) = edge;
    }
    edge = good;
  };
  for (std::size_t axis = rank; axis-- > 0;) {
    grow(box.first[axis], 0, 1);
    grow(box.end[axis], whole.end[axis], -1);
  }
  return box;
}

}  // namespace kc::runtime::cpu
