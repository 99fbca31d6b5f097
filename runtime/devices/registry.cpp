#include <fmt/core.h>
#include <kernelc/errors.hpp>
#include <kernelc/launch.hpp>

#include <charconv>

#include "runtime/devices/checker/checker.hpp"
#include "runtime/system/log.hpp"
#include "runtime/system/machine.hpp"
#include "runtime/system/mappings.hpp"
#include "runtime/system/thread_pool.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc {
namespace runtime {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::unique_ptr<Device>> opened;
  std::atomic<bool> has_gpu{false};
  std::atomic<int> place{0};  ///< See share_machine.
};

Registry& registry() { return lasting<Registry>(); }

std::optional<int> cuda_ordinal(std::string_view name) {
  if (name == "cuda") return registry().place == 0 ? 0 : registry().place % count_cuda_devices();
  if (!name.starts_with("cuda:")) return std::nullopt;
  int ordinal = 0;
  const auto [end, error] = std::from_chars(name.data() + 5, name.data() + name.size(), ordinal);
  return error == std::errc() && end == name.data() + name.size() && ordinal >= 0 ? std::optional(ordinal)
                                                                                  : std::nullopt;
}

std::unique_ptr<Device> open_by_name(std::string_view name) {
  if (name == "cpu") return open_cpu_device();
  if (name == "interpreter") return open_interpreter();
  if (name == "host") return open_host_device();
  throw DeviceError("the devices are cuda, cuda:N, cpu, interpreter and host");
}

/// What it throws gives only the reason, without the device's name.
Device& open_once(std::string_view name) {
  const InRuntime inside;
  const auto ordinal = cuda_ordinal(name);
  const std::string key = ordinal ? fmt::format("cuda:{}", *ordinal) : std::string(name);
  const std::lock_guard lock(registry().mutex);
  auto& opened = registry().opened;
  if (const auto found = opened.find(key); found != opened.end()) return *found->second;
  inside.run([&] { opened.emplace(key, checker::wrap(ordinal ? open_cuda_device(*ordinal) : open_by_name(name))); });
  if (ordinal) registry().has_gpu = true;
  return *opened[key];
}

Device& acquire(std::string_view name) {
  const InRuntime inside;
  Device& device = open_once(name);
  device.acquire();
  return device;
}

Device* try_gpu() {
  try {
    return &acquire("cuda");
  } catch (const MissingNvrtc& error) {
    say(fmt::format("not using the GPU, which needs NVRTC: {}. Set KERNELC_DEVICE=cpu to silence this.", error.what()));
    return nullptr;
  } catch (const DeviceError&) {
    return nullptr;
  }
}

struct DeviceList {
  std::vector<kc::Device> usable;
  std::vector<UnusableDevice> unusable;
};

DeviceList survey() {
  const InRuntime inside;
  DeviceList found;
  std::vector<std::string> names;
  try {
    for (int ordinal = 0, count = count_cuda_devices(); ordinal < count; ++ordinal)
      names.push_back(fmt::format("cuda:{}", ordinal));
  } catch (const DeviceError& error) {
    found.unusable.push_back({"cuda", error.what()});
  }
  names.insert(names.end(), {"cpu", "interpreter"});
  for (const std::string& name : names) {
    try {
      found.usable.emplace_back(open_once(name));
    } catch (const DeviceError& error) {
      found.unusable.push_back({name, error.what()});
    }
  }
  return found;
}

Device& choose_device() {
  if (checker::settings().inspects()) return find_device("interpreter");
  const char* asked = std::getenv("KERNELC_DEVICE");
  if (asked && *asked) return find_device(asked);
  if (Device* gpu = try_gpu()) return *gpu;
  try {
    return find_device("cpu");
  } catch (const DeviceError& error) {
    say(fmt::format("using the interpreter, which is slow: {}", error.what()));
  }
  return find_device("interpreter");
}

}  // namespace

Capabilities Device::capabilities() const {
  return {.processors = thread_count(), .memory_bytes = physical_memory_bytes()};
}

Device& find_device(std::string_view name) {
  try {
    return acquire(name);
  } catch (const DeviceError& error) {
    throw DeviceError(fmt::format("cannot use the device '{}': {}", name, error.what()));
  }
}

Device& default_device() {
  static constinit std::atomic<Device*> known{nullptr};
  if (Device* device = known.load(std::memory_order_acquire)) return *device;
  const InRuntime inside;
  static Device& chosen = choose_device();
  return *(known = &chosen);
}

}  // namespace runtime

Device::Device(std::string_view name) : device_(&runtime::find_device(name)) {}

runtime::Device& Device::implementation() const { return device_ ? *device_ : runtime::default_device(); }
std::string Device::name() const { return implementation().name(); }
DeviceKind Device::kind() const { return implementation().kind(); }

std::string Device::description() const {
  const runtime::InRuntime inside;
  return implementation().description();
}

Capabilities Device::capabilities() const {
  const runtime::InRuntime inside;
  return implementation().capabilities();
}

void Device::release_memory() const {
  const runtime::InRuntime inside;
  implementation().release_memory();
  runtime::release_spare_mappings();
}

std::vector<Device> devices() { return runtime::survey().usable; }
std::vector<UnusableDevice> unusable_devices() { return runtime::survey().unusable; }

void share_machine(int place, int threads) {
  if (place < 0 || threads < 1)
    throw DeviceError(fmt::format("cannot take place {} on this machine with {} threads", place, threads));
  const runtime::InRuntime inside;
  const std::lock_guard lock(runtime::registry().mutex);
  if (!runtime::registry().opened.empty())
    throw DeviceError("cannot take a share of the machine once a device is in use: do that before the first launch");
  runtime::registry().place = place;
  runtime::set_thread_share(threads);
}

void sync() {
  if (!runtime::registry().has_gpu) return;  // On the other devices, a launch has run when it returns.
  const runtime::InRuntime inside;
  std::vector<runtime::Device*> opened;
  {
    const std::lock_guard lock(runtime::registry().mutex);
    for (const auto& [name, device] : runtime::registry().opened) opened.push_back(device.get());
  }
  for (runtime::Device* device : opened) device->sync();
}

}  // namespace kc
