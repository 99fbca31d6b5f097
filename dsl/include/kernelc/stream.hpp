// Queues of launches, moments in them, and runs of launches that are recorded once and replayed. docs/runtime.md.
#pragma once
#include <kernelc/device.hpp>

#include <memory>

namespace kc {

namespace runtime {
class DeviceEvent;
class Queue;
class Recording;
}  // namespace runtime

class Event;

/// Launches that name a stream run in order, and may overlap those on other streams. Launches that name none go to a
/// stream that belongs to their thread. Work that shares an array is ordered whatever its streams. A shared handle.
class KC_API Stream {
 public:
  /// A new stream on the default device.
  Stream() : Stream(Device()) {}
  explicit Stream(const Device& device);

  // There are no moves, which would leave a handle on nothing.
  Stream(const Stream&) = default;
  Stream& operator=(const Stream&) = default;

  Device device() const;

  /// Waits for the stream's launches, and throws any fault that they raised.
  void sync() const;

  /// Holds the stream's later launches back until the event. On the event's own device, the host does not wait.
  void wait(const Event& event) const;

  runtime::Queue& implementation() const { return *queue_; }

 private:
  std::shared_ptr<runtime::Queue> queue_;
};

/// The moment when all that a stream holds, as the event is made, will have run. A shared handle.
class KC_API Event {
 public:
  /// On this thread's own stream.
  Event() : Event(Device()) {}
  explicit Event(const Device& device);
  explicit Event(const Stream& stream);

  Event(const Event&) = default;
  Event& operator=(const Event&) = default;

  /// Whether the moment has come. Never waits.
  bool is_done() const;

  /// Waits for the launches before the event, and throws any fault that they raised.
  void sync() const;

  /// Waits for both events, which must be of one device, and gives the time between them by that device's clock.
  double seconds_since(const Event& earlier) const;

  runtime::DeviceEvent& implementation() const { return *event_; }

 private:
  std::shared_ptr<runtime::DeviceEvent> event_;
};

/// A run of launches on one device, with all that they captured. On CUDA it is replayed as one CUDA graph. A shared
/// handle, which keeps the launches' arrays alive.
class KC_API Graph {
 public:
  /// No launches.
  Graph() = default;

  /// Calls `launches()` once. What this thread launches meanwhile is recorded, and does not run. Throws Error if the
  /// host meanwhile touches an array in a way that depends on a recorded launch, as kc::sum does.
  template <class F>
    requires requires(F& launches) { launches(); }
  explicit Graph(F launches) : Graph([](void* f) { static_cast<void>((*static_cast<F*>(f))()); }, &launches) {}

  /// The number of launches that a replay makes, fills and copies among them.
  std::size_t size() const;

  /// Makes the launches, on what their arrays now hold. An array that `launches()` made starts as it was made.
  void replay() const;
  void replay(const Stream& stream) const;

 private:
  Graph(void (*call)(void*), void* launches);

  std::shared_ptr<const runtime::Recording> recording_;
};

}  // namespace kc
