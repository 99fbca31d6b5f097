// Takes the place of the CUDA device in a build without it.
#include <dlfcn.h>
#include <kernelc/errors.hpp>

#include "runtime/core/device.hpp"
#include "runtime/devices/cuda/nvrtc.hpp"

namespace kc::runtime {

int count_cuda_devices() { throw DeviceError(cuda::why_nvrtc_is_unavailable().value_or("")); }

std::unique_ptr<Device> open_cuda_device(int) {
  const std::string why = cuda::why_nvrtc_is_unavailable().value_or("");
  if (KERNELC_WANTS_CUDA && dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL)) throw MissingNvrtc(why);
  throw DeviceError(why);
}

}  // namespace kc::runtime
