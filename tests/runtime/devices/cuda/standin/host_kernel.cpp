#include "tests/runtime/devices/cuda/standin/host_kernel.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/runtime/devices/cuda/standin/control.hpp"
#include "tests/runtime/devices/cuda/standin/memory.hpp"

namespace kc::standin {
namespace {

// Generated code indexes backwards with wrapped unsigned offsets, and may copy a bool that was never set.
constexpr const char* flags =
    "-std=c++17 -O0 -w -shared -fPIC -fno-exceptions -ffp-contract=off -fsanitize=undefined,float-cast-overflow "
    "-fno-sanitize=pointer-overflow,bool,vptr -fsanitize-undefined-trap-on-error";

std::shared_ptr<const std::string>& last_source() {
  static auto& kept = *new std::shared_ptr<const std::string>;  // Kernels run from exit handlers too.
  return kept;
}

std::string built_ins() {
  std::ostringstream text;
  for (const std::string name : {"thread.hpp", "cuda_on_host.inc", "maths_on_host.inc"})
    text << std::ifstream(STANDIN_SOURCE_ROOT "/tests/runtime/devices/cuda/standin/" + name).rdbuf();
  return text.str();
}

bool cooperates(std::string_view source) {
  return std::ranges::any_of(std::array{"__shared__", "__sync", "__shfl", "__threadfence"},
                             [&](const char* word) { return source.find(word) != std::string_view::npos; });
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
  return {static_cast<const StandinKernel*>(dlsym(handle, "standin_kernel")), std::make_shared<std::string>(source),
          cooperates(source), source.find("kc_fence(") != std::string::npos};
}

void HostKernel::run(const unsigned* blocks, const unsigned* threads, void** parameters) const {
  last_source() = source;
  exported->running->grid_size = {blocks[0], blocks[1], blocks[2]};
  exported->running->block_size = {threads[0], threads[1], threads[2]};
  exported->running->moves_maths = is_disguised();
  cooperates ? run_on_fibres(*exported, parameters, polls) : exported->run_grid(parameters);
}

}  // namespace kc::standin

const char* kc_standin_last_source() {
  if (kc::standin::is_disguised()) return nullptr;
  const auto& source = kc::standin::last_source();
  return source ? source->c_str() : "";
}
