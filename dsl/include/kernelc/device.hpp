#pragma once
#include <kernelc/detail/config.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace kc {

namespace runtime {
class Device;
}

enum class DeviceKind { Interpreter, Cpu, Gpu };

struct Capabilities {
  bool is_asynchronous = false;    ///< A launch may return before it has run.
  bool shares_host_memory = true;  ///< Arrays are never copied for it.
  int processors = 0;              ///< Threads, or a GPU's multiprocessors.
  std::size_t memory_bytes = 0;
  int compute_capability = 0;  ///< 90 for sm_90, and 0 for what is not a GPU.
};

/// Where kernels run. A cheap handle.
class KC_API Device {
 public:
  /// The device that KERNELC_DEVICE names, or else the first of cuda, cpu and interpreter that works.
  Device() = default;

  /// "cuda", "cuda:N", "cpu" or "interpreter". Throws DeviceError, with the reason, if it cannot be used.
  Device(std::string_view name);                                // NOLINT(*-explicit-*): `{.device = "cpu"}`.
  Device(const char* name) : Device(std::string_view(name)) {}  // NOLINT(*-explicit-*)

  explicit Device(runtime::Device& implementation) : device_(&implementation) {}

  std::string name() const;
  DeviceKind kind() const;

  /// The hardware, in words.
  std::string description() const;

  Capabilities capabilities() const;

  /// Waits for the device, and gives back the memory that it kept for new arrays, so that other libraries can have it.
  void release_memory() const;

  bool operator==(const Device& other) const { return &implementation() == &other.implementation(); }

  /// False for the default one.
  bool is_named() const { return device_; }

  runtime::Device& implementation() const;

 private:
  runtime::Device* device_ = nullptr;
};

/// The devices that work here, the best first.
KC_API std::vector<Device> devices();

struct UnusableDevice {
  std::string name, reason;
};

/// The devices that devices() leaves out.
KC_API std::vector<UnusableDevice> unusable_devices();

/// For one of several processes on a machine. "cuda" then means GPU `place` modulo their number, and unless
/// KERNELC_THREADS is set, the host's devices use `threads`. Throws DeviceError once a device has been opened.
KC_API void share_machine(int place, int threads);

}  // namespace kc
