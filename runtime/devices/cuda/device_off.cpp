// Takes the place of the CUDA device and of <kernelc/cuda.hpp> in a build without them.
#include <dlfcn.h>
#include <kernelc/cuda.hpp>

#include "runtime/core/device.hpp"
#include "runtime/devices/cuda/nvrtc.hpp"

namespace kc {
namespace {

[[noreturn]] void refuse(const Device& device) {
  throw DeviceError("a Stream of " + device.name() + " is not a CUDA stream");
}

}  // namespace

int runtime::count_cuda_devices() { throw DeviceError(cuda::why_nvrtc_is_unavailable().value_or("")); }

std::unique_ptr<runtime::Device> runtime::open_cuda_device(int) {
  const std::string why = cuda::why_nvrtc_is_unavailable().value_or("");
  if (KERNELC_WANTS_CUDA && dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL)) throw MissingNvrtc(why);
  throw DeviceError(why);
}

Stream wrap_cuda_stream(CUstream_st*, const Device& device) { refuse(device); }
CUstream_st* cuda_stream(const Stream& stream) { refuse(stream.device()); }
void* detail::lend_to_gpu(const Handle&, Access, const Stream& stream) { refuse(stream.device()); }
detail::Handle detail::borrow_on_gpu(const Foreign&, const Stream& stream) { refuse(stream.device()); }

}  // namespace kc
