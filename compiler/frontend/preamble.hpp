// Unsaved files, and the precompiled includes that make checking a file again quick.
#pragma once
#include <clang/Frontend/CompilerInstance.h>

#include "compiler/frontend/frontend.hpp"

namespace kc::frontend {

/// Gives `compiler` its file manager. Returns the user's files that the preamble stands for.
std::set<std::string> prepare_files(clang::CompilerInstance& compiler, const Settings& settings);

}  // namespace kc::frontend
