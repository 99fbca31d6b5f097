// Carries a field along a flow, for the samples of fluids.
#pragma once
#include <kernelc/kernelc.hpp>

using Velocity = kc::Vec<float, 2>;  ///< Cells a step, down and across.

/// The field between its cells, where it is 0 outside the box.
template <class T>
T sample(kc::Array<const T, 2> field, float y, float x) {
  const int top = std::floor(y), left = std::floor(x);
  const auto along = [&](int row) {
    return field.at_or({}, row, left) * (left + 1 - x) + field.at_or({}, row, left + 1) * (x - left);
  };
  return along(top) * (top + 1 - y) + along(top + 1) * (y - top);
}

/// Each cell takes what the flow brings to it.
template <class T>
kc::Array<T, 2> carry(kc::Array<const T, 2> field, kc::Array<const Velocity, 2> flow) {
  return kc::generate(field.shape(), [=](int y, int x) { return sample(field, y - flow(y, x)[0], x - flow(y, x)[1]); });
}
