// The tables in which the checker keeps something for each part of an array, and their locks.
#pragma once
#include <fmt/core.h>
#include <sys/mman.h>
#include <kernelc/errors.hpp>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <thread>

#include "compiler/ir/type.hpp"
#include "runtime/system/mappings.hpp"

namespace kc::runtime::checker {

using ir::Bits;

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

/// Numbers of 1 to 63 bits, which start as 0. Threads may use different runs of 64 at once.
class PackedTable {
 public:
  PackedTable(std::size_t count, int bits, bool is_dense)
      : words_(count * bits / 64 + 1, is_dense), bits_(bits), mask_((Bits{1} << bits) - 1) {}

  /// Where one number lies.
  struct TableEntry {
    Bits* word;
    std::size_t shift;
    bool straddles;
    Bits mask;

    Bits get() const { return (word[0] >> shift | (straddles ? word[1] << (64 - shift) : 0)) & mask; }

    /// `from` is what it holds.
    void change(Bits from, Bits to) const {
      word[0] ^= (from ^ to) << shift;
      if (straddles) word[1] ^= (from ^ to) >> (64 - shift);
    }
  };

  TableEntry operator[](std::size_t i) const {
    const std::size_t shift = i * bits_ % 64;
    return {&words_[i * bits_ / 64], shift, shift + bits_ > 64, mask_};
  }

  Bits get(std::size_t i) const { return (*this)[i].get(); }
  void set(std::size_t i, Bits value) { (*this)[i].change(get(i), value); }

  /// Whether the numbers [begin, end) are all 0. There is at least one.
  bool is_clear(std::size_t begin, std::size_t end) const {
    Bits seen = 0;
    for_each_word(begin * bits_, end * bits_, [&](std::size_t word, Bits part) { seen |= words_[word] & part; });
    return seen == 0;
  }

  void clear(std::size_t begin, std::size_t end) {
    for_each_word(begin * bits_, end * bits_, [&](std::size_t word, Bits part) { words_[word] &= ~part; });
  }

  /// Sets the numbers from `begin` on, which are 0, to `f` of each of `inputs`.
  template <class F>
  void fill(std::size_t begin, std::span<const Bits> inputs, F f) {
    const std::size_t bits = bits_;
    Bits *word = &words_[begin * bits / 64], pending = 0;
    std::size_t shift = begin * bits % 64;
    for (const Bits input : inputs) {
      const Bits value = f(input);
      pending |= value << shift;
      if ((shift += bits) < 64) continue;
      *word++ |= pending;
      shift -= 64;
      pending = value >> (bits - shift);
    }
    if (shift > 0) *word |= pending;
  }

 private:
  SparseTable<Bits> words_;
  std::size_t bits_;
  Bits mask_;
};

/// Holds the lock of one stripe of a table's entries. It keeps that lock until an entry needs another, since the next
/// entry is mostly in the same stripe. A thread may have one StripeLock at a time.
///
/// A scattered access takes a lock for each element, so they spin: a std::mutex would be half of the checker's time.
class StripeLock : detail::NonCopyable {
 public:
  static constexpr std::size_t stripe = 1024;
  using Locks = SparseTable<std::atomic<std::uint32_t>>;

  static Locks locks_for(std::size_t entries) { return Locks(entries / stripe + 1); }

  explicit StripeLock(Locks& locks) : locks_(&locks[0]) {}
  ~StripeLock() { release(); }

  void move_to(std::size_t entry) {
    std::atomic<std::uint32_t>* wanted = locks_ + entry / stripe;
    if (wanted == held_) return;
    release();
    held_ = wanted;
    while (wanted->exchange(1, std::memory_order_acquire)) [[unlikely]]
      while (wanted->load(std::memory_order_relaxed)) std::this_thread::yield();
  }

 private:
  void release() {
    if (held_) held_->store(0, std::memory_order_release);
  }

  std::atomic<std::uint32_t>*locks_, *held_ = nullptr;
};

}  // namespace kc::runtime::checker
