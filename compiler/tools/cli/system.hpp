// Running other programs, and writing files.
#pragma once
#include <filesystem>

#include "compiler/tools/cli/commands.hpp"

namespace kc::cli {

/// Runs a program from PATH with no shell, and returns its exit status, or 128 plus the signal that ended it.
int execute(const Arguments& command);

/// The same, in place of this process.
[[noreturn]] void become(const Arguments& command);

/// The file that would run for this name, past any links. The name itself if there is none.
std::filesystem::path real_program(const std::string& name);

/// The folder that holds kernelc's `bin`, `include` and `lib`.
std::filesystem::path installation();

/// Returns the errno, or 0.
int write_all(int descriptor, std::string_view bytes);

/// Writes the whole file or leaves what was there. "-" is standard output.
void write_output(const std::string& path, std::string_view bytes);

/// A new private folder, removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string file(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

}  // namespace kc::cli
