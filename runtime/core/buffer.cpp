#include "runtime/core/buffer.hpp"

#include <fmt/format.h>
#include <kernelc/errors.hpp>

#include <cstring>
#include <span>

#include "runtime/system/mappings.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc::detail {
namespace {

using runtime::Buffer;

constexpr std::size_t cache_line = 64;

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

}  // namespace

Storage* allocate(const Index* extents, int rank, std::size_t element_size, std::size_t alignment, bool zeroed) {
  auto buffer = std::make_unique<Buffer>();
  buffer->size = byte_size({extents, static_cast<std::size_t>(rank)}, element_size);
  void* memory = nullptr;
  if (buffer->size <= sizeof buffer->inside && alignment <= alignof(std::max_align_t)) {
    buffer->source = Buffer::Source::Inside;
    memory = &buffer->inside;
  } else if (buffer->size >= runtime::mapping_threshold) {
    buffer->source = Buffer::Source::Mapping;
    memory = runtime::map_memory(buffer->size, alignment, zeroed);
  } else if (posix_memalign(&memory, std::max(alignment, cache_line), std::max<std::size_t>(buffer->size, 1)) == 0) {
    if (zeroed) std::memset(memory, 0, buffer->size);
  }
  if (!memory) throw DeviceError(fmt::format("out of host memory: an array needs {} bytes", buffer->size));
  buffer->host = static_cast<std::byte*>(memory);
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
  auto& buffer = static_cast<Buffer&>(storage);
  const runtime::InRuntime inside;
  if (const runtime::BufferObserver* observer = inside.thread().observer) observer->check_host_access(buffer, access);
  const std::lock_guard lock(buffer.mutex);
  if (buffer.host_access.load(std::memory_order_relaxed) >= access) return;
  if (buffer.mirror) buffer.mirror->release_to_host(buffer, access);
  if (access == Access::Write) buffer.content = Buffer::Content::Data;
  buffer.host_access.store(access, std::memory_order_release);
}

}  // namespace kc::detail
