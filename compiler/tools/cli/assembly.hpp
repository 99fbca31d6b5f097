// What the cpu device would run, as x86-64 assembly.
#pragma once
#include "compiler/schedule/lower.hpp"
#include "compiler/tools/cli/commands.hpp"

namespace kc::cli {

struct AssemblyVariant {
  std::string symbol;
  const schedule::SpecialisedKernel* kernel;
  bool is_proved;
};

/// One file with a function for each variant. `level` is as KERNELC_CPU takes it, or empty to leave that alone.
std::string assembly_of(std::span<const AssemblyVariant> variants, const std::string& level);

}  // namespace kc::cli
