#pragma once
#include <kernelc/detail/config.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace kc {

namespace runtime {
class Device;
}

/// Where kernels run. A cheap handle.
class KC_API Device {
 public:
  /// The device that KERNELC_DEVICE names, or else the first of cuda, cpu and interpreter that works.
  Device() = default;

  /// "cuda", "cuda:N", "cpu" or "interpreter". Throws DeviceError, with the reason, if it cannot be used.
  Device(std::string_view name);                                // NOLINT(*-explicit-*): `{.device = "cpu"}`.
  Device(const char* name) : Device(std::string_view(name)) {}  // NOLINT(*-explicit-*)

  std::string name() const;

  /// The hardware, in words.
  std::string description() const;

  runtime::Device& implementation() const;

 private:
  runtime::Device* device_ = nullptr;
};

/// The devices that work here, the best first.
KC_API std::vector<Device> devices();

}  // namespace kc
