// Memory on a GPU, allocated and freed in the order of a stream.
#pragma once
#include "runtime/devices/cuda/context.hpp"

namespace kc::runtime::cuda {

class DeviceMemory {
 public:
  static constexpr std::size_t alignment = 256;

  /// Good for what is queued on `stream` from now on. Throws a DeviceError, with the sizes, if there is no room.
  DeviceMemory(Stream& stream, std::size_t size);
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;

  /// Frees the memory after the work that is queued on its stream. No other stream may still be using it.
  ~DeviceMemory();

  CUdeviceptr address() const { return address_; }
  Stream& stream() const { return *stream_; }
  void move_to(Stream& stream) { stream_ = &stream; }

 private:
  CUresult allocate(std::size_t size);

  Stream* stream_;
  CUdeviceptr address_ = 0;
};

}  // namespace kc::runtime::cuda
