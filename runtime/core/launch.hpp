// A launch whose arguments do not come from a closure.
#pragma once
#include <kernelc/launch.hpp>

#include "runtime/core/kernel.hpp"

namespace kc::runtime {

class ElementCopy;
class InRuntime;

/// Is given one thread's launches, and runs them itself. See ThreadState::watcher.
class LaunchWatcher : public BufferObserver {
 public:
  virtual void launch(Kernel& kernel, const Kernel::Request& request, const Launch& launch) = 0;
  virtual void copy(const ElementCopy& copy, Queue* queue) = 0;
};

/// A view of the argument's element size and rank. The strides follow `extents`.
inline detail::Elements view_for(const ir::Argument& argument, detail::Storage* storage, Index offset,
                                 const Index* extents) {
  return {storage, offset, argument.size, argument.rank, extents, extents + argument.rank};
}

/// Fills in `array`, which is zeroed. It works in place, since a copy would have to wait for the stores.
void set_argument(ArrayArgument& array, std::size_t slot, analysis::Use use, const detail::Elements& view);

/// Logs the launch if that is asked for, and returns its description.
std::string announce(const Device& device, const ir::Module& module, const Launch& launch);

/// Runs a launch that is logged or traced, or that comes during exit and so goes to the interpreter.
void run_diverted(Kernel& kernel, Kernel::Request request, Launch launch);

/// A kernel as Clang compiled it for the host.
struct HostCode {
  void (*run)(const void* entry);  ///< Null if its file was built without -g.
  const void* entry;
};

/// Calls it for each index in turn. Each thread of a group gets a thread of the process.
void run_host_code(const HostCode& code, const Kernel& kernel, const Launch& launch);

/// Runs a launch that is within its limits, or records it.
void run_launch(const InRuntime& inside, Kernel& kernel, const Kernel::Request& request, const Launch& launch);

/// `slots` and `arrays` are as in a Launch.
void launch(Kernel& kernel, std::span<ir::Bits> slots, std::span<const ArrayArgument> arrays, const Index* shape,
            const Index* origin, const Options& options);

}  // namespace kc::runtime
