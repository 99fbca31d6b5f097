// Where NVRTC may be installed.
#pragma once
#include <string>
#include <vector>

namespace kc::runtime::cuda {

/// In the order in which to try them. The first is empty, and stands for the loader's own search. The others end in
/// '/'.
std::vector<std::string> nvrtc_folders();

/// Completes "there is no NVRTC ...".
std::string describe_nvrtc_folders();

}  // namespace kc::runtime::cuda
