#include "tests/cuda/standin/host_kernel.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/cuda/standin/memory.hpp"

namespace kc::standin {
namespace {

// Generated code indexes backwards with wrapped unsigned offsets, and may copy a bool that was never set.
constexpr const char* flags =
    "-std=c++17 -O0 -w -shared -fPIC -fno-exceptions -ffp-contract=off -fsanitize=undefined,float-cast-overflow "
    "-fno-sanitize=pointer-overflow,bool,vptr -fsanitize-undefined-trap-on-error";

std::string built_ins() {
  std::ostringstream text;
  text << std::ifstream(STANDIN_SOURCE_ROOT "/tests/cuda/standin/cuda_on_host.inc").rdbuf();
  return text.str();
}

}  // namespace

HostKernel compile_for_host(const std::string& source, const std::string& entry) {
  const std::string text = fmt::format("{}\n{}\nSTANDIN_EXPORT({})\n", built_ins(), source, entry);
  const std::string stem =
      fmt::format(STANDIN_KERNEL_FOLDER "/{:016x}-{}", std::hash<std::string>()(text + flags), text.size());
  const std::string library = stem + ".so";
  if (!std::filesystem::exists(library)) {
    std::filesystem::create_directories(STANDIN_KERNEL_FOLDER);
    const std::string own = fmt::format("{}-{}", stem, gettid());
    std::ofstream(own + ".cpp") << text;
    const std::string command =
        fmt::format("'{0}' {1} -I'{2}' '{3}.cpp' -o '{3}.so'", STANDIN_COMPILER, flags, STANDIN_SOURCE_ROOT, own);
    require(std::system(command.c_str()) == 0, "the host compiler refused a kernel that NVRTC took");
    std::filesystem::rename(own + ".cpp", stem + ".cpp");
    std::filesystem::rename(own + ".so", library);
  }
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) require(false, dlerror());
  return {reinterpret_cast<decltype(HostKernel::parameter_sizes)>(dlsym(handle, "standin_parameter_sizes")),
          reinterpret_cast<decltype(HostKernel::run)>(dlsym(handle, "standin_run"))};
}

}  // namespace kc::standin
