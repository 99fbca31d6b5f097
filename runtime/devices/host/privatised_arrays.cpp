#include "runtime/devices/host/privatised_arrays.hpp"

#include <algorithm>
#include <cstring>

#include "compiler/schedule/cpu/thresholds.hpp"

namespace kc::runtime {
namespace {

Index numbers_in(const ArrayArgument& array, ir::Type type) { return (array.end - array.begin) / size_of(type); }

template <class T>
void add_to(std::byte* target, std::span<const std::byte> sums) {
  for (std::size_t at = 0; at + sizeof(T) <= sums.size(); at += sizeof(T)) {
    const T sum = read_as<T>(&sums[at]);
    if (sum != 0) std::atomic_ref(*reinterpret_cast<T*>(target + at)).fetch_add(sum, std::memory_order_relaxed);
  }
}

}  // namespace

Index PrivatisedArrays::most_tasks(const Launch& launch, std::span<const ir::Type> types,
                                   schedule::ArgumentSet chosen) {
  Index most = launch.count;
  for (const ArrayArgument& array : launch.arrays)
    if (chosen & schedule::set_of(array.slot) && array.bytes() > 0)
      most = std::min(
          most, launch.count / (numbers_in(array, types[array.slot]) * schedule::CpuThresholds::indices_per_element));
  return std::max<Index>(most, 1);
}

PrivatisedArrays::PrivatisedArrays(const Launch& launch, std::span<const ir::Type> types, schedule::ArgumentSet chosen)
    : launch_(launch) {
  if (!chosen) return;
  slots_.assign(launch.slots.begin(), launch.slots.end());
  for (const ArrayArgument& array : launch.arrays) {
    if (!(chosen & schedule::set_of(array.slot))) continue;
    copies_.push_back({&array, types[array.slot], std::vector<std::byte>(array.end - array.begin)});
    slots_[array.slot] = reinterpret_cast<ir::Bits>(copies_.back().bytes.data() + (array.offset - array.begin));
  }
}

void PrivatisedArrays::hand_over() const {
  for (const auto& [array, type, bytes] : copies_) {
    std::byte* target = array->buffer->host + array->begin;
    switch (type) {
      case ir::Type::I8: add_to<std::uint8_t>(target, bytes); break;
      case ir::Type::I16: add_to<std::uint16_t>(target, bytes); break;
      case ir::Type::I32: add_to<std::uint32_t>(target, bytes); break;
      case ir::Type::F32: add_to<float>(target, bytes); break;
      case ir::Type::F64: add_to<double>(target, bytes); break;
      default: add_to<std::uint64_t>(target, bytes);
    }
  }
}

}  // namespace kc::runtime
