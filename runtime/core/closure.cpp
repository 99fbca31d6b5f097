#include "runtime/core/closure.hpp"

namespace kc::runtime {
namespace {

constexpr std::size_t word = sizeof(void*);

Index bytes_of_vector(const std::byte* vector) { return read_as<Index>(vector + word) - read_as<Index>(vector); }

Index count_elements(const ir::Argument& sequence, const std::byte* at) {
  if (sequence.source == ir::Source::Vector) return bytes_of_vector(at) / sequence.size;
  return sequence.length < 0 ? read_as<Index>(at + word) : sequence.length;
}

}  // namespace

ir::Bits derive_scalar(const ir::Argument& argument, const std::byte* at) {
  switch (argument.source) {
    case ir::Source::Presence: return argument.length;
    case ir::Source::Address: return reinterpret_cast<ir::Bits>(at);
    case ir::Source::Data: {
      const auto& handle = *reinterpret_cast<const detail::Handle*>(at);
      return reinterpret_cast<ir::Bits>(handle.storage() ? handle.storage()->host + handle.offset() : nullptr);
    }
    default: return bytes_of_vector(at - word) / argument.length;
  }
}

void ClosureArguments::set_other_array(ArrayArgument& array, const ir::Argument& argument, std::size_t slot,
                                       analysis::Use use, const std::byte* object) {
  static constexpr std::array<Index, 12> no_extents{};
  const Index count = is_absent(argument, object) ? 0 : count_elements(argument, object + argument.offset);
  if (count <= 0) return set_argument(array, slot, use, view_for(argument, nullptr, 0, no_extents.data()));
  const detail::Handle& handle =
      borrowed_.emplace_back(detail::borrow(read_as<void*>(object + argument.offset), count * argument.size));
  const std::array<Index, 2> extent_and_stride{count, 1};
  set_argument(array, slot, use, view_for(argument, handle.storage(), 0, extent_and_stride.data()));
}

ir::Bits ClosureArguments::copy_table(const ir::Argument& argument, const std::byte* object) {
  void* copy = memory_.allocate(padded_table_size(argument), ir::max_alignment);
  return reinterpret_cast<ir::Bits>(is_absent(argument, object)
                                        ? std::memset(copy, 0, argument.size)
                                        : std::memcpy(copy, object + argument.offset, argument.size));
}

}  // namespace kc::runtime
