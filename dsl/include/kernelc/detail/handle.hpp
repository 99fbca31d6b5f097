// An array's hold on its memory: the one part of Array that differs between the host and a kernel.
#pragma once
#include <kernelc/detail/config.hpp>

#include <atomic>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace kc::detail {

enum class Access : std::uint8_t { None, Read, Write };

/// What inline code needs of the runtime's buffer.
struct Storage {
  std::atomic<std::size_t> references{1};
  std::atomic<Access> host_access{Access::Write};  ///< What the host may do without asking.
  std::byte* host = nullptr;
};

/// Memory for an array of these extents. Throws ShapeError if one is negative or the size overflows.
KC_API Storage* allocate(const Index* extents, int rank, std::size_t element_size, std::size_t alignment, bool zeroed);
KC_API Storage* borrow(void* memory, std::size_t bytes);
KC_API void destroy(Storage* storage) noexcept;

/// Waits for the launches that conflict with `access`, and brings the host's copy up to date.
KC_API void acquire_on_host(Storage& storage, Access access);

/// The same, but only the bytes from `begin` up to `end` need be, and `host_access` may stay as it is.
KC_API void acquire_part_on_host(Storage& storage, Access access, Index begin, Index end);

/// For a reference to the element with these bytes. A program may make a pointer of it that reaches any other, so this
/// acquires the whole buffer. Where kernelc's compiler sees that it does not, it calls acquire_part_on_host instead.
KC_API void acquire_around_element(Storage& storage, Access access, Index begin, Index end);

/// A counted reference to memory, and a byte offset in it. In a kernel it is an object of the IR, and counts nothing.
class KC_BUILTIN("handle") Handle {
 public:
  Handle() = default;
  explicit Handle(Storage* adopted) : storage_(adopted) {}

  Handle(const Handle& other) noexcept : storage_(other.storage_), offset_(other.offset_) {
    if (storage_) storage_->references.fetch_add(1, std::memory_order_relaxed);
  }

  Handle& operator=(const Handle& other) noexcept {
    Handle copy(other);
    std::swap(storage_, copy.storage_);
    offset_ = copy.offset_;
    return *this;
  }

  KC_BUILTIN("nothing") ~Handle() {
    if (storage_ && storage_->references.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy(storage_);
  }

  /// On the host: hands over the reference without counting it, and leaves this empty.
  Handle take() noexcept { return {std::exchange(storage_, nullptr), offset_}; }

  void advance(Index bytes) { offset_ += bytes; }

  /// The T that is `at` bytes on. In a kernel, a pointer made from it may range over the bytes [first, last).
  template <class T>
  KC_BUILTIN("handle_element")
  T& element(Index at, Index /*first*/, Index /*last*/) const {
    constexpr Access needed = std::is_const_v<T> ? Access::Read : Access::Write;
    if (storage_->host_access.load(std::memory_order_acquire) < needed)
      acquire_around_element(*storage_, needed, offset_ + at, offset_ + at + Index{sizeof(T)});
    return *reinterpret_cast<T*>(storage_->host + offset_ + at);
  }

  /// On the host: the address of the first element, through which only the bytes [first, last) from it are used.
  template <class T>
  T* address_for(Index first, Index last) const {
    constexpr Access needed = std::is_const_v<T> ? Access::Read : Access::Write;
    if (storage_->host_access.load(std::memory_order_acquire) < needed)
      acquire_part_on_host(*storage_, needed, offset_ + first, offset_ + last);
    return reinterpret_cast<T*>(storage_->host + offset_);
  }

  /// The bytes from `other` to this. Beyond any array's size if they hold different memory that cannot overlap.
  KC_BUILTIN("handle_distance") Index distance_from(const Handle& other) const { return address() - other.address(); }

  /// In a kernel that writes to this: false if the launch has found that the two are arrays which do not overlap.
  KC_BUILTIN("handle_may_overlap") bool may_overlap(const Handle& /*other*/) const { return true; }

  /// Not for kernels, which split an access that may be misaligned.
  bool is_aligned_to(Index alignment) const { return distance_from(Handle()) % alignment == 0; }

  Storage* storage() const { return storage_; }
  Index offset() const { return offset_; }

 private:
  Handle(Storage* adopted, Index offset) : storage_(adopted), offset_(offset) {}

  Index address() const { return (storage_ ? reinterpret_cast<Index>(storage_->host) : 0) + offset_; }

  Storage* storage_ = nullptr;
  Index offset_ = 0;
};

/// Uninitialised memory that lives as long as the block that calls kc::local. On the host it is an ordinary array.
KC_BUILTIN("private") inline Handle private_memory(Index count, std::size_t element_size, std::size_t alignment) {
  return Handle(allocate(&count, 1, element_size, alignment, false));
}

}  // namespace kc::detail
