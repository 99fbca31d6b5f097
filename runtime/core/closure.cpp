#include "runtime/core/closure.hpp"

namespace kc::runtime {

void ClosureArguments::add_absent(const ir::Argument& argument, std::size_t slot, analysis::Use use) {
  static constexpr std::array<Index, 12> no_extents{};
  if (argument.role == ir::Role::Buffer)
    set_argument(next_array(), slot, use, view_for(argument, nullptr, 0, no_extents.data()));
  if (argument.role == ir::Role::Table)
    slots[slot] =
        reinterpret_cast<ir::Bits>(std::memset(memory_.allocate(argument.size, ir::max_alignment), 0, argument.size));
}

void ClosureArguments::add_derived(const ir::Argument& argument, std::size_t slot, analysis::Use use,
                                   const std::byte* at) {
  constexpr std::size_t word = sizeof(void*);
  const auto bytes_of_vector = [](const std::byte* vector) {
    return read_as<Index>(vector + word) - read_as<Index>(vector);
  };
  const auto first_element = [](const std::byte* array) {
    const auto& handle = *reinterpret_cast<const detail::Handle*>(array);
    return handle.storage() ? handle.storage()->host + handle.offset() : nullptr;
  };
  if (argument.role != ir::Role::Buffer) {
    switch (argument.source) {
      case ir::Source::Presence: slots[slot] = argument.length; break;
      case ir::Source::Address: slots[slot] = reinterpret_cast<ir::Bits>(at); break;
      case ir::Source::Data: slots[slot] = reinterpret_cast<ir::Bits>(first_element(at)); break;
      default: slots[slot] = bytes_of_vector(at - word) / argument.length;
    }
    return;
  }
  const Index count = argument.source == ir::Source::Vector ? bytes_of_vector(at) / argument.size
                      : argument.length < 0                 ? read_as<Index>(at + word)
                                                            : argument.length;
  if (count <= 0) return add_absent(argument, slot, use);
  const detail::Handle& handle = borrowed_.emplace_back(detail::borrow(read_as<void*>(at), count * argument.size));
  const std::array<Index, 2> extent_and_stride{count, 1};
  set_argument(next_array(), slot, use, view_for(argument, handle.storage(), 0, extent_and_stride.data()));
}

}  // namespace kc::runtime
