// Runs each launch on the interpreter, on copies of its arrays, and then on its device, and compares what they wrote.
#pragma once
#include "runtime/core/device.hpp"

namespace kc::runtime::checker {

std::unique_ptr<Executable> compile_compared(Device& device,
                                             const std::shared_ptr<const Specialisation>& specialisation);

}  // namespace kc::runtime::checker
