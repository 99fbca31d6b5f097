// Takes the place of the CUDA device in a build without it.
#include <kernelc/errors.hpp>

#include "runtime/cuda/nvrtc.hpp"
#include "runtime/device.hpp"

namespace kc::runtime {

int count_cuda_devices() { throw DeviceError(cuda::why_nvrtc_is_unavailable().value_or("")); }
std::unique_ptr<Device> open_cuda_device(int) { throw DeviceError(cuda::why_nvrtc_is_unavailable().value_or("")); }

}  // namespace kc::runtime
