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
  ClosureArguments(const Kernel& kernel, const void* closure) {
    const ir::Module& module = kernel.module();
    std::pmr::vector<const std::byte*> objects(module.objects.size(), static_cast<const std::byte*>(closure), &memory_);
    for (std::size_t i = 1; i < objects.size(); ++i)
      objects[i] = locate(module.objects[i], objects[module.objects[i].parent], kernel.variables()[i]);

    slots.resize(module.arguments.size());
    arrays.reserve(slots.size());
    for (std::size_t i = 0; i < slots.size(); ++i) {
      const ir::Argument& argument = module.arguments[i];
      const std::byte* object = objects[argument.object];
      if (!object || (argument.flag && object[*argument.flag] == std::byte{0})) [[unlikely]] {
        add_absent(argument, i, kernel.uses()[i]);
      } else if (argument.source != ir::Source::Bytes) {
        add_derived(argument, i, kernel.uses()[i], object + argument.offset);
      } else {
        add(argument, i, kernel.uses()[i], object + argument.offset);
      }
    }
  }

 private:
  void add(const ir::Argument& argument, std::size_t slot, analysis::Use use, const std::byte* at) {
    if (argument.role == ir::Role::Buffer) {
      const auto& handle = *reinterpret_cast<const detail::Handle*>(at);  // The start of a detail::Layout.
      set_argument(arrays.emplace_back(), slot, use,
                   view_for(argument, handle.storage(), handle.offset(), reinterpret_cast<const Index*>(&handle + 1)));
    } else if (argument.role == ir::Role::Table) {
      slots[slot] = reinterpret_cast<ir::Bits>(
          std::memcpy(memory_.allocate(argument.size, ir::max_alignment), at, argument.size));
    } else if (ir::size_of(argument.type) == sizeof(ir::Bits)) {
      slots[slot] = read_as<ir::Bits>(at);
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

 public:
  std::pmr::vector<ir::Bits> slots{&memory_};
  std::pmr::vector<ArrayArgument> arrays{&memory_};
};

}  // namespace kc::runtime
