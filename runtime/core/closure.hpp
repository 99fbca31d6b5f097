// Reads a launch's arguments out of the user's closure, and out of the host objects that it leads to.
#pragma once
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

inline bool is_absent(const ir::Argument& argument, const std::byte* object) {
  return !object || (argument.flag && object[*argument.flag] == std::byte{0});
}

/// A number that is computed from what stands at `at`. See ir::Source.
ir::Bits derive_scalar(const ir::Argument& argument, const std::byte* at);

/// The value of an argument that is neither a buffer nor a table.
inline ir::Bits read_scalar(const ir::Argument& argument, const std::byte* object) {
  if (is_absent(argument, object)) [[unlikely]]
    return 0;
  const std::byte* at = object + argument.offset;
  if (argument.source != ir::Source::Bytes) return derive_scalar(argument, at);
  switch (argument.type) {
    case ir::Type::I1:
    case ir::Type::I8: return read_as<std::uint8_t>(at) & ir::mask_of(argument.type);
    case ir::Type::I16: return read_as<std::uint16_t>(at);
    case ir::Type::I32:
    case ir::Type::F32: return read_as<std::uint32_t>(at);
    default: return read_as<ir::Bits>(at);
  }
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
      if (argument->role == ir::Role::Buffer) {
        slots[i] = 0;
        add_array(*argument, i, kernel.uses()[i], object);
      } else {
        slots[i] = argument->role == ir::Role::Table ? copy_table(*argument, object) : read_scalar(*argument, object);
      }
    }
  }

 private:
  /// The elements are not initialised.
  template <class T>
  std::span<T> allocate(std::size_t count) {
    return {static_cast<T*>(memory_.allocate(count * sizeof(T), alignof(T))), count};
  }

  void add_array(const ir::Argument& argument, std::size_t slot, analysis::Use use, const std::byte* object) {
    ArrayArgument& array = *new (&arrays[arrays_read_++]) ArrayArgument();
    if (argument.source != ir::Source::Bytes || is_absent(argument, object)) [[unlikely]]
      return set_other_array(array, argument, slot, use, object);
    const auto& handle =
        *reinterpret_cast<const detail::Handle*>(object + argument.offset);  // Starts a detail::Layout.
    set_argument(array, slot, use,
                 view_for(argument, handle.storage(), handle.offset(), reinterpret_cast<const Index*>(&handle + 1)));
  }

  /// The elements of a vector or a span, or an empty array in place of an absent one.
  void set_other_array(ArrayArgument& array, const ir::Argument& argument, std::size_t slot, analysis::Use use,
                       const std::byte* object);

  /// Returns the copy's address. An absent table holds zeros.
  ir::Bits copy_table(const ir::Argument& argument, const std::byte* object);

  std::array<std::byte, 4096> stack_;
  std::pmr::monotonic_buffer_resource memory_{stack_.data(), stack_.size()};
  std::pmr::vector<detail::Handle> borrowed_{&memory_};  ///< The elements of vectors and spans.
  std::size_t arrays_read_ = 0;

 public:
  std::span<ir::Bits> slots;
  std::span<ArrayArgument> arrays;
};

}  // namespace kc::runtime
