#include <fmt/core.h>
#include <kernelc/errors.hpp>
#include <kernelc/launch.hpp>

#include <charconv>

#include "runtime/device.hpp"

namespace kc {
namespace runtime {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::unique_ptr<Device>> opened;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

std::optional<int> cuda_ordinal(std::string_view name) {
  if (name == "cuda") return 0;
  if (!name.starts_with("cuda:")) return std::nullopt;
  int ordinal = 0;
  const auto [end, error] = std::from_chars(name.data() + 5, name.data() + name.size(), ordinal);
  return error == std::errc() && end == name.data() + name.size() && ordinal >= 0 ? std::optional(ordinal)
                                                                                  : std::nullopt;
}

std::unique_ptr<Device> open_device(std::string_view name) {
  if (const auto ordinal = cuda_ordinal(name)) return open_cuda_device(*ordinal);
  if (name == "cpu") return open_cpu_device();
  if (name == "interpreter") return open_interpreter();
  throw DeviceError("the devices are cuda, cuda:N, cpu and interpreter");
}

Device* try_device(std::string_view name) {
  try {
    return &find_device(name);
  } catch (const DeviceError&) {
    return nullptr;
  }
}

Device& choose_device() {
  // Whoever sets this must not come away believing that the checks ran.
  if (const char* check = std::getenv("KERNELC_CHECK"); check && *check && std::string_view(check) != "0")
    throw DeviceError("KERNELC_CHECK is set, but this version of kernelc has no checker");
  const char* asked = std::getenv("KERNELC_DEVICE");
  if (asked && *asked) return find_device(asked);
  if (Device* gpu = try_device("cuda")) return *gpu;
  try {
    return find_device("cpu");
  } catch (const DeviceError& error) {
    fmt::print(stderr, "kernelc: using the interpreter, which is slow: {}\n", error.what());
  }
  return find_device("interpreter");
}

}  // namespace

Device& find_device(std::string_view name) {
  const auto ordinal = cuda_ordinal(name);
  const std::string key = ordinal ? fmt::format("cuda:{}", *ordinal) : std::string(name);
  const std::lock_guard lock(registry().mutex);
  auto& opened = registry().opened;
  if (const auto found = opened.find(key); found != opened.end()) return *found->second;
  try {
    return *opened.emplace(key, open_device(name)).first->second;
  } catch (const DeviceError& error) {
    throw DeviceError(fmt::format("cannot use the device '{}': {}", name, error.what()));
  }
}

Device& default_device() {
  static Device& chosen = choose_device();
  return chosen;
}

}  // namespace runtime

Device::Device(std::string_view name) : device_(&runtime::find_device(name)) {}

runtime::Device& Device::implementation() const { return device_ ? *device_ : runtime::default_device(); }
std::string Device::name() const { return implementation().name(); }
std::string Device::description() const { return implementation().description(); }

std::vector<Device> devices() {
  std::vector<Device> found;
  const auto add = [&](const std::string& name) {
    if (!runtime::try_device(name)) return false;
    found.emplace_back(name);
    return true;
  };
  for (int ordinal = 0; add(fmt::format("cuda:{}", ordinal));) ++ordinal;
  add("cpu");
  add("interpreter");
  return found;
}

void sync() {
  std::vector<runtime::Device*> opened;
  {
    const std::lock_guard lock(runtime::registry().mutex);
    for (const auto& [name, device] : runtime::registry().opened) opened.push_back(device.get());
  }
  for (runtime::Device* device : opened) device->sync();
}

}  // namespace kc
