// JSON-RPC messages on standard input and output, each after its Content-Length.
#pragma once
#include <llvm/Support/JSON.h>

namespace kc::lsp {

class Transport {
 public:
  /// Keeps standard output for itself: whatever else is written there goes to standard error.
  Transport();

  /// The text of the next message, or nothing at the end of the input. Skips what is no header.
  std::optional<std::string> receive();

  /// Whether more input comes within this time.
  bool has_input(int milliseconds) const;

  void send(llvm::json::Object message) const;

 private:
  bool read_more();

  int output_;
  std::string pending_;
};

}  // namespace kc::lsp
