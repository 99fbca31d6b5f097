// Reads a launch's arguments out of the user's closure, and out of the host objects that it leads to.
#pragma once
#include <cstring>
#include <memory_resource>

#include "runtime/core/launch.hpp"

namespace kc::runtime {

/// Where an object is, given where its parent is and, if it is a global variable, that. Null behind a null pointer.
inline const std::byte* locate(const ir::HostObject& object, const std::byte* parent, const std::byte* variable) {
  if (object.path == ir::HostObject::Path::Global) return variable;
  if (!parent) return nullptr;
  const std::byte* at = parent + object.offset;
  return object.path == ir::HostObject::Path::Part ? at : read_as<const std::byte*>(at);
}

/// What a launch copies from the host. All but unusually large closures fit without allocating.
class ClosureArguments {
 public:
  ClosureArguments(const Kernel& kernel, const void* closure)
      : slots(allocate<ir::Bits>(kernel.uses().size())), arrays(allocate<ArrayArgument>(kernel.array_count())) {
    const ir::Module& module = kernel.module();
    const std::span objects = allocate<const std::byte*>(module.objects.size());
    for (std::size_t i = 0; i < objects.size(); ++i)
      objects[i] = i == 0 ? static_cast<const std::byte*>(closure)
                          : locate(module.objects[i], objects[module.objects[i].parent], kernel.variables()[i]);

    const ir::Argument* argument = module.arguments.data();
    for (std::size_t i = 0, count = slots.size(); i < count; ++i, ++argument) {
      const std::byte* object = objects[argument->object];
      slots[i] = 0;
      if (!object || (argument->flag && object[*argument->flag] == std::byte{0})) [[unlikely]] {
        add_absent(*argument, i, kernel.uses()[i]);
      } else if (argument->source != ir::Source::Bytes) {
        add_derived(*argument, i, kernel.uses()[i], object + argument->offset);
      } else {
        add(*argument, i, kernel.uses()[i], object + argument->offset);
      }
    }
  }

 private:
  /// The elements are not initialised.
  template <class T>
  std::span<T> allocate(std::size_t count) {
    return {static_cast<T*>(memory_.allocate(count * sizeof(T), alignof(T))), count};
  }

  ArrayArgument& next_array() { return *new (&arrays[arrays_read_++]) ArrayArgument(); }

  [[gnu::always_inline]] void add(const ir::Argument& argument, std::size_t slot, analysis::Use use,
                                  const std::byte* at) {
    if (argument.role == ir::Role::Buffer) {
      const auto& handle = *reinterpret_cast<const detail::Handle*>(at);  // The start of a detail::Layout.
      set_argument(next_array(), slot, use,
                   view_for(argument, handle.storage(), handle.offset(), reinterpret_cast<const Index*>(&handle + 1)));
    } else if (argument.role == ir::Role::Table) {
      slots[slot] = reinterpret_cast<ir::Bits>(
          std::memcpy(memory_.allocate(argument.size, ir::max_alignment), at, argument.size));
    } else if (argument.type == ir::Type::I64) {
      slots[slot] = read_as<ir::Bits>(at);
    } else if (ir::size_of(argument.type) == sizeof(std::uint32_t)) {
      slots[slot] = read_as<std::uint32_t>(at);
    } else {
      std::memcpy(&slots[slot], at, ir::size_of(argument.type));
      slots[slot] &= ir::mask_of(argument.type);
    }
  }

  /// A zero, a table of zeros or an empty array.
  void add_absent(const ir::Argument& argument, std::size_t slot, analysis::Use use);

  /// An argument that is computed from what the object holds. See ir::Source.
  void add_derived(const ir::Argument& argument, std::size_t slot, analysis::Use use, const std::byte* at);

  std::array<std::byte, 4096> stack_;
  std::pmr::monotonic_buffer_resource memory_{stack_.data(), stack_.size()};
  std::pmr::vector<detail::Handle> borrowed_{&memory_};  ///< The elements of vectors and spans.
  std::size_t arrays_read_ = 0;

 public:
  std::span<ir::Bits> slots;
  std::span<ArrayArgument> arrays;
};

}  // namespace kc::runtime
