// Earlier accesses, in as few bits as a launch allows.
#pragma once
#include "runtime/devices/checker/sparse_table.hpp"
#include "runtime/devices/checker/watched_launch.hpp"

namespace kc::runtime::checker {

enum class AccessKind : std::uint8_t { None, Read, Atomic, Write };
using Access = Event<AccessKind>;

constexpr AccessKind use_of(ir::Op access) {
  return access == ir::Op::Load ? AccessKind::Read : access == ir::Op::Store ? AccessKind::Write : AccessKind::Atomic;
}

/// Numbers the accesses to one span of arrays. No access is 0. A finding names only a line and a use, so the sites
/// that agree in both have one number, and unrolled code takes no more bits than a loop.
class AccessCode {
 public:
  AccessCode(const WatchedLaunch& launch, std::size_t span);

  /// How many bits a code takes, if a thread takes so many.
  int bits_with(int thread_bits) const { return thread_bits + site_bits_; }

  Bits encode(Access access) const { return access.thread() << site_bits_ | ranks_[access.site()]; }
  int site_bits() const { return site_bits_; }
  AccessKind kind_of(Bits code) const { return sites_[code & site_mask_].kind(); }
  Access decode(Bits code) const {
    const Access site = sites_[code & site_mask_];
    return {site.kind(), site.site(), code >> site_bits_};
  }

 private:
  std::vector<Access> sites_{Access()};  ///< Of those that may reach the span, as accesses by thread 0.
  std::vector<std::uint32_t> ranks_;     ///< For each site, the one among them that stands for it.
  int site_bits_;
  Bits site_mask_;
};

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

}  // namespace kc::runtime::checker
