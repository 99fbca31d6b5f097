// One launch on the interpreter, shared out among the threads.
#pragma once
#include "runtime/core/device.hpp"
#include "runtime/devices/interpreter/machine.hpp"

namespace kc::runtime::interpreter {

/// The launch's slots hold host addresses. Throws its fault, or what a Watcher threw.
/// `summed` is from analysis::privatisable_arguments, or empty if the arrays overlap or every access must be watched.
void run(const Program& program, const Launch& launch, const MakeWatcher& make_watcher = {},
         std::span<const ir::Type> summed = {});

}  // namespace kc::runtime::interpreter
