// How being uninitialised, or being a NaN that the kernel made, passes through pure operations. Neither is a mistake
// until it is used, so it does not matter that the compiler computes some values which the source then discards.
#pragma once
#include <algorithm>

#include "runtime/devices/checker/watched_launch.hpp"

namespace kc::runtime::checker {

enum class Taint : std::uint8_t {
  None,
  Unset,    ///< Uninitialised, and only copied since. The site is the load, or 0 for a variable.
  Derived,  ///< Computed from such a value. For a variable, the site is that of the first computation.
  Nan,      ///< The site made it from numbers.
};

using Origin = Event<Taint>;

/// A value and its two shadows.
struct Marked {
  Bits value = 0;
  Bits undefined = 0;  ///< The bits that are uninitialised.
  Origin origin{};

  bool is_made_nan() const { return origin.kind() == Taint::Nan; }
};

constexpr bool is_nan(ir::Type type, Bits bits) {
  return type == ir::Type::F32   ? (bits & 0x7FFFFFFF) > 0x7F800000
         : type == ir::Type::F64 ? bits << 1 > Bits{0x7FF} << 53
                                 : false;
}

/// Marks the `result` that the probe's operation gave in `thread`.
Marked mark_result(const Instruction& probe, std::span<const Marked> operands, Bits result, Bits thread);

/// The marks of what a machine's private or shared memory holds.
class LocalShadow {
 public:
  LocalShadow(std::span<const std::byte> memory, int granule)
      : begin_(reinterpret_cast<Bits>(memory.data())),
        granule_(granule),
        undefined_(memory.size()),
        origins_(memory.size() >> granule) {}

  bool holds(Bits address) const { return address - begin_ < undefined_.size(); }
  std::size_t granules() const { return origins_.size(); }
  std::size_t granule_at(Bits address) const { return (address - begin_) >> granule_; }

  void reset(Bits address, std::size_t size, bool undefined) {
    std::fill_n(&undefined_[address - begin_], size, undefined ? 0xFF : 0);
    std::fill_n(&origins_[granule_at(address)], size >> granule_, Origin());
  }

  Marked load(Bits address, int size) const {
    Marked marked;
    for (int i = 0; i < size; ++i) marked.undefined |= Bits{undefined_[address - begin_ + i]} << 8 * i;
    marked.origin = origins_[granule_at(address + (marked.undefined ? std::countr_zero(marked.undefined) / 8 : 0))];
    return marked;
  }

  void store(Bits address, int size, const Marked& marked) {
    for (int i = 0; i < size; ++i)
      undefined_[address - begin_ + i] = static_cast<std::uint8_t>(marked.undefined >> 8 * i);
    std::fill_n(&origins_[granule_at(address)], size >> granule_, marked.origin);
  }

 private:
  Bits begin_;
  int granule_;
  std::vector<std::uint8_t> undefined_;
  std::vector<Origin> origins_;
};

}  // namespace kc::runtime::checker
