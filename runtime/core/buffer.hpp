// The memory behind an Array and all its views.
#pragma once
#include <kernelc/wrap.hpp>

#include <array>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>

namespace kc::runtime {

struct Buffer;

/// The bytes of a buffer from `begin` up to `end`.
struct Bytes {
  Index begin = 0, end = 0;

  std::size_t size() const { return static_cast<std::size_t>(end - begin); }
};

/// Follows what one thread does with buffers. See ThreadState::observer.
class BufferObserver {
 public:
  virtual ~BufferObserver() = default;
  virtual void note_new_array(Buffer& buffer) = 0;

  /// Called when the host needs more than `host_access` allows. It may throw.
  virtual void check_host_access(Buffer& buffer, detail::Access access, bool is_detached) = 0;
};

/// If set, it is called on each buffer that any thread makes without initialising it.
inline constinit void (*on_uninitialised_buffer)(Buffer&) = nullptr;

/// A buffer's copies on devices that have memory of their own. Such a device attaches one when it first uses the
/// buffer, and lowers `host_access` whenever the host must call it before going on.
class Mirror {
 public:
  virtual ~Mirror() = default;

  /// Waits for the launches that conflict with `access` and brings the host's bytes up to date. For a write, also
  /// marks the copies stale. Called with the buffer's mutex held. Throws a fault that the wait finds.
  virtual void release_to_host(detail::Access access) = 0;

  /// The same for some bytes only, so that `host_access` does not rise. False if the host had better take them all.
  virtual bool release_part_to_host(detail::Access access, Bytes part) = 0;

  /// The name of the device whose copy is current and can be used, or nothing. Called with the buffer's mutex held.
  virtual std::string_view current_device() const = 0;
};

struct Buffer : detail::Storage {
  enum class Source : std::uint8_t { Inside, Heap, Mapping, Borrowed };

  Source source = Source::Heap;
  std::size_t size = 0;
  Buffer* original =
      nullptr;  ///< Of one that kc::detach made. It only stands for that one, and holds it as its `owner`.
  std::atomic<std::uint64_t> serial{0};  ///< Given by the first tape that meets it, and never to another buffer.

  /// What `host` has held since it was made: a device need not copy zeros or garbage. Any host write ends that, and
  /// until then `host_access` is Read.
  enum class Content : std::uint8_t { Undefined, Zeros, Data } content = Content::Data;

  int host_sharers = 0;  ///< Other libraries that may touch `host` at any time between launches.

  std::mutex mutex;  ///< Guards `content`, `host_sharers`, `mirror` and changes to `host_access`.
  std::unique_ptr<Mirror> mirror;
  std::shared_ptr<void> attachment;            ///< A device's own notes on the buffer.
  std::atomic<bool> has_silent_writes{false};  ///< A device has written `host` and left `content` as it was.

  /// What keeps borrowed memory alive, if anything.
  using Owner = std::unique_ptr<void, void (*)(void*)>;
  Owner owner{nullptr, nullptr};

  /// Holds a tiny array, such as the total of a reduction, which then costs one allocation.
  alignas(std::max_align_t) std::array<std::byte, 32> inside{};
};

/// The buffer that really holds a handle's memory, or null.
inline Buffer* buffer_behind(detail::Storage* storage) {
  auto* buffer = static_cast<Buffer*>(storage);
  return buffer && buffer->original ? buffer->original : buffer;
}

inline Buffer& buffer_of(const detail::Handle& handle) { return *buffer_behind(handle.storage()); }
inline Bytes whole_of(const Buffer& buffer) { return {0, static_cast<Index>(buffer.size)}; }

/// One more handle on the buffer.
inline detail::Handle share(Buffer& buffer) {
  buffer.references.fetch_add(1, std::memory_order_relaxed);
  return detail::Handle(&buffer);
}

/// Zeros for the runtime's own use, of which no observer learns.
detail::Storage* allocate_scratch(std::size_t bytes);

/// The T at an address that need not be aligned.
template <class T>
T read_as(const std::byte* address) {
  T value;
  std::memcpy(static_cast<void*>(&value), address, sizeof value);
  return value;
}

inline bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  const std::less<> before;
  return !a.empty() && !b.empty() && before(a.data(), b.data() + b.size()) && before(b.data(), a.data() + a.size());
}

/// The bytes from a view's lowest element to the end of its highest. With no elements, all is 0.
struct ByteRange {
  std::uintptr_t begin = 0;
  Index size = 0;
  Index first = 0;  ///< The offset of the element whose indices are 0.
};

/// Throws ShapeError unless the elements are aligned, and lie as those of an array's own views do.
ByteRange byte_range_of(const detail::Foreign& elements, std::size_t alignment);

/// Calls `take(bytes, size)` for the elements in row-major order, with as many at once as lie together.
void for_each_run(const std::byte* first, const detail::Foreign& view, const auto& take, int axis = 0) {
  const auto size = static_cast<Index>(view.element_size);
  Index count = 1;
  bool is_dense = true;
  for (int later = view.rank; later-- > axis; count *= view.extents[later])
    is_dense = is_dense && (view.extents[later] == 1 || view.strides[later] == count);
  if (count == 0) return;
  if (is_dense) return take(first, count * size);
  for (Index i = 0; i < view.extents[axis]; ++i)
    for_each_run(first + i * view.strides[axis] * size, view, take, axis + 1);
}

}  // namespace kc::runtime
