#pragma once
#include <fmt/core.h>
#include <sys/mman.h>
#include <kernelc/errors.hpp>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include "runtime/system/mappings.hpp"

namespace kc::runtime::checker {

/// Entries that start as zero bytes. Only the pages that are written take memory or time.
template <class T>
class SparseTable {
 public:
  SparseTable() = default;

  /// A dense one takes huge pages.
  explicit SparseTable(std::size_t count, bool is_dense = false) : entries_(nullptr, Release{(count + 1) * sizeof(T)}) {
    const std::size_t bytes = entries_.get_deleter().bytes;
    void* memory = bytes < least_mapped ? std::calloc(bytes, 1) : map_sparse(bytes, is_dense);
    if (!memory) throw DeviceError(fmt::format("out of host memory: the checker needs {} bytes", bytes));
    entries_.reset(static_cast<T*>(memory));
  }

  T& operator[](std::size_t i) const { return entries_.get()[i]; }

 private:
  static constexpr std::size_t least_mapped = 64 << 10;

  struct Release {
    std::size_t bytes;
    void operator()(T* entries) const {
      if (bytes < least_mapped) return std::free(entries);
      munmap(entries, bytes);
    }
  };

  std::unique_ptr<T, Release> entries_{nullptr, Release{0}};
};

/// Calls `f` with the number of each 64-bit word that holds some of the bits [begin, end), and their mask in it. There
/// is at least one.
template <class F>
void for_each_word(std::size_t begin, std::size_t end, F f) {
  constexpr std::uint64_t all = UINT64_MAX;
  const std::size_t last = end - 1;
  for (std::size_t word = begin / 64; word <= last / 64; ++word)
    f(word, (word == begin / 64 ? all << begin % 64 : all) & (word == last / 64 ? all >> (63 - last % 64) : all));
}

}  // namespace kc::runtime::checker
