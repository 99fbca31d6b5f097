// What a back end gives the runtime.
#pragma once
#include <kernelc/detail/assign.hpp>
#include <kernelc/detail/number_type.hpp>
#include <kernelc/device.hpp>
#include <kernelc/errors.hpp>

#include <chrono>
#include <memory>
#include <span>

#include "compiler/analysis/provenance.hpp"
#include "compiler/ir/fault_record.hpp"
#include "compiler/schedule/candidates.hpp"
#include "runtime/core/buffer.hpp"
#include "runtime/core/specialisation.hpp"

namespace kc::runtime {

class Device;
class Queue;
class RecordedLaunch;

using RecordedLaunches = std::vector<std::shared_ptr<const RecordedLaunch>>;

struct ArrayArgument : schedule::ArrayExtent {
  Buffer* buffer;  ///< Null for a default-constructed Array.
  bool is_detached;

  std::span<const std::byte> host_bytes() const {
    return begin == end ? std::span<const std::byte>() : std::span(buffer->host + begin, buffer->host + end);
  }
};

/// The bytes that a device may read of a table's copy.
inline std::size_t padded_table_size(const ir::Argument& table) {
  return detail::divide_up(table.size, ir::max_alignment) * ir::max_alignment;
}

/// One launch, with its arguments read. It lives until Executable::run returns, and so do the buffers. RecordedLaunch
/// copies all that it points to.
struct Launch {
  std::span<const Index> shape;  ///< Not empty, and within the limits.
  Index count;                   ///< The product of the shape.

  /// One for each of the module's arguments. A table's holds the host address of a 16-aligned copy of it. An array's
  /// is the device's to fill, with the address of the view's first element.
  std::span<ir::Bits> slots;
  std::span<const ArrayArgument> arrays;
  std::string_view name;
  ir::Coordinates origin{};  ///< Of a kc::range. The kernel adds it by itself, so only a fault's message needs it.
  Queue* queue = nullptr;    ///< One that the launch's device made, or null for the calling thread's own.

  /// Fills the arrays' slots for a device that works on host memory.
  void use_host_memory() const;

  schedule::LaunchFacts facts() const { return {shape, count, slots, arrays}; }
};

/// out = a b, for batches of matrices of floating-point numbers. The shapes fit, and `out` overlaps neither factor.
struct MatrixProduct {
  detail::NumberType type;
  const detail::Elements &out, &a, &b;
};

/// A kernel, compiled for one device and one Specialisation. Many threads may run it at once.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual void run(const Launch& launch) = 0;
};

/// What belongs to one device. A device that wraps another takes over what that one makes.
class DeviceOwned {
 public:
  explicit DeviceOwned(Device& device) : device_(&device) {}
  Device& device() const { return *device_; }
  void hand_to(Device& wrapper) { device_ = &wrapper; }

 private:
  Device* device_;
};

/// What stands behind Event. As it is, it serves a device whose launches have run when they return.
class DeviceEvent : public DeviceOwned {
 public:
  using DeviceOwned::DeviceOwned;
  virtual ~DeviceEvent() = default;

  virtual bool is_done() const { return true; }
  virtual void sync() const {}

  /// Both are done, and belong to one device.
  virtual double seconds_since(const DeviceEvent& earlier) const {
    return std::chrono::duration<double>(made_ - earlier.made_).count();
  }

 private:
  std::chrono::steady_clock::time_point made_ = std::chrono::steady_clock::now();
};

/// What stands behind Stream. A device that queues its launches derives from this and from DeviceEvent.
class Queue : public DeviceOwned {
 public:
  using DeviceOwned::DeviceOwned;
  virtual ~Queue() = default;

  virtual void sync() {}

  /// `event` may be of any device.
  virtual void wait(const DeviceEvent& event) { event.sync(); }
};

/// A device's way to make all of a recording's launches at once. Many threads may use it together.
class Replay {
 public:
  virtual ~Replay() = default;
  virtual void run(Queue* queue) = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  virtual std::string description() const = 0;
  virtual Capabilities capabilities() const;

  virtual DeviceKind kind() const = 0;
  bool shares_host_memory() const { return kind() != DeviceKind::Gpu; }

  /// Whether fill, assign and copy may run on it as kernels, which it must then compile.
  virtual bool runs_copies() const { return true; }

  /// Whether a launch from the program calls the lambda as Clang compiled it. See run_host_code.
  virtual bool runs_host_code() const { return false; }

  /// Takes hold of the hardware, or throws a DeviceError. A device that was only listed does so when it is first used.
  virtual void acquire() {}

  /// Shapes that differ in this get specialisations of their own. It has few values.
  virtual int shape_class(std::span<const Index> /*shape*/) const { return 0; }

  /// Adds what the device itself fixes about a specialisation.
  virtual void bind(transforms::Bindings& /*bindings*/) const {}

  /// Compiles or loads from the disk cache, and says which through Specialisation::log.
  virtual std::unique_ptr<Executable> compile(std::shared_ptr<const Specialisation> specialisation) = 0;

  /// Waits for the calling thread's launches, and throws what they met.
  virtual void sync() {}

  virtual std::unique_ptr<Queue> make_queue() { return std::make_unique<Queue>(*this); }

  /// The moment when what `queue` now holds will have run. Null is the calling thread's own.
  virtual std::unique_ptr<DeviceEvent> record_event(Queue* /*queue*/) { return std::make_unique<DeviceEvent>(*this); }

  /// Null if the launches are best made one by one. They outlive the result.
  virtual std::unique_ptr<Replay> make_replay(const RecordedLaunches& /*launches*/) { return nullptr; }

  /// Queues the product on the device's own library. False if it has none that takes these operands.
  virtual bool multiply(const MatrixProduct& /*product*/, Queue* /*queue*/) { return false; }

  virtual void release_memory() {}
};

/// There is a driver, but nothing to compile for its GPU with.
struct MissingNvrtc : DeviceError {
  using DeviceError::DeviceError;
};

// Each throws a DeviceError that says why the device cannot be used.
int count_cuda_devices();
std::unique_ptr<Device> open_cuda_device(int ordinal);
std::unique_ptr<Device> open_cpu_device();
std::unique_ptr<Device> open_interpreter();
std::unique_ptr<Device> open_host_device();

/// Opens a device once for the process, and never closes it: launches may come from static destructors.
Device& find_device(std::string_view name);
Device& default_device();

}  // namespace kc::runtime
