#include "runtime/devices/cuda/nvrtc_search.hpp"

#include <cstdlib>
#include <filesystem>
#include <set>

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

}  // namespace kc::runtime::cuda
