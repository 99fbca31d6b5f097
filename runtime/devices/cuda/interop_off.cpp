// <kernelc/cuda.hpp> in a build without the CUDA device, where no Stream is a GPU's.
#include <kernelc/cuda.hpp>

namespace kc {
namespace {

[[noreturn]] void refuse(const Device& device) {
  throw DeviceError("a Stream of " + device.name() + " is not a CUDA stream");
}

}  // namespace

Stream wrap_cuda_stream(CUstream_st*, const Device& device) { refuse(device); }
CUstream_st* cuda_stream(const Stream& stream) { refuse(stream.device()); }
void* detail::lend_to_gpu(const Handle&, Access, const Stream& stream) { refuse(stream.device()); }
detail::Handle detail::borrow_on_gpu(const Foreign&, const Stream& stream) { refuse(stream.device()); }

}  // namespace kc
