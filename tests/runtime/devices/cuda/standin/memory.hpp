// The stand-in's device memory.
#pragma once
#include <cstddef>
#include <cstdint>
#include <map>

#include "tests/runtime/devices/cuda/standin/ptx/program.hpp"

namespace kc::standin {

/// Ends the process over a misuse that a real driver might let pass, or answer with wrong results.
void require(bool holds, const char* otherwise);

/// A device address is a host address with a high bit set, so the host cannot use one by accident. An allocation lies
/// between unmapped pages, and what is left of its own pages is checked when it is freed.
class Memory {
 public:
  /// 0 if it does not fit in `limit`. The memory is not usable until begin_life().
  std::uint64_t allocate(std::size_t size, int device, std::size_t limit);

  /// Fills the allocation with poison.
  void begin_life(std::uint64_t address);
  void free(std::uint64_t address);

  /// The bytes must lie in one live allocation of that device.
  std::byte* on_host(std::uint64_t address, std::size_t size, int device) const;

  /// The live allocation of that device, or the pinned host memory, that may hold the address.
  ptx::Region region_at(std::uint64_t address, int device) const;

  /// The device whose allocation holds the address, or -1.
  int device_of(std::uint64_t address) const;

  std::size_t used() const { return used_; }

  std::map<std::byte*, std::size_t> pinned;  ///< The size of each piece.

 private:
  struct Allocation {
    std::size_t size;
    int device;
    std::byte *first_page, *end_page;
    bool live = false;
  };

  std::map<std::uint64_t, Allocation> allocations_;
  std::size_t used_ = 0;
};

}  // namespace kc::standin
