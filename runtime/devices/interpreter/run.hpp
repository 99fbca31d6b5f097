// One launch on the interpreter, shared out among the threads.
#pragma once
#include "runtime/core/device.hpp"
#include "runtime/devices/interpreter/machine.hpp"

namespace kc::runtime::interpreter {

/// The launch's slots hold host addresses. Throws its fault, or what a Watcher threw.
void run(const Program& program, const Launch& launch, const MakeWatcher& make_watcher = {});

}  // namespace kc::runtime::interpreter
