// What stands behind Stream and Event. These classes serve a device whose launches have run when they return; one that
// queues them derives its own.
#pragma once
#include <chrono>

namespace kc::runtime {

class Device;

/// What belongs to one device. A device that wraps another takes over what that one makes.
class DeviceOwned {
 public:
  explicit DeviceOwned(Device& device) : device_(&device) {}
  Device& device() const { return *device_; }
  void hand_to(Device& wrapper) { device_ = &wrapper; }

 private:
  Device* device_;
};

class DeviceEvent : public DeviceOwned {
 public:
  using DeviceOwned::DeviceOwned;
  virtual ~DeviceEvent() = default;

  virtual bool is_done() const { return true; }
  virtual void sync() const {}

  /// Both have come, and are of one device.
  virtual double seconds_since(const DeviceEvent& earlier) const {
    return std::chrono::duration<double>(made_ - earlier.made_).count();
  }

 private:
  std::chrono::steady_clock::time_point made_ = std::chrono::steady_clock::now();
};

class Queue : public DeviceOwned {
 public:
  using DeviceOwned::DeviceOwned;
  virtual ~Queue() = default;

  virtual void sync() {}

  /// `event` may be of any device.
  virtual void wait(const DeviceEvent& event) { event.sync(); }
};

}  // namespace kc::runtime
