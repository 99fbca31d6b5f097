// Preloaded, it makes a machine look as if NVRTC were not installed.
#include <dlfcn.h>

#include <cstring>

extern "C" __attribute__((visibility("default"))) void* dlopen(const char* file, int mode) noexcept {
  const auto real = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"));
  return real(file && std::strstr(file, "libnvrtc") ? "/nonexistent/libnvrtc.so" : file, mode);
}
