// Runs a kernel on the interpreter, and looks for races, uninitialised values and NaNs.
#pragma once
#include "runtime/core/device.hpp"

namespace kc::runtime::checker {

std::unique_ptr<Executable> compile_inspected(const Specialisation& specialisation);

}  // namespace kc::runtime::checker
