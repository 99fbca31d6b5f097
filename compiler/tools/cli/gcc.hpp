// Where g++ and Clang part: flags that only g++ has, and code that only Clang can link.
#pragma once
#include "compiler/tools/cli/commands.hpp"

namespace kc::cli {

/// Whether the flag only tunes g++'s optimiser, messages or debug information, so that a file means the same without
/// it.
bool is_only_for_gcc(std::string_view flag);

/// Throws a Failure that names a flag whose effect under g++ kernelc cannot give.
void refuse_what_clang_would_change(const Arguments& flags);

/// Throws a Failure that names a flag whose objects need a library of Clang's, unless `linker` is Clang.
void refuse_what_gcc_cannot_link(const Arguments& flags, const std::string& linker);

}  // namespace kc::cli
