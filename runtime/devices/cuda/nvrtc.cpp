#include <dlfcn.h>
#include <fmt/format.h>
#include <kernelc/errors.hpp>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "compiler/codegen/cuda/float_options.hpp"
#include "runtime/devices/cuda/nvrtc_library.hpp"

namespace kc::runtime::cuda {
namespace {

namespace fs = std::filesystem;

/// `below` in the folder that an environment variable names. Empty if that is not set.
fs::path under(const char* variable, const char* below) {
  const char* root = std::getenv(variable);
  return root && *root ? fs::path(root) / below : fs::path();
}

/// Those of each Python 3 in a `lib` folder.
std::set<fs::path> package_folders(const fs::path& lib) {
  std::set<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(lib, error), end; entry != end; entry.increment(error))
    if (entry->path().filename().string().starts_with("python3"))
      found.insert({entry->path() / "site-packages", entry->path() / "dist-packages"});
  return found;
}

const NvrtcLibrary* newest_library() {
  for (const int major : NvrtcLibrary::majors)
    if (const NvrtcLibrary* library = NvrtcLibrary::find(major)) return library;
  return nullptr;
}

}  // namespace

std::vector<std::string> nvrtc_folders() {
  std::vector<std::string> folders{""};
  const auto add = [&](const fs::path& folder) {
    if (std::error_code error; fs::is_directory(folder, error)) folders.push_back(folder / "");
  };
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"})
    for (const char* below : {"lib64", "lib"}) add(under(variable, below));
  add(KERNELC_NVRTC_FOLDER);
  add("/usr/local/cuda/lib64");
  add(under("CONDA_PREFIX", "lib"));
  for (const fs::path& lib : {under("VIRTUAL_ENV", "lib"), under("CONDA_PREFIX", "lib"), under("HOME", ".local/lib"),
                              fs::path("/usr/local/lib")})
    for (const fs::path& packages : package_folders(lib))
      for (const char* wheel : {"nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"}) add(packages / wheel);
  return folders;
}

std::string describe_nvrtc_folders() {
  return "on the loader's path, under CUDA_HOME or CUDA_PATH, in " KERNELC_NVRTC_FOLDER
         ", in the active conda environment, or among pip's packages";
}

const NvrtcLibrary* NvrtcLibrary::find(int major) {
  static std::mutex mutex;
  static auto& known = *new std::map<int, std::optional<NvrtcLibrary>>;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = known.try_emplace(major);
  if (!is_new) return entry->second ? &*entry->second : nullptr;
  for (const std::string& folder : nvrtc_folders()) {
    void* handle = dlopen(fmt::format("{}libnvrtc.so.{}", folder, major).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (NvrtcLibrary library; handle && library.load(handle)) return &entry->second.emplace(std::move(library));
  }
  return nullptr;
}

bool NvrtcLibrary::load(void* library) {
#define KC_LOAD(name)                                             \
  name = reinterpret_cast<decltype(name)>(dlsym(library, #name)); \
  if (!(name)) return false;
  KC_NVRTC_FUNCTIONS(KC_LOAD)
#undef KC_LOAD
  int count = 0;
  if (nvrtcVersion(&major_, &minor_) != NVRTC_SUCCESS || nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS)
    return false;
  architectures_.resize(count);
  if (count == 0 || nvrtcGetSupportedArchs(architectures_.data()) != NVRTC_SUCCESS) return false;

  // NVRTC opens its builtins by name, and does not look beside itself.
  if (Dl_info info; dladdr(reinterpret_cast<void*>(nvrtcVersion), &info)) {
    const auto folder = fs::path(info.dli_fname).parent_path();
    dlopen((folder / ("libnvrtc-builtins.so." + version())).c_str(), RTLD_NOW | RTLD_LOCAL);
  }
  return true;
}

std::string NvrtcLibrary::version() const { return fmt::format("{}.{}", major_, minor_); }

void NvrtcLibrary::check(nvrtcResult result) const {
  if (result != NVRTC_SUCCESS) throw DeviceError(fmt::format("NVRTC failed: {}", nvrtcGetErrorString(result)));
}

std::string NvrtcLibrary::compile(std::string_view source, std::string_view arch, Output output, bool fast_math) const {
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, std::string(source).c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);
  const auto fetch = [&](auto get_size, auto get_bytes, bool is_text) {
    std::size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    if (size > 0) check(get_bytes(program, bytes.data()));
    if (size > 0 && is_text) bytes.pop_back();
    return bytes;
  };

  std::vector<std::string> words{fmt::format("--gpu-architecture={}", arch), "--std=c++17",
                                 "--modify-stack-limit=false"};  // The limit belongs to the whole process.
  for (const std::string_view option : kc::cuda::float_options(fast_math)) words.emplace_back(option);
  // We have a cache, and NVRTC's own would start the driver.
  if (nvrtc_has_cache(major_, minor_)) words.emplace_back("--no-cache");
  if (nvrtc_has_fast_compile(major_, minor_) && source.find(kc::cuda::pieces_line) != std::string_view::npos)
    words.emplace_back("-Xptxas=--Ofast-compile=min");
  if (source.find("\n#line ") != std::string_view::npos) words.emplace_back("--generate-line-info");
  std::vector<const char*> pointers(words.size());
  std::ranges::transform(words, pointers.begin(), &std::string::c_str);
  const nvrtcResult result = nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data());
  if (result == NVRTC_ERROR_INVALID_OPTION)
    throw CompileError(fmt::format("NVRTC {} cannot compile for '{}'; it knows sm_{}\n{}", version(), arch,
                                   fmt::join(architectures_, ", sm_"),
                                   fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog, true)));
  if (result == NVRTC_ERROR_COMPILATION)
    throw CompileError("NVRTC refused the kernel:\n" + fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog, true));
  check(result);

  if (output == Output::Ptx) return fetch(nvrtcGetPTXSize, nvrtcGetPTX, true);
  std::string cubin = fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN, false);
  if (cubin.empty()) throw CompileError(fmt::format("a cubin needs an architecture such as sm_90, not '{}'", arch));
  return cubin;
}

std::optional<std::string> why_nvrtc_is_unavailable() {
  if (newest_library()) return std::nullopt;
  return "there is no libnvrtc.so.13 or libnvrtc.so.12 " + describe_nvrtc_folders();
}

std::string compile(std::string_view source, std::string_view arch, Output output, bool fast_math) {
  if (const auto why = why_nvrtc_is_unavailable()) throw DeviceError(*why);
  return newest_library()->compile(source, arch, output, fast_math);
}

}  // namespace kc::runtime::cuda
