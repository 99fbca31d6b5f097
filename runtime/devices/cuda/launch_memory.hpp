// Puts the arrays and tables of one launch on the GPU.
#pragma once
#include <list>

#include "runtime/core/device.hpp"
#include "runtime/devices/cuda/device_copy.hpp"

namespace kc::runtime::cuda {

inline bool is_empty(const ArrayArgument& array) { return !array.buffer || array.begin == array.end; }

/// An argument of a launch, for the log. The words are empty unless copies are observed.
struct Operand {
  const Launch* launch = nullptr;
  const ir::Module* module = nullptr;
  std::size_t slot = 0;

  std::string as_input() const;
  std::string as_output() const;
};

/// The arrays of a launch, or of a run of launches, that stay on the GPU.
class Residents : detail::NonCopyable {
 public:
  explicit Residents(Stream& stream) : stream_(stream) {}
  ~Residents() { release(); }

  /// `array` is not empty. Launches are added in the order in which they run.
  void add(const Operand& operand, const ArrayArgument& array);

  /// Locks the buffers, and makes their copies current for what the stream runs next.
  void place();

  /// Gives each of a launch's arrays that is among these its device address, and each empty one 0.
  void fill_slots(std::span<const ArrayArgument> arrays, std::span<ir::Bits> slots) const;

  /// Of the buffers, in an order that depends only on which they are.
  std::vector<CUdeviceptr> addresses() const;

  /// Notes that what has been queued since place() uses the buffers, and unlocks them.
  void release() noexcept;

 private:
  struct Resident {
    Buffer* buffer;
    Operand first_user, last_writer = {};
    std::unique_lock<std::mutex> lock = {};
    DeviceCopy* copy = nullptr;
    CUdeviceptr address = 0;
    ByteSet used = {}, written = {};
  };

  Stream& stream_;
  std::vector<Resident> residents_;  ///< By the buffer's address, which is the order of locking.
};

/// Fills the slots of the tables that `kernel` takes by address with the addresses of copies, which it adds to
/// `memory`.
void place_tables(const Launch& launch, const ir::Module& module, const LoadedKernel& kernel, Stream& stream,
                  std::list<DeviceMemory>& memory);

/// Arrays that own their memory stay on the GPU between launches. Borrowed memory, which the host may touch at any
/// time, goes there and back within the launch, together with any array that shares it.
class LaunchMemory {
 public:
  /// Fills the slots of the launch's arrays with device addresses.
  LaunchMemory(const Launch& launch, const ir::Module& module, Stream& stream);
  ~LaunchMemory();

  void add_tables(const LoadedKernel& kernel) { place_tables(launch_, module_, kernel, stream_, temporaries_); }

  /// Call it when the kernel is queued. If memory was borrowed, waits, brings it up to date and throws any fault.
  void finish();

 private:
  void place_visiting();
  void place_together(std::span<const ArrayArgument* const> arrays, const std::byte* end);
  void abandon() noexcept;

  const Launch& launch_;
  const ir::Module& module_;
  Stream& stream_;
  std::unique_lock<std::mutex> borrowing_;
  Residents residents_;
  std::vector<const ArrayArgument*> visiting_;
  std::list<DeviceMemory> temporaries_;
};

}  // namespace kc::runtime::cuda
