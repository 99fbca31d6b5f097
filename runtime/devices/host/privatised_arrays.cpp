#include "runtime/devices/host/privatised_arrays.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/system/thread_pool.hpp"

namespace kc::runtime {
namespace {

/// A copy should stay in its core's cache.
constexpr Index largest_copy = Index{512} << 10;

/// Each of a copy's numbers should stand for this many launch indices, and a launch should be worth a second body.
constexpr Index indices_per_number = 8, fewest_indices = 4096;

Index numbers_in(const ArrayArgument& array, ir::Type type) { return (array.end - array.begin) / size_of(type); }

template <class T>
void add_to(std::byte* target, std::span<const std::byte> sums) {
  for (std::size_t at = 0; at + sizeof(T) <= sums.size(); at += sizeof(T)) {
    T sum;
    std::memcpy(&sum, &sums[at], sizeof sum);
    if (sum != 0) std::atomic_ref(*reinterpret_cast<T*>(target + at)).fetch_add(sum, std::memory_order_relaxed);
  }
}

}  // namespace

native::ArgumentSet PrivatisedArrays::choose(const Launch& launch, std::span<const ir::Type> summed) {
  native::ArgumentSet chosen = 0;
  if (summed.empty() || launch.count < fewest_indices) return chosen;
  for (const ArrayArgument& array : launch.arrays) {
    const ir::Type type = summed[array.slot];
    if (type != ir::Type::Void && array.end > array.begin && array.end - array.begin <= largest_copy &&
        numbers_in(array, type) * indices_per_number * thread_count() <= launch.count)
      chosen |= native::set_of(array.slot);
  }
  return chosen;
}

Index PrivatisedArrays::most_tasks(const Launch& launch, std::span<const ir::Type> summed, native::ArgumentSet chosen) {
  Index most = launch.count;
  for (const ArrayArgument& array : launch.arrays)
    if (chosen & native::set_of(array.slot))
      most = std::min(most, launch.count / (numbers_in(array, summed[array.slot]) * indices_per_number));
  return most;
}

PrivatisedArrays::PrivatisedArrays(const Launch& launch, std::span<const ir::Type> summed, native::ArgumentSet chosen)
    : launch_(launch) {
  if (!chosen) return;
  slots_.assign(launch.slots.begin(), launch.slots.end());
  for (const ArrayArgument& array : launch.arrays) {
    if (!(chosen & native::set_of(array.slot))) continue;
    copies_.push_back({&array, summed[array.slot], std::vector<std::byte>(array.end - array.begin)});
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
