// The flags of a project's files, from its compile_commands.json.
#pragma once
#include <clang/Tooling/CompilationDatabase.h>

#include <filesystem>

#include "compiler/tools/cli/commands.hpp"

namespace kc::cli {

/// How to check one file. `arguments` name it, and their paths are relative to `folder`.
struct FileCommand {
  std::filesystem::path folder;
  Arguments arguments;
};

class Project {
 public:
  /// Throws a Failure if `build_folder` has no compile_commands.json that can be read.
  explicit Project(const std::filesystem::path& build_folder);

  /// The nearest folder above `file`, or `build` in one, that has a compile_commands.json. Empty if there is none.
  static std::filesystem::path find_for(const std::filesystem::path& file);

  /// Those that kernelc_sources marked, or if there are none, all the C++ files.
  std::vector<std::string> kernel_sources() const;

  /// A file that the project does not list, such as a header, gets the flags of the most similar one.
  FileCommand command_for(const std::string& file) const;

 private:
  std::unique_ptr<clang::tooling::CompilationDatabase> database_;
};

/// For a file outside any project.
FileCommand default_command(const std::string& file);

}  // namespace kc::cli
