// The front end, as its callers see it.
#pragma once
#include <span>

#include "compiler/ir/module.hpp"

namespace kc::frontend {

struct Outcome {
  bool succeeded = false;
  std::vector<ir::Module> kernels;  ///< In the order of the source.
};

/// Does what `clang -cc1` does with these arguments, and on the way checks, lowers and embeds the kernels. Prints
/// diagnostics to stderr.
Outcome run(std::span<const char* const> arguments);

}  // namespace kc::frontend
