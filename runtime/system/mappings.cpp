#include "runtime/system/mappings.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <span>

namespace kc::runtime {
namespace {

constexpr std::size_t page = 4096;

/// Arrays start at different places in their first page. Otherwise element i of each would compete for one set of the
/// cache, and each load would seem to the CPU to depend on the last store.
constexpr std::size_t skew_unit = 256, skews = page / skew_unit;

constexpr std::size_t huge_page = std::size_t{2} << 20;

/// A longer mapping is never cleared by us, since a sparse array might not touch most of it.
constexpr std::size_t longest_cleared = std::size_t{16} << 20;

/// Lengths come in eight steps for each power of two, so that arrays of about one size can share a mapping.
std::size_t length_for(std::size_t bytes) {
  const std::size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step + page;
}

/// Freed mappings, with the newest last. A thread that finds it in use goes to the system, as a forked child may
/// always.
class Pool {
 public:
  void* take(std::size_t length) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    for (std::size_t i = lock ? count_ : 0; i-- > 0;)
      if (spares_[i].size() == length) return remove(i).data();
    return nullptr;
  }

  void give(std::span<std::byte> mapping) {
    static const std::size_t most_bytes =
        std::min<std::size_t>(std::size_t{512} << 20, sysconf(_SC_PHYS_PAGES) * page / 8);
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || mapping.size() > most_bytes) return unmap(mapping);
    while (count_ == spares_.size() || bytes_ + mapping.size() > most_bytes) unmap(remove(0));
    spares_[count_++] = mapping;
    bytes_ += mapping.size();
  }

  void clear() {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    while (lock && count_ > 0) unmap(remove(0));
  }

 private:
  static void unmap(std::span<std::byte> mapping) { munmap(mapping.data(), mapping.size()); }

  std::span<std::byte> remove(std::size_t i) {
    std::rotate(spares_.begin() + i, spares_.begin() + i + 1, spares_.begin() + count_);
    bytes_ -= spares_[--count_].size();
    return spares_[count_];
  }

  std::mutex mutex_;
  std::array<std::span<std::byte>, 2048> spares_;  ///< A derivative frees the arrays of all its steps at once.
  std::size_t count_ = 0, bytes_ = 0;
};

constinit Pool pool;
constinit std::atomic<unsigned> mappings_made{0};

void* map_fresh(std::size_t length) {
  void* memory = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  if (length > huge_page) madvise(memory, length, MADV_HUGEPAGE);
  return memory;
}

}  // namespace

void release_spare_mappings() noexcept { pool.clear(); }

void* map_memory(std::size_t bytes, std::size_t alignment, bool zeroed) {
  const std::size_t length = length_for(bytes);
  const std::size_t skew = alignment > skew_unit ? 0 : mappings_made++ * 5 % skews * skew_unit;
  void* memory = zeroed && length > longest_cleared ? nullptr : pool.take(length);
  if (memory && zeroed) std::memset(memory, 0, skew + bytes);
  if (!memory) memory = map_fresh(length);
  if (!memory) {
    pool.clear();
    memory = map_fresh(length);
  }
  return memory ? static_cast<std::byte*>(memory) + skew : nullptr;
}

void unmap_memory(void* memory, std::size_t bytes) noexcept {
  pool.give({static_cast<std::byte*>(memory) - reinterpret_cast<std::uintptr_t>(memory) % page, length_for(bytes)});
}

void* map_sparse(std::size_t bytes, bool is_dense) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  if (is_dense) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

}  // namespace kc::runtime
