// What stands behind Stream and Event. These classes serve a device whose launches have run when they return; one that
// queues them derives its own.
#pragma once
#include <chrono>

namespace kc::runtime {

class Device;

class DeviceEvent {
 public:
  explicit DeviceEvent(Device& device) : device_(device) {}
  virtual ~DeviceEvent() = default;

  Device& device() const { return device_; }

  virtual bool is_done() const { return true; }
  virtual void sync() const {}

  /// Both have come, and are of one device.
  virtual double seconds_since(const DeviceEvent& earlier) const {
    return std::chrono::duration<double>(made_ - earlier.made_).count();
  }

 private:
  Device& device_;
  std::chrono::steady_clock::time_point made_ = std::chrono::steady_clock::now();
};

class Queue {
 public:
  explicit Queue(Device& device) : device_(device) {}
  virtual ~Queue() = default;

  Device& device() const { return device_; }

  virtual void sync() {}

  /// `event` may be of any device.
  virtual void wait(const DeviceEvent& event) { event.sync(); }

 private:
  Device& device_;
};

}  // namespace kc::runtime
