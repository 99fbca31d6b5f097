// What the cpu device would run, as x86-64 assembly.
#pragma once
#include "compiler/tools/cli/commands.hpp"

namespace kc::cli {

struct AssemblyBody {
  std::string symbol;
  const ir::Module* body;
  const ir::Module* guard;  ///< Null for the body with every check.
};

/// One file with a function for each body. `level` is as KERNELC_CPU takes it, or empty to leave that alone.
std::string assembly_of(std::span<const AssemblyBody> bodies, const std::string& level, bool fast_math);

}  // namespace kc::cli
