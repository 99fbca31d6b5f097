// Puts the arrays and tables of one launch on the GPU.
#pragma once
#include <list>

#include "runtime/devices/cuda/residents.hpp"

namespace kc::runtime::cuda {

/// Fills the slots of the launch's tables with the addresses of copies, which it adds to `memory`.
void place_tables(const Launch& launch, const ir::Module& module, Stream& stream, std::list<DeviceMemory>& memory);

/// Arrays that own their memory stay on the GPU between launches. Borrowed memory, which the host may touch at any
/// time, goes there and back within the launch, together with any array that shares it.
class LaunchMemory {
 public:
  /// Fills the slots of the launch's arrays and tables with device addresses.
  LaunchMemory(const Launch& launch, const ir::Module& module, Stream& stream);
  LaunchMemory(const LaunchMemory&) = delete;
  LaunchMemory& operator=(const LaunchMemory&) = delete;
  ~LaunchMemory();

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
