// Earlier contents of arrays, which are copied only when something is about to overwrite them.
#pragma once
#include <unordered_map>

#include "runtime/core/device.hpp"

namespace kc::runtime {

inline bool overlap(Bytes a, Bytes b) { return std::max(a.begin, b.begin) < std::min(a.end, b.end); }
inline Bytes hull(Bytes a, Bytes b) {
  return a.size() == 0 ? b : b.size() == 0 ? a : Bytes{std::min(a.begin, b.begin), std::max(a.end, b.end)};
}
std::uint64_t serial_of(Buffer& buffer);

/// A view that owns its extents and strides, and names no memory. A packed one is contiguous and starts at 0.
struct OwnedView {
  OwnedView(const detail::Elements& view, bool is_packed)
      : element_size(view.element_size),
        offset(is_packed ? 0 : view.offset),
        extents(view.extents, view.extents + view.rank),
        strides(view.strides, view.strides + view.rank) {
    for (std::size_t axis = extents.size(); axis-- > 0; count *= extents[axis])
      if (is_packed) strides[axis] = count;
  }

  detail::Elements in(detail::Storage* storage, Index shift = 0) const {
    return {storage, offset + shift, element_size, static_cast<int>(extents.size()), extents.data(), strides.data()};
  }

  /// With its last two axes exchanged.
  OwnedView transposed() const {
    OwnedView other = *this;
    std::swap(other.extents.end()[-1], other.extents.end()[-2]);
    std::swap(other.strides.end()[-1], other.strides.end()[-2]);
    return other;
  }

  Index element_size, offset, count = 1;
  std::vector<Index> extents, strides;
};

/// Each of these is a launch, which runs where the data is.
void copy_bytes(Buffer& target, Index at, Buffer& source, Bytes bytes);
void clear_bytes(Buffer& target, Bytes bytes);

detail::Handle new_bytes(Index size, bool zeroed);

/// What some bytes of a buffer held at one moment.
struct Version {
  detail::Handle memory;  ///< The buffer itself, until that changes.
  Bytes bytes;
  Index shift = 0;  ///< From a place in the buffer to that in `memory`.
  bool is_copy = false;

  Version copy() const;
};

class Versions {
 public:
  /// With more than `limit` bytes in use, keep() throws a DeviceError.
  explicit Versions(std::size_t limit) : limit_(limit) {}

  std::shared_ptr<Version> keep(Buffer& buffer, Bytes bytes);
  bool has_any(Buffer& buffer) const { return of_buffers_.contains(buffer.serial); }

  void before_write(Buffer& buffer, Bytes bytes);

  /// Copies those of the buffers that anything else can still reach.
  void copy_reachable();

 private:
  std::unordered_map<std::uint64_t, std::vector<std::weak_ptr<Version>>> of_buffers_;  ///< Those that are not copies.
  std::shared_ptr<std::size_t> used_ = std::make_shared<std::size_t>();
  std::size_t limit_;
};

}  // namespace kc::runtime
