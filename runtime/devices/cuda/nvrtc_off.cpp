// Takes the place of nvrtc.cpp in a build without the CUDA back end.
#include <kernelc/errors.hpp>

#include "runtime/devices/cuda/nvrtc.hpp"

namespace kc::runtime::cuda {

std::optional<std::string> why_nvrtc_is_unavailable() {
  return "the CUDA back end is off: kernelc was built without a CUDA toolkit, or with KERNELC_CUDA=OFF";
}

std::string compile(std::string_view, std::string_view, Output, bool) {
  throw DeviceError(*why_nvrtc_is_unavailable());
}

}  // namespace kc::runtime::cuda
