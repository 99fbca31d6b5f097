#include "runtime/devices/host/privatised_arrays.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/system/thread_pool.hpp"

namespace kc::runtime {
namespace {

/// A task merges so many bytes of all copies.
constexpr Index piece = 32 << 10;

// Where a sum is zero the target stays untouched, since a view's gaps may be another thread's.
template <class T>
void add_to(std::byte* target, std::span<const std::byte> sums) {
  constexpr std::array<std::byte, 64> zeros{};
  T spare{};
  for (std::size_t first = 0; first < sums.size(); first += zeros.size()) {
    const std::size_t end = std::min(first + zeros.size(), sums.size());
    if (end - first == zeros.size() && std::memcmp(&sums[first], zeros.data(), zeros.size()) == 0) continue;
    for (std::size_t at = first; at + sizeof(T) <= end; at += sizeof(T)) {
      const T sum = read_as<T>(&sums[at]);
      *(sum != 0 ? reinterpret_cast<T*>(target + at) : &spare) += sum;
    }
  }
}

void add_to(ir::Type type, std::byte* target, std::span<const std::byte> sums) {
  switch (type) {
    case ir::Type::I8: return add_to<std::uint8_t>(target, sums);
    case ir::Type::I16: return add_to<std::uint16_t>(target, sums);
    case ir::Type::I32: return add_to<std::uint32_t>(target, sums);
    case ir::Type::F32: return add_to<float>(target, sums);
    case ir::Type::F64: return add_to<double>(target, sums);
    default: return add_to<std::uint64_t>(target, sums);
  }
}

}  // namespace

PrivatisedArrays::PrivatisedArrays(const Launch& launch, std::span<const ir::Type> types, schedule::ArgumentSet chosen)
    : launch_(launch), types_(types), threads_(chosen ? thread_count() : 0) {
  for (const ArrayArgument& array : launch.arrays)
    if (chosen & schedule::set_of(array.slot)) arrays_.push_back(&array);
}

const ir::Bits* PrivatisedArrays::slots() {
  if (arrays_.empty() || worker_number() == 0) return launch_.slots.data();
  Copies& own = threads_[worker_number()];
  if (own.slots.empty()) own.slots.assign(launch_.slots.begin(), launch_.slots.end());
  while (own.memory.size() < arrays_.size()) {
    const ArrayArgument& array = *arrays_[own.memory.size()];
    const std::byte* copy = own.memory.emplace_back(allocate_scratch(array.bytes())).storage()->host;
    own.slots[array.slot] = reinterpret_cast<ir::Bits>(copy + (array.offset - array.begin));
  }
  return own.slots.data();
}

void PrivatisedArrays::merge() const {
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    const ArrayArgument& array = *arrays_[i];
    run_tasks(detail::divide_up(array.bytes(), piece), [&](Index task) {
      const Index first = task * piece, size = std::min(piece, array.bytes() - first);
      for (const Copies& copies : threads_)
        if (i < copies.memory.size())
          add_to(types_[array.slot], array.buffer->host + array.begin + first,
                 std::span(copies.memory[i].storage()->host + first, size));
      return true;
    });
  }
}

}  // namespace kc::runtime
