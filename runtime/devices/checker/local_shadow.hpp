#pragma once
#include <algorithm>

#include "runtime/devices/checker/marks.hpp"

namespace kc::runtime::checker {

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
