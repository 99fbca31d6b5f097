// A libnvrtc that passes every call to the real one, and appends the source and the PTX to each cubin for the stand-in
// driver.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "tests/runtime/devices/cuda/standin/control.hpp"

#pragma GCC visibility push(default)
#include <nvrtc.h>
#pragma GCC visibility pop

namespace {

struct Program {
  nvrtcProgram real = nullptr;
  std::string source, trailer = {};

  /// Tests read most PTX as text, so only PTX that is to run gets the trailer, after its own final 0.
  std::string ptx_trailer() const { return std::getenv("KERNELC_PTX") ? trailer : ""; }
};

Program& unwrap(nvrtcProgram program) { return *reinterpret_cast<Program*>(program); }

void* open_real_library() {
  void* library = dlopen(REAL_NVRTC_FOLDER "/" REAL_NVRTC_NAME, RTLD_NOW | RTLD_NODELETE);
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

std::string fetch(nvrtcProgram program, auto get_size, auto get_text) {
  std::size_t size = 0;
  get_size(program, &size);
  std::string text(size, '\0');
  get_text(program, text.data());
  return text;
}

/// The greatest of the numbers that stand before `unit` in what ptxas has reported.
std::string greatest_before(const std::string& log, const std::string& unit) {
  long greatest = 0;
  for (std::size_t at = log.find(unit); at != std::string::npos; at = log.find(unit, at + 1))
    greatest = std::max(greatest, std::strtol(&log[log.rfind(' ', at - 1)], nullptr, 10));
  return std::to_string(greatest);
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
  std::vector<const char*> all(options, options + count);
  std::string arch;
  for (const std::string_view option : all)
    if (option.starts_with(flag)) arch = option.substr(flag.size());
  if (arch.starts_with("sm_")) all.push_back("--ptxas-options=--verbose");
  Program& program = unwrap(p);
  const nvrtcResult result = REAL(nvrtcCompileProgram)(program.real, static_cast<int>(all.size()), all.data());
  if (result != NVRTC_SUCCESS) return result;
  const std::string log = fetch(program.real, REAL(nvrtcGetProgramLogSize), REAL(nvrtcGetProgramLog));
  program.trailer = std::string(kc::standin::source_marker) + arch + ' ' + greatest_before(log, " bytes spill stores") +
                    '\n' + program.source + '\0' + fetch(program.real, REAL(nvrtcGetPTXSize), REAL(nvrtcGetPTX));
  return result;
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
  if (result == NVRTC_SUCCESS && *size > 0) *size += unwrap(p).trailer.size();
  return result;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram p, char* cubin) {
  size_t size = 0;
  REAL(nvrtcGetCUBINSize)(unwrap(p).real, &size);
  const std::string& trailer = unwrap(p).trailer;
  trailer.copy(cubin + size, trailer.size());
  return REAL(nvrtcGetCUBIN)(unwrap(p).real, cubin);
}
