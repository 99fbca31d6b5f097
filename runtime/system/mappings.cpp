#include "runtime/system/mappings.hpp"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace kc::runtime {
namespace {

constexpr std::size_t page = 4096;

/// Arrays start at different places in their first page. Otherwise element i of each would compete for one set of the
/// cache, and each load would seem to the CPU to depend on the last store.
constexpr std::size_t skew_unit = 256, skews = page / skew_unit;

/// A loop that makes and drops an array on each trip would spend half its time on the system's clearing of new pages.
/// So the last few mappings wait for a request of their size. Any other request frees them, which keeps the peak of
/// memory what it would have been.
constexpr std::size_t largest_spare = std::size_t{128} << 20;

struct Spare {
  std::size_t length;  ///< It stands at the start of its own mapping.
};

constinit std::array<std::atomic<Spare*>, 4> spares{};
constinit std::atomic<unsigned> mappings_made{0};

void* take_spare(std::size_t length) {
  for (std::atomic<Spare*>& slot : spares) {
    Spare* spare = slot.exchange(nullptr);
    if (spare && spare->length == length) return spare;
    if (Spare* displaced = spare ? slot.exchange(spare) : nullptr) munmap(displaced, displaced->length);
  }
  return nullptr;
}

void* map_fresh(std::size_t length) {
  release_spare_mappings();
  void* memory = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, length, MADV_HUGEPAGE);
  return memory;
}

}  // namespace

void release_spare_mappings() noexcept {
  for (std::atomic<Spare*>& slot : spares)
    if (Spare* spare = slot.exchange(nullptr)) munmap(spare, spare->length);
}

void* map_memory(std::size_t bytes, std::size_t alignment, bool zeroed) {
  void* memory = zeroed ? nullptr : take_spare(bytes + page);
  if (!memory) memory = map_fresh(bytes + page);
  const std::size_t skew = alignment > skew_unit ? 0 : mappings_made++ * 5 % skews * skew_unit;
  return memory ? static_cast<std::byte*>(memory) + skew : nullptr;
}

void unmap_memory(void* memory, std::size_t bytes) noexcept {
  auto* spare =
      reinterpret_cast<Spare*>(static_cast<std::byte*>(memory) - reinterpret_cast<std::uintptr_t>(memory) % page);
  if (bytes <= largest_spare) {
    spare->length = bytes + page;
    for (std::atomic<Spare*>& slot : spares)
      if (Spare* none = nullptr; slot.compare_exchange_strong(none, spare)) return;
  }
  munmap(spare, bytes + page);
}

void* map_sparse(std::size_t bytes, bool is_dense) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  if (is_dense) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

}  // namespace kc::runtime
