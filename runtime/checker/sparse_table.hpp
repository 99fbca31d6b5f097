#pragma once
#include <fmt/core.h>
#include <sys/mman.h>
#include <kernelc/errors.hpp>

#include <cstdlib>
#include <memory>

namespace kc::runtime::checker {

/// Entries that start as zero bytes. Only the pages that are written take memory or time.
template <class T>
class SparseTable {
 public:
  SparseTable() = default;

  /// A dense one takes huge pages.
  explicit SparseTable(std::size_t count, bool is_dense = false) : entries_(nullptr, Release{(count + 1) * sizeof(T)}) {
    const std::size_t bytes = entries_.get_deleter().bytes;
    void* memory = bytes < least_mapped ? std::calloc(bytes, 1)
                                        : mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (!memory || memory == MAP_FAILED)
      throw DeviceError(fmt::format("out of host memory: the checker needs {} bytes", bytes));
    if (is_dense && bytes >= least_mapped) madvise(memory, bytes, MADV_HUGEPAGE);
    entries_.reset(static_cast<T*>(memory));
  }

  T& operator[](std::size_t i) const { return entries_.get()[i]; }

 private:
  static constexpr std::size_t least_mapped = 64 << 10;

  struct Release {
    std::size_t bytes;
    void operator()(T* entries) const { bytes < least_mapped ? std::free(entries) : void(munmap(entries, bytes)); }
  };

  std::unique_ptr<T, Release> entries_{nullptr, Release{0}};
};

}  // namespace kc::runtime::checker
