#include "runtime/core/buffer.hpp"

#include <fmt/format.h>
#include <kernelc/errors.hpp>

#include <algorithm>
#include <bit>

#include "runtime/system/mappings.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc {
namespace detail {
namespace {

using runtime::Buffer;

constexpr std::size_t cache_line = 64, page = 4096;

std::size_t byte_size(std::span<const Index> extents, std::size_t element_size) {
  const auto refuse = [&](const char* why) {
    throw ShapeError(fmt::format("cannot make an array of shape ({}): {}", fmt::join(extents, ", "), why));
  };
  // Strides are products of extents, so the extents must multiply without overflow even where one is zero.
  auto bytes = static_cast<Index>(element_size);
  bool empty = false;
  for (const Index extent : extents) {
    if (extent < 0) refuse("an extent is negative");
    if (__builtin_mul_overflow(bytes, std::max<Index>(extent, 1), &bytes)) refuse("its size overflows");
    empty = empty || extent == 0;
  }
  return empty ? 0 : bytes;
}

std::unique_ptr<Buffer> make_buffer(std::size_t bytes, std::size_t alignment, bool zeroed) {
  auto buffer = std::make_unique<Buffer>();
  buffer->size = bytes;
  void* memory = nullptr;
  if (buffer->size <= sizeof buffer->inside && alignment <= alignof(std::max_align_t)) {
    buffer->source = Buffer::Source::Inside;
    memory = &buffer->inside;
  } else if (buffer->size >= runtime::mapping_threshold && alignment <= page) {
    buffer->source = Buffer::Source::Mapping;
    memory = runtime::map_memory(buffer->size, alignment, zeroed);
  } else if (posix_memalign(&memory, std::max(alignment, cache_line), std::max<std::size_t>(buffer->size, 1)) == 0) {
    if (zeroed) std::memset(memory, 0, buffer->size);
  }
  if (!memory) throw DeviceError(fmt::format("out of host memory: an array needs {} bytes", buffer->size));
  buffer->host = static_cast<std::byte*>(memory);
  return buffer;
}

}  // namespace

Storage* allocate(const Index* extents, int rank, std::size_t element_size, std::size_t alignment, bool zeroed) {
  auto buffer = make_buffer(byte_size({extents, static_cast<std::size_t>(rank)}, element_size), alignment, zeroed);
  buffer->content = zeroed ? Buffer::Content::Zeros : Buffer::Content::Undefined;
  buffer->host_access = Access::Read;
  if (!zeroed && runtime::on_uninitialised_buffer) runtime::on_uninitialised_buffer(*buffer);
  if (runtime::own_state && runtime::own_state->observer) runtime::own_state->observer->note_new_array(*buffer);
  return buffer.release();
}

Storage* borrow(void* memory, std::size_t bytes) {
  auto* buffer = new Buffer;
  buffer->source = Buffer::Source::Borrowed;
  buffer->size = bytes;
  buffer->host = static_cast<std::byte*>(memory);
  return buffer;
}

Handle borrow_strided(const Foreign& elements) {
  const runtime::ByteRange range = runtime::byte_range_of(elements, elements.alignment);
  Handle handle(borrow(std::bit_cast<void*>(range.begin), range.size));
  static_cast<Buffer*>(handle.storage())->owner = {elements.owner, elements.release};
  handle.advance(range.first);
  return handle;
}

void destroy(Storage* storage) noexcept {
  const std::unique_ptr<Buffer> buffer(static_cast<Buffer*>(storage));
  if (buffer->mirror) {
    const runtime::InRuntime inside;
    buffer->mirror.reset();  // It may still be reading the host's bytes.
  }
  if (buffer->source == Buffer::Source::Heap) std::free(buffer->host);
  if (buffer->source == Buffer::Source::Mapping) runtime::unmap_memory(buffer->host, buffer->size);
}

void acquire_on_host(Storage& storage, Access access) {
  acquire_part_on_host(storage, access, 0, static_cast<Index>(static_cast<Buffer&>(storage).size));
}

void acquire_around_element(Storage& storage, Access access, Index /*begin*/, Index /*end*/) {
  acquire_on_host(storage, access);
}

void acquire_part_on_host(Storage& storage, Access access, Index begin, Index end) {
  Buffer& buffer = *runtime::buffer_behind(&storage);
  const bool is_detached = &buffer != &storage;
  const runtime::InRuntime inside;
  runtime::BufferObserver* observer = inside.thread().observer;
  if (observer) observer->check_host_access(buffer, access, is_detached);
  const std::lock_guard lock(buffer.mutex);
  if (buffer.host_access.load(std::memory_order_relaxed) >= access) return;
  const bool is_part = buffer.mirror && runtime::Bytes{begin, end}.size() < buffer.size &&
                       buffer.mirror->release_part_to_host(access, {begin, end});
  if (buffer.mirror && !is_part) buffer.mirror->release_to_host(access);
  if (access == Access::Write) buffer.content = Buffer::Content::Data;
  if (!is_part && !(is_detached && observer)) buffer.host_access.store(access, std::memory_order_release);
}

void share_with_host(Storage& storage, bool is_shared) {
  Buffer& buffer = *runtime::buffer_behind(&storage);
  const runtime::InRuntime inside;
  const std::lock_guard lock(buffer.mutex);
  buffer.host_sharers += is_shared ? 1 : -1;
}

std::string_view holding_gpu(Storage& storage) {
  Buffer& buffer = *runtime::buffer_behind(&storage);
  const runtime::InRuntime inside;
  const std::lock_guard lock(buffer.mutex);
  const bool stays_on_host = buffer.source == Buffer::Source::Borrowed || buffer.host_sharers > 0;
  return buffer.mirror && !stays_on_host ? buffer.mirror->current_device() : "";
}

}  // namespace detail

detail::Storage* runtime::allocate_scratch(std::size_t bytes) {
  return detail::make_buffer(bytes, detail::cache_line, true).release();
}

runtime::ByteRange runtime::byte_range_of(const detail::Foreign& elements, std::size_t alignment) {
  const std::span extents(elements.extents, elements.rank), strides(elements.strides, elements.rank);
  const auto refuse = [&](std::string_view why) {
    throw ShapeError(fmt::format("cannot wrap the shape ({}) with the strides ({}): {}", fmt::join(extents, ", "),
                                 fmt::join(strides, ", "), why));
  };
  const auto element_size = static_cast<Index>(elements.element_size);
  Index dense_size = element_size;
  std::array<std::pair<Index, int>, 6> room;  // The bytes between neighbours, and their axis.
  std::size_t count = 0;
  for (int axis = 0; axis < elements.rank; ++axis) {
    if (extents[axis] < 0) refuse("an extent is negative");
    if (__builtin_mul_overflow(dense_size, std::max<Index>(extents[axis], 1), &dense_size))
      refuse("its size overflows");
    if (extents[axis] < 2) continue;
    Index step = 0;
    if (__builtin_mul_overflow(strides[axis], strides[axis] < 0 ? -element_size : element_size, &step))
      refuse("its size overflows");
    room.at(count++) = {step, axis};
  }
  if (std::ranges::count(extents, 0)) return {};

  const auto first = std::bit_cast<std::uintptr_t>(elements.first);
  if (first == 0) refuse("the pointer is null");
  if (first % alignment != 0) refuse(fmt::format("the pointer is not a multiple of {}", alignment));
  ByteRange range{0, element_size, 0};
  const std::span steps = std::span(room).first(count);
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

}  // namespace kc
