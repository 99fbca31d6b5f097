#include "tests/runtime/devices/cuda/standin/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>

namespace kc::standin {
namespace {

constexpr std::uint64_t device_bit = std::uint64_t{1} << 62;
constexpr std::size_t alignment = 256;
constexpr std::byte poison{0xCD};

/// Poisoning the middle of a huge allocation would make the host supply it.
constexpr std::size_t poisoned_at_each_end = std::size_t{32} << 20;

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }
std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }
std::byte* untagged(std::uint64_t address) { return std::bit_cast<std::byte*>(address & ~device_bit); }

bool is_poison(const std::byte* first, const std::byte* last) {
  return std::count(first, last, poison) == last - first;
}

}  // namespace

void require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "stand-in CUDA driver: %s\n", otherwise);
  std::abort();
}

std::uint64_t Memory::allocate(std::size_t size, int device, std::size_t limit) {
  if (size > limit || used_ > limit - size) return 0;
  const std::size_t page = page_size(), usable = round_up(size, page);
  void* mapping = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return 0;
  std::byte* first_page = static_cast<std::byte*>(mapping) + page;
  const auto address = std::bit_cast<std::uint64_t>(first_page + usable - round_up(size, alignment)) | device_bit;
  allocations_[address] = {size, device, first_page, first_page + usable};
  used_ += size;
  return address;
}

void Memory::begin_life(std::uint64_t address) {
  Allocation& made = allocations_.at(address);
  const auto usable = static_cast<std::size_t>(made.end_page - made.first_page);
  require(mprotect(made.first_page, usable, PROT_READ | PROT_WRITE) == 0, "the host is out of memory");
  const std::size_t poisoned = std::min(usable, poisoned_at_each_end);
  std::fill_n(made.first_page, poisoned, poison);
  if (poisoned < usable) std::fill_n(made.end_page - poisoned, poisoned, poison);
  made.live = true;
}

void Memory::free(std::uint64_t address) {
  const auto found = allocations_.find(address);
  require(found != allocations_.end() && found->second.live, "freeing memory that is not allocated");
  const Allocation& old = found->second;
  require(is_poison(old.first_page, untagged(address)) && is_poison(untagged(address) + old.size, old.end_page),
          "something wrote outside an allocation");
  munmap(old.first_page - page_size(), old.end_page - old.first_page + 2 * page_size());
  used_ -= old.size;
  allocations_.erase(found);
}

int Memory::device_of(std::uint64_t address) const {
  auto found = allocations_.upper_bound(address);
  if (found == allocations_.begin()) return -1;
  const auto& [first, allocation] = *--found;
  return address < first + allocation.size ? allocation.device : -1;
}

ptx::Region Memory::region_at(std::uint64_t address, int device) const {
  if (!(address & device_bit)) {
    auto found = pinned.upper_bound(untagged(address));
    if (found == pinned.begin()) return {};
    --found;
    return {std::bit_cast<std::uint64_t>(found->first), found->second, found->first};
  }
  auto found = allocations_.upper_bound(address);
  if (found == allocations_.begin()) return {};
  const auto& [first, allocation] = *--found;
  return address - first < allocation.size ? ptx::Region{first, allocation.size, on_host(first, 0, device)}
                                           : ptx::Region{};
}

std::byte* Memory::on_host(std::uint64_t address, std::size_t size, int device) const {
  auto found = allocations_.upper_bound(address);
  require(found != allocations_.begin(), "an address is not in device memory");
  const auto& [first, allocation] = *--found;
  require(address + size <= first + allocation.size, "an address is outside every allocation");
  require(allocation.live, "memory is used before its stream has allocated it");
  require(allocation.device == device, "memory is used on another GPU");
  return untagged(address);
}

}  // namespace kc::standin
