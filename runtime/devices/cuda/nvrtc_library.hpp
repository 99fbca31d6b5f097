// One installed NVRTC. CUDA 12 and 13 may stand side by side, and a driver or a GPU may need the older.
#pragma once
#include <nvrtc.h>

#include <array>
#include <string>
#include <vector>

#include "runtime/devices/cuda/nvrtc.hpp"

// clang-format off
#define KC_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) \
  X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) \
  X(nvrtcGetProgramLog) X(nvrtcGetPTXSize) X(nvrtcGetPTX) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)
// clang-format on

namespace kc::runtime::cuda {

/// Where NVRTC may be installed, in order. The first is empty, for the loader's own search. The others end in '/'.
std::vector<std::string> nvrtc_folders();

/// Completes "there is no NVRTC ...".
std::string describe_nvrtc_folders();

class NvrtcLibrary {
 public:
  static constexpr std::array majors{13, 12};

  /// Null if that major version is not installed. A library is opened once and never closed.
  static const NvrtcLibrary* find(int major);

  std::string version() const;

  /// In ascending order; 90 is sm_90.
  const std::vector<int>& architectures() const { return architectures_; }

  std::string compile(std::string_view source, std::string_view arch, Output output, bool fast_math) const;

 private:
  bool load(void* library);
  void check(nvrtcResult result) const;

#define KC_DECLARE(name) decltype(&::name) name = nullptr;
  KC_NVRTC_FUNCTIONS(KC_DECLARE)
#undef KC_DECLARE

  int major_ = 0, minor_ = 0;
  std::vector<int> architectures_;
};

}  // namespace kc::runtime::cuda
