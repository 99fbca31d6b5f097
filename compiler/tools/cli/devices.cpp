#include <fmt/core.h>
#include <kernelc/device.hpp>
#include <kernelc/errors.hpp>

#include <optional>

#include "compiler/tools/cli/commands.hpp"

namespace kc::cli {

int devices(const Arguments& arguments) {
  if (!arguments.empty()) throw Misuse("devices takes no arguments");
  std::optional<std::string> chosen, failure;
  try {
    chosen = Device().name();
  } catch (const DeviceError& error) {
    failure = error.what();
  }
  for (const Device& device : kc::devices())
    fmt::print("{:12} {}{}\n", device.name(), device.description(), device.name() == chosen ? " (default)" : "");
  for (const auto& [name, reason] : unusable_devices()) fmt::print("{:12} unusable: {}\n", name, reason);
  std::fflush(stdout);
  if (failure) throw Failure("programs have no default device: " + *failure);
  return 0;
}

}  // namespace kc::cli
