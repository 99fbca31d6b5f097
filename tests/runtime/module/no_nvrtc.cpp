// Preloaded, it makes a machine look as if NVRTC were not installed. The stand-in driver, which needs NVRTC to run
// the cubins of a release, passes RTLD_NODELETE and still gets it.
#include <dlfcn.h>

#include <cstring>

extern "C" __attribute__((visibility("default"))) void* dlopen(const char* file, int mode) noexcept {
  const auto real = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"));
  const bool is_hidden = file && std::strstr(file, "libnvrtc.so") && !(mode & RTLD_NODELETE);
  return real(is_hidden ? "/nonexistent/libnvrtc.so" : file, mode);
}
