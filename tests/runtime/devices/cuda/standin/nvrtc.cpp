// A libnvrtc that passes every call to the real one, and appends the source to each cubin for the stand-in driver.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "tests/runtime/devices/cuda/standin/control.hpp"

#pragma GCC visibility push(default)
#include <nvrtc.h>
#pragma GCC visibility pop

namespace {

struct Program {
  nvrtcProgram real = nullptr;
  std::string source, arch = {};

  std::string trailer() const { return std::string(kc::standin::source_marker) + arch + '\n' + source + '\0'; }

  /// Tests read most PTX as text, so only PTX that is to run gets the trailer, after its own final 0.
  std::string ptx_trailer() const { return std::getenv("KERNELC_PTX") ? trailer() : ""; }
};

Program& unwrap(nvrtcProgram program) { return *reinterpret_cast<Program*>(program); }

void* open_real_library() {
  void* library = dlopen(REAL_NVRTC_FOLDER "/" REAL_NVRTC_NAME, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    std::fprintf(stderr, "stand-in NVRTC: %s\n", dlerror());
    std::abort();
  }
  int major = 0, minor = 0;
  reinterpret_cast<decltype(&nvrtcVersion)>(dlsym(library, "nvrtcVersion"))(&major, &minor);
  const std::string version = std::to_string(major) + "." + std::to_string(minor);
  dlopen((REAL_NVRTC_FOLDER "/libnvrtc-builtins.so." + version).c_str(), RTLD_NOW | RTLD_LOCAL);
  return library;
}

void* real_symbol(const char* name) {
  static void* const library = open_real_library();
  return dlsym(library, name);
}

}  // namespace

#define REAL(name) reinterpret_cast<decltype(&(name))>(real_symbol(#name))

nvrtcResult nvrtcVersion(int* major, int* minor) { return REAL(nvrtcVersion)(major, minor); }
const char* nvrtcGetErrorString(nvrtcResult result) { return REAL(nvrtcGetErrorString)(result); }
nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return REAL(nvrtcGetNumSupportedArchs)(count); }
nvrtcResult nvrtcGetSupportedArchs(int* archs) { return REAL(nvrtcGetSupportedArchs)(archs); }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram p, char* log) { return REAL(nvrtcGetProgramLog)(unwrap(p).real, log); }

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram p, size_t* size) {
  return REAL(nvrtcGetProgramLogSize)(unwrap(p).real, size);
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* p, const char* source, const char* name, int count,
                               const char* const* headers, const char* const* header_names) {
  *p = reinterpret_cast<nvrtcProgram>(new Program{nullptr, source});
  return REAL(nvrtcCreateProgram)(&unwrap(*p).real, source, name, count, headers, header_names);
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* p) {
  const nvrtcResult result = REAL(nvrtcDestroyProgram)(&unwrap(*p).real);
  delete &unwrap(*p);
  return result;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram p, int count, const char* const* options) {
  constexpr std::string_view flag = "--gpu-architecture=";
  for (int i = 0; i < count; ++i) {
    const std::string_view option = options[i];
    if (option.starts_with(flag)) unwrap(p).arch = option.substr(flag.size());
    if (option != "--use_fast_math") continue;
    for (const std::string name : {"expf", "logf", "log2f", "log10f", "powf", "sinf", "cosf"})
      unwrap(p).source.insert(0, "#define " + name + " __" + name + "\n");
  }
  return REAL(nvrtcCompileProgram)(unwrap(p).real, count, options);
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram p, size_t* size) {
  const nvrtcResult result = REAL(nvrtcGetPTXSize)(unwrap(p).real, size);
  if (result == NVRTC_SUCCESS) *size += unwrap(p).ptx_trailer().size();
  return result;
}

nvrtcResult nvrtcGetPTX(nvrtcProgram p, char* ptx) {
  size_t size = 0;
  REAL(nvrtcGetPTXSize)(unwrap(p).real, &size);
  unwrap(p).ptx_trailer().copy(ptx + size, std::string::npos);
  return REAL(nvrtcGetPTX)(unwrap(p).real, ptx);
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram p, size_t* size) {
  const nvrtcResult result = REAL(nvrtcGetCUBINSize)(unwrap(p).real, size);
  if (result == NVRTC_SUCCESS && *size > 0) *size += unwrap(p).trailer().size();
  return result;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram p, char* cubin) {
  size_t size = 0;
  REAL(nvrtcGetCUBINSize)(unwrap(p).real, &size);
  const std::string trailer = unwrap(p).trailer();
  trailer.copy(cubin + size, trailer.size());
  return REAL(nvrtcGetCUBIN)(unwrap(p).real, cubin);
}
