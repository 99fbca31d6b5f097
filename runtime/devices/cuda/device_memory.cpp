#include "runtime/devices/cuda/device_memory.hpp"

#include <fmt/core.h>
#include <kernelc/errors.hpp>

namespace kc::runtime::cuda {

DeviceMemory::DeviceMemory(Stream& stream, std::size_t size) : stream_(&stream) {
  Context& context = stream.context();
  CUresult result = allocate(size);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    context.release_memory();
    result = allocate(size);
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    std::size_t free = 0, total = 0;
    check(driver().cuMemGetInfo_v2(&free, &total), "measure its memory");
    throw DeviceError(fmt::format("out of memory on {}: an array needs {} bytes, and {} of {} are free", context.name(),
                                  size, free, total));
  }
  check(result, "allocate memory");
}

CUresult DeviceMemory::allocate(std::size_t size) {
  // CUDA refuses 0 bytes, and an atomic on a last byte touches the whole word.
  const std::size_t padded = (std::max<std::size_t>(size, 1) + 3) / 4 * 4;
  CUmemoryPool pool = stream_->context().pool();
  return pool ? driver().cuMemAllocFromPoolAsync(&address_, padded, pool, stream_->handle())
              : driver().cuMemAlloc_v2(&address_, padded);
}

DeviceMemory::~DeviceMemory() {
  const Context& context = stream_->context();
  context.clean_up([&] {
    if (context.pool()) {
      driver().cuMemFreeAsync(address_, stream_->handle());
    } else {
      stream_->finish();
      driver().cuMemFree_v2(address_);
    }
  });
}

}  // namespace kc::runtime::cuda
