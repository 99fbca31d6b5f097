// Which bits of an array have never been given a value.
#pragma once
#include <algorithm>
#include <span>

#include "compiler/ir/type.hpp"
#include "runtime/buffer.hpp"
#include "runtime/checker/sparse_table.hpp"

namespace kc::runtime::checker {

/// Kernels keep it exactly. The host's writes cannot be watched, so a new array is filled with a pattern, and once the
/// host could have written, only whole 4-byte words that still hold the pattern count as uninitialised.
class ArrayShadow {
 public:
  explicit ArrayShadow(std::size_t bytes) : undefined_(bytes) {}

  static void poison(Buffer& buffer);

  /// Up to date for the bytes [begin, end), which a launch is about to use.
  static ArrayShadow& of(Buffer& buffer, Index begin, Index end);

  bool has_undefined() const { return has_undefined_.load(std::memory_order_relaxed); }

  /// The undefined bits of `size` bytes.
  ir::Bits load(Index offset, int size) const {
    ir::Bits bits = 0;
    if (!has_undefined()) return 0;
    for (int i = 0; i < size; ++i) bits |= ir::Bits{undefined_[offset + i].load(std::memory_order_relaxed)} << 8 * i;
    return bits;
  }

  void store(Index offset, int size, ir::Bits bits) {
    if (bits) has_undefined_.store(true, std::memory_order_relaxed);
    if (!has_undefined()) return;
    for (int i = 0; i < size; ++i)
      undefined_[offset + i].store(static_cast<std::uint8_t>(bits >> 8 * i), std::memory_order_relaxed);
  }

  bool is_defined(Index offset, Index size) const {
    const auto* bytes = &undefined_[offset];
    return !has_undefined() ||
           std::none_of(bytes, bytes + size, [](const auto& byte) { return byte.load(std::memory_order_relaxed); });
  }

  /// Makes all the bits of these bytes so.
  void fill(Index offset, Index size, bool undefined) {
    if (undefined) has_undefined_.store(true, std::memory_order_relaxed);
    for (auto& byte : std::span(&undefined_[offset], has_undefined() ? size : 0))
      byte.store(undefined ? 0xFF : 0, std::memory_order_relaxed);
  }

 private:
  void note_host_writes(const Buffer& buffer, Index begin, Index end);

  SparseTable<std::atomic<std::uint8_t>> undefined_;
  std::atomic<bool> has_undefined_{false};
};

}  // namespace kc::runtime::checker
