// The commands. Each returns the exit status, or throws a Failure.
#pragma once
#include <stdexcept>
#include <string>
#include <vector>

#include "compiler/frontend/frontend.hpp"

namespace kc::cli {

using Arguments = std::vector<std::string>;

/// Printed after "kernelc: error: ".
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A command line that makes no sense. The status is then 2.
struct Misuse : Failure {
  using Failure::Failure;
};

/// Compiles, and links unless told not to.
int build(const Arguments& arguments);
int run(const Arguments& arguments);
int check(const Arguments& arguments);
int emit(const Arguments& arguments);
int pack(const Arguments& arguments);
int launch(const Arguments& arguments);
int explain(const Arguments& arguments);
int devices(const Arguments& arguments);
int cache(const Arguments& arguments);

/// The language server, in compiler/tools/lsp.
int serve(const Arguments& arguments);

/// For CMake's CXX_COMPILER_LAUNCHER: `arguments` is a whole compiler command.
int launcher(const Arguments& arguments);

/// Removes a linked program, and throws, if its kernels reach a function without kernel code through other files.
int check_link(const Arguments& arguments);

/// Checks and lowers the sources without making code for the host.
frontend::Outcome analyse(const Arguments& arguments, const frontend::Settings& settings = {});

/// What `emit` would write.
std::string emitted(const Arguments& arguments, const frontend::Settings& settings);

}  // namespace kc::cli
