// An ElementCopy in host memory: plain C++, so that it needs no compiler and opens no device.
#include <algorithm>
#include <cstring>

#include "runtime/core/claim.hpp"
#include "runtime/core/element_copy.hpp"
#include "runtime/system/machine.hpp"
#include "runtime/system/thread_pool.hpp"

namespace kc::runtime {
namespace {

using Axis = ElementCopy::Axis;

/// Less than this is not worth handing to another thread.
constexpr Index task_bytes = Index{256} << 10;

/// A shorter row is quicker element by element than by a call or a string instruction.
constexpr Index long_row_bytes = 128;

/// Repeats the value, whose size divides 8.
void fill_with_words(std::byte* target, Index bytes, const std::byte* value, Index size) {
  std::array<std::byte, sizeof(std::uint64_t)> pattern{};
  for (std::size_t i = 0; i < pattern.size(); ++i) pattern[i] = value[i & (size - 1)];
  const std::size_t words = bytes / pattern.size();
  fill_words(target, words, std::bit_cast<std::uint64_t>(pattern));
  std::memcpy(target + words * pattern.size(), pattern.data(), bytes % pattern.size());
}

/// Doubles what is filled while that fits in the L1 cache, and then repeats it.
void fill_by_copying(std::byte* target, Index bytes, const std::byte* value, Index size) {
  constexpr Index largest_block = Index{16} << 10;
  std::memcpy(target, value, size);
  for (Index done = size, block = size; done < bytes; done += block) {
    if (done <= largest_block) block = done;
    std::memcpy(target + done, target, std::min(block, bytes - done));
  }
}

void fill_row(std::byte* target, Index bytes, const std::byte* value, Index size) {
  if (std::count(value, value + size, value[0]) == size) {
    std::memset(target, std::to_integer<int>(value[0]), bytes);
  } else if (sizeof(std::uint64_t) % size == 0) {
    fill_with_words(target, bytes, value, size);
  } else {
    fill_by_copying(target, bytes, value, size);
  }
}

/// `Size` is an Index, or for the common sizes a constant.
template <class Size>
void copy_axes(std::byte* target, const std::byte* source, std::span<const Axis> axes, Size size) {
  const auto [extent, target_step, source_step] = axes.front();
  const bool is_long_row = target_step == size && extent * size >= long_row_bytes;
  if (axes.size() > 1) {
    for (Index i = 0; i < extent; ++i)
      copy_axes(target + i * target_step, source + i * source_step, axes.subspan(1), size);
  } else if (is_long_row && source_step == size) {
    std::memcpy(target, source, extent * size);
  } else if (is_long_row && source_step == 0) {
    fill_row(target, extent * size, source, size);
  } else {
    for (Index i = 0; i < extent; ++i) std::memcpy(target + i * target_step, source + i * source_step, size);
  }
}

void copy_alone(std::byte* target, const std::byte* source, std::span<const Axis> axes, Index size) {
  switch (size) {
    case 1: return copy_axes(target, source, axes, std::integral_constant<Index, 1>());
    case 2: return copy_axes(target, source, axes, std::integral_constant<Index, 2>());
    case 4: return copy_axes(target, source, axes, std::integral_constant<Index, 4>());
    case 8: return copy_axes(target, source, axes, std::integral_constant<Index, 8>());
    default: return copy_axes(target, source, axes, size);
  }
}

}  // namespace

void ElementCopy::run_on_host() const {
  const Claim claim(arrays(), Claim::Reach::Views);
  std::array<ir::Bits, 2> addresses{0, reinterpret_cast<ir::Bits>(value)};
  Launch{.shape = {}, .count = 0, .slots = addresses, .arrays = arrays(), .name = {}}.use_host_memory();
  auto* target = std::bit_cast<std::byte*>(addresses[0]);
  const auto* source = std::bit_cast<const std::byte*>(addresses[1]);

  Index bytes = element_size;
  for (const Axis& axis : axes()) bytes *= axis.extent;
  // Until a device is in use, the program may still take a share of the machine, and so change the number of threads.
  if (bytes < 2 * task_bytes || !is_thread_count_fixed()) return copy_alone(target, source, axes(), element_size);

  // One task for each thread, since memcpy bypasses the cache only for a large block.
  const Axis& outer = axes_[0];
  const Index length = detail::divide_up(outer.extent, std::min<Index>(bytes / task_bytes, thread_count()));
  run_tasks(detail::divide_up(outer.extent, length), [&](Index task) {
    const Index first = task * length;
    Axes part = axes_;
    part[0].extent = std::min(length, outer.extent - first);
    copy_alone(target + first * outer.target_step, source + first * outer.source_step, std::span(part).first(rank_),
               element_size);
    return true;
  });
}

}  // namespace kc::runtime
