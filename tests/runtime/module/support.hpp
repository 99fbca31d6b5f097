#pragma once
#include <kernelc/kernelc.hpp>

#include "tests/compiler/tools/command.hpp"

namespace kc::test {

inline const std::string frozen = SOURCE_ROOT "/tests/runtime/module/version-1.kcm";

/// Some of the same functions, with cubins for sm_90 that the stand-in driver can run. They are of ABI 3.
inline const std::string frozen_cubins = SOURCE_ROOT "/tests/runtime/module/version-1-abi-3.kcm";

/// Those again, with cubins of ABI 1, which was never released.
inline const std::string unreleased_cubins = SOURCE_ROOT "/tests/runtime/module/version-1-cubins.kcm";

/// Where the modules' functions run.
inline Options on_device() {
  const char* name = std::getenv("MODULE_DEVICE");
  return {.device = name ? Device(name) : Device()};
}

/// Small values of both signs, in no order.
template <class T>
Array<T> scrambled(int count, double scale = 1) {
  const Array<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = static_cast<T>((i * 37 % 23 - 11) * scale);
  return values;
}

/// What `call` throws, which must be an `E`.
template <class E, class Call>
std::string message_of(const Call& call) {
  try {
    call();
  } catch (const E& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace kc::test
