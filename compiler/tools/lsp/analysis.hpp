// Runs the front end on an open file. It does so in a forked child, which inherits the preamble, so that no half-typed
// code can take the server down.
#pragma once
#include <llvm/Support/JSON.h>

#include "compiler/tools/cli/project.hpp"

namespace kc::lsp {

using Unsaved = std::map<std::string, std::string>;

class Analyser {
 public:
  explicit Analyser(std::string file) : file_(std::move(file)) {}

  /// An object with:
  /// - `diagnostics`: for each path, the protocol's diagnostics, each with the edits of its fix as `data`;
  /// - `hovers`: the protocol's hovers in this file, and `launches`: the lines that launch a kernel;
  /// - `files`: the paths whose change calls for another check.
  /// Throws a cli::Failure if there is no answer.
  llvm::json::Object check(const Unsaved& unsaved);

  /// The CUDA of the kernels that are launched on this line, counted from 0.
  std::string cuda(const Unsaved& unsaved, std::int64_t line);

 private:
  using Work = llvm::function_ref<llvm::json::Value(const cli::Arguments&, const frontend::Settings&)>;

  cli::FileCommand command();
  llvm::json::Value in_child(const Unsaved& unsaved, Work work);

  std::string file_;
  std::shared_ptr<frontend::Preamble> preamble_;
  std::pair<std::filesystem::path, std::filesystem::file_time_type> database_;  ///< Where `command_` came from.
  std::optional<cli::FileCommand> command_;
};

}  // namespace kc::lsp
