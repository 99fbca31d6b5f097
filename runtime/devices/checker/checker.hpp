// KERNELC_CHECK. docs/checker.md says what is found.
#pragma once
#include "runtime/core/device.hpp"

namespace kc::runtime::checker {

struct CheckSettings {
  bool races = false, uninitialised = false, nans = false;
  bool compares = false;

  /// Whether launches run on the interpreter, whichever device they name.
  bool inspects() const { return races || uninitialised || nans; }
  bool is_on() const { return inspects() || compares; }
};

/// Those of KERNELC_CHECK. Throws a DeviceError if its value is bad.
const CheckSettings& settings();

/// `device` itself, unless the settings ask for checks. Then, a device that has its name and its streams, and whose
/// kernels run under the checker.
std::unique_ptr<Device> wrap(std::unique_ptr<Device> device);

/// Runs each launch on the interpreter, and looks for races, uninitialised values and NaNs.
std::unique_ptr<Executable> compile_inspected(const Specialisation& specialisation);

/// Runs each launch on the interpreter, on copies of its arrays, and then on `device`, and compares what they wrote.
std::unique_ptr<Executable> compile_compared(Device& device,
                                             const std::shared_ptr<const Specialisation>& specialisation);

}  // namespace kc::runtime::checker
