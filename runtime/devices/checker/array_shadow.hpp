// Which bits of an array have never been given a value.
#pragma once
#include "runtime/core/buffer.hpp"
#include "runtime/devices/checker/sparse_table.hpp"
#include "runtime/devices/checker/watched_launch.hpp"

namespace kc::runtime::checker {

/// Kernels keep it exactly. The host's writes cannot be watched, so a new array is filled with a pattern, and once the
/// host could have written, only whole 4-byte words that still hold the pattern count as uninitialised.
class ArrayShadow {
 public:
  explicit ArrayShadow(std::size_t bytes) : flags_(bytes / 64 + 1), defined_bits_(bytes) {}

  static void poison(Buffer& buffer);

  /// Up to date for the bytes [begin, end), which a launch is about to use.
  static ArrayShadow& of(Buffer& buffer, Index begin, Index end);

  bool has_undefined() const { return has_undefined_.load(std::memory_order_relaxed); }

  /// The undefined bits of `size` bytes.
  ir::Bits load(Index offset, int size) const { return is_defined(offset, size) ? 0 : load_bytes(offset, size); }

  void store(Index offset, int size, ir::Bits bits) { bits ? store_bytes(offset, size, bits) : define(offset, size); }

  /// The same for many at once. `buffer` is the address of the array's memory.
  bool is_defined(const AccessBatch& batch, ir::Bits buffer) const;
  void define(const AccessBatch& batch, ir::Bits buffer);

 private:
  /// Here and below, `size` is not 0.
  bool is_defined(Index offset, Index size) const {
    ir::Bits seen = 0;
    if (has_undefined())
      for_each_word(offset, offset + size, [&](std::size_t word, ir::Bits part) { seen |= flags_in(word) & part; });
    return seen == 0;
  }

  void define(Index offset, Index size) {
    if (has_undefined())
      for_each_word(offset, offset + size, [&](std::size_t word, ir::Bits part) { unflag(word, part); });
  }

  ir::Bits flags_in(std::size_t word) const { return flags_[word].load(std::memory_order_relaxed); }

  void unflag(std::size_t word, ir::Bits part) {
    if (flags_in(word) & part) flags_[word].fetch_and(~part, std::memory_order_relaxed);
  }

  bool lie_among_defined(const AccessBatch& batch, ir::Bits buffer) const;
  ir::Bits load_bytes(Index offset, int size) const;
  void store_bytes(Index offset, int size, ir::Bits bits);
  void flag(Index offset, Index size);
  void note_host_writes(const Buffer& buffer, Index begin, Index end);

  SparseTable<std::atomic<ir::Bits>> flags_;  ///< A bit for each byte: whether any of it is undefined.

  /// Of each flagged byte. Only bit-fields have any, so most arrays never write here.
  SparseTable<std::atomic<std::uint8_t>> defined_bits_;
  std::atomic<bool> has_undefined_{false};
};

}  // namespace kc::runtime::checker
