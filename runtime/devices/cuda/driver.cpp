#include "runtime/devices/cuda/driver.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <kernelc/errors.hpp>

#include <atomic>
#include <climits>

#include "runtime/system/thread_state.hpp"

namespace kc::runtime::cuda {
namespace {

constexpr int oldest_major_version = 12;

/// The fork_generation() of the process that started the driver.
constinit std::atomic<int> starter{INT_MAX};

/// After one of these, every call in the process fails.
bool is_sticky(int code) {
  return code == 226 || code == 700 || code == 702 || code == 710 || (code >= 714 && code <= 719) || code == 721 ||
         code == 810 || code == 911;
}

std::string describe(const Driver& api, CUresult result) {
  const char* text = nullptr;  // The toolkit's stub library fails even here.
  if (api.cuGetErrorString(result, &text) != CUDA_SUCCESS || !text)
    text = result == CUDA_ERROR_STUB_LIBRARY ? "libcuda.so.1 is a stub, not a driver" : "unknown error";
  return fmt::format("{} (error {}){}", text, static_cast<int>(result),
                     is_sticky(result) ? "; this process cannot use CUDA again" : "");
}

struct Attempt {
  Driver api;
  std::string failure;
};

std::string start(Driver& api) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return fmt::format("there is no NVIDIA driver ({})", dlerror());
#define KC_LOAD(name)                                                     \
  api.name = reinterpret_cast<decltype(api.name)>(dlsym(library, #name)); \
  if (!api.name) return "the NVIDIA driver is too old: it lacks " #name;
  KC_DRIVER_FUNCTIONS(KC_LOAD)
#undef KC_LOAD
  int version = 0;
  CUresult result = api.cuInit(0);
  if (result == CUDA_SUCCESS) result = api.cuDriverGetVersion(&version);
  if (result != CUDA_SUCCESS) return "the NVIDIA driver did not start: " + describe(api, result);
  api.major_version = version / 1000;
  if (api.major_version < oldest_major_version)
    return fmt::format("the NVIDIA driver is for CUDA {}, and kernelc needs {} or later", api.major_version,
                       oldest_major_version);
  starter = fork_generation();
  return "";
}

}  // namespace

const Driver& driver() {
  static const Attempt* const attempt = [] {
    auto* made = new Attempt;
    made->failure = start(made->api);
    return made;
  }();
  if (!attempt->failure.empty()) throw DeviceError(attempt->failure);
  if (is_forked())
    throw DeviceError("a forked child cannot use CUDA, which its parent had started: exec, or use the cpu device");
  return attempt->api;
}

void check(CUresult result, std::string_view action) {
  if (result != CUDA_SUCCESS)
    throw DeviceError(fmt::format("CUDA could not {}: {}", action, describe(driver(), result)));
}

bool is_forked() { return fork_generation() > starter; }

}  // namespace kc::runtime::cuda
