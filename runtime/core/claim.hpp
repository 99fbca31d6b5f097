// Keeps launches from different threads from running at once if they conflict on an array.
#pragma once
#include <span>

#include "runtime/core/device.hpp"

namespace kc::runtime {

/// Held while a launch runs on the host, or is queued on a GPU. Two claims conflict if their bytes of host memory
/// overlap and either writes them. Claims are served in the order in which they are made.
class Claim : detail::NonCopyable {
 public:
  /// A device with memory of its own copies whole buffers, so it claims more than the views span.
  enum class Reach : std::uint8_t { Views, Buffers };

  /// Waits for the earlier claims that conflict with this one. `arrays` must outlive it.
  Claim(std::span<const ArrayArgument> arrays, Reach reach);
  Claim(std::span<const ArrayArgument> arrays, const Device& device)
      : Claim(arrays, device.shares_host_memory() ? Reach::Views : Reach::Buffers) {}
  ~Claim();

 private:
  std::span<const std::byte> bytes_of(const ArrayArgument& array) const;
  bool conflicts_with(const Claim& other) const;
  bool must_wait() const;

  std::span<const ArrayArgument> arrays_;
  Reach reach_;
  Claim *earlier_ = nullptr, *later_ = nullptr;
};

}  // namespace kc::runtime
