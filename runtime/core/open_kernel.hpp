// A kernel whose callees are in other files, or are chosen by its launches.
#pragma once
#include <kernelc/detail/kernel.hpp>

#include "compiler/ir/open_module.hpp"
#include "runtime/core/kernel.hpp"

namespace kc::runtime {

/// Null if the unit has no such symbol, or the program does not define it.
const void* address_of(const detail::Unit& unit, std::string_view name);

/// A kernel with all its callees, and what host memory must hold for a launch to choose the same ones.
struct LinkedKernel {
  /// A pointer to a function or to a vtable, or the place of a callee in a table.
  struct Choice {
    const ir::Node* expression;
    ir::Bits value;
  };

  /// The value of one of `expressions`. A check that fails gives 0.
  ir::Bits evaluate(const ir::Node& expression, const void* closure) const;
  bool suits(const void* closure) const;

  ir::Function expressions{"choices", {}, {}};  ///< Owns their nodes, which stand in no region.
  std::vector<ir::Argument> arguments;          ///< Those that the expressions read.
  std::vector<ir::HostObject> objects;
  std::vector<const std::byte*> variables;  ///< For each object, as in Kernel.
  std::vector<Choice> choices;              ///< An object that a choice reads is there if all earlier ones hold.
  std::unique_ptr<Kernel> kernel;
  std::unique_ptr<LinkedKernel> earlier;

 private:
  const std::byte* find(const void* closure, std::size_t object) const;
};

/// Links the kernel `name` of `unit` for the callees that `closure` leads to. Throws a CompileError.
std::unique_ptr<LinkedKernel> link(const detail::Unit& unit, std::string_view name, const void* closure);

/// Safe to share between threads.
class OpenKernel {
 public:
  OpenKernel(const detail::Unit& unit, std::string_view name) : unit_(unit), name_(name) {}

  /// Takes no lock if an earlier launch chose the same callees.
  Kernel& linked_for(const void* closure);

 private:
  const detail::Unit& unit_;
  std::string_view name_;
  std::mutex mutex_;
  std::unique_ptr<LinkedKernel> linked_;
  std::atomic<const LinkedKernel*> latest_{nullptr};
};

}  // namespace kc::runtime
