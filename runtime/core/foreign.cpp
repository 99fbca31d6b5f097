#include "runtime/core/foreign.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "runtime/core/buffer.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc {

runtime::ByteRange runtime::byte_range_of(const detail::Foreign& elements, std::size_t alignment) {
  const std::span extents(elements.extents, elements.rank), strides(elements.strides, elements.rank);
  const auto refuse = [&](std::string_view why) {
    throw ShapeError(fmt::format("cannot wrap the shape ({}) with the strides ({}): {}", fmt::join(extents, ", "),
                                 fmt::join(strides, ", "), why));
  };
  const auto element_size = static_cast<Index>(elements.element_size);
  Index dense_size = element_size;
  std::vector<std::pair<Index, int>> steps;  // The bytes between neighbours, and their axis.
  for (int axis = 0; axis < elements.rank; ++axis) {
    if (extents[axis] < 0) refuse("an extent is negative");
    if (__builtin_mul_overflow(dense_size, std::max<Index>(extents[axis], 1), &dense_size))
      refuse("its size overflows");
    if (extents[axis] < 2) continue;
    Index step = 0;
    if (__builtin_mul_overflow(strides[axis], strides[axis] < 0 ? -element_size : element_size, &step))
      refuse("its size overflows");
    steps.emplace_back(step, axis);
  }
  if (std::ranges::count(extents, 0)) return {};

  const auto first = std::bit_cast<std::uintptr_t>(elements.first);
  if (first == 0) refuse("the pointer is null");
  if (first % alignment != 0) refuse(fmt::format("the pointer is not a multiple of {}", alignment));
  ByteRange range{0, element_size, 0};
  std::ranges::sort(steps);
  for (const auto& [step, axis] : steps) {
    if (step < range.size) refuse("its elements overlap or its axes interleave, so copy it first");
    Index reach = 0;
    if (__builtin_mul_overflow(step, extents[axis] - 1, &reach) ||
        __builtin_add_overflow(range.size, reach, &range.size))
      refuse("its size overflows");
    if (strides[axis] < 0) range.first += reach;
  }
  range.begin = first - range.first;
  return range;
}

detail::Handle detail::borrow_strided(const Foreign& elements) {
  const runtime::ByteRange range = runtime::byte_range_of(elements, elements.alignment);
  Handle handle(borrow(std::bit_cast<void*>(range.begin), range.size));
  static_cast<runtime::Buffer*>(handle.storage())->owner = {elements.owner, elements.release};
  handle.advance(range.first);
  return handle;
}

void detail::share_with_host(Storage& storage, bool is_shared) {
  auto& buffer = static_cast<runtime::Buffer&>(storage);
  const runtime::InRuntime inside;
  const std::lock_guard lock(buffer.mutex);
  buffer.host_sharers += is_shared ? 1 : -1;
}

}  // namespace kc
