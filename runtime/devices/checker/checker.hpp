// KERNELC_CHECK, as the rest of the runtime sees it. docs/checker.md says what is found.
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

/// Call it for each array that is made without initialising it.
void note_uninitialised(Buffer& buffer);

/// What `device` compiles, or a version that checks, if the settings ask for one.
std::unique_ptr<Executable> compile(Device& device, const std::shared_ptr<const Specialisation>& specialisation);

}  // namespace kc::runtime::checker
