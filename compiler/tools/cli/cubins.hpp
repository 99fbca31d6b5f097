// The cubins of a module.
#pragma once
#include "compiler/frontend/module/packing.hpp"
#include "compiler/tools/cli/bindings.hpp"
#include "runtime/module/file.hpp"

namespace kc::cli {

struct CubinRequest {
  std::vector<std::string> architectures;
  Constants constants;
  bool fast_math = false;  ///< Also for calls that ask for it.
};

/// Compiles, for each launch in the file's functions, a version that serves any arrays, and tuned ones for arrays
/// that are contiguous on their last axis and do not overlap.
void add_cubins(runtime::ModuleFile& file, const CubinRequest& request);

}  // namespace kc::cli
