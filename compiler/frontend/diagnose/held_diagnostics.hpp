// Clang's diagnostics are held until the end of the file, when there is an AST to explain them with.
#pragma once
#include "compiler/frontend/clang.hpp"

namespace kc::frontend {

/// A warning or an error, and its notes.
struct DiagnosticGroup {
  clang::StoredDiagnostic main;
  std::vector<clang::StoredDiagnostic> notes{};

  bool is_error() const { return main.getLevel() >= clang::DiagnosticsEngine::Error; }

  /// The `kc-...` in brackets at the end of the message, or nothing.
  llvm::StringRef id() const;
};

class HeldDiagnostics : public clang::DiagnosticConsumer {
 public:
  explicit HeldDiagnostics(std::unique_ptr<clang::DiagnosticConsumer> printer) : printer_(std::move(printer)) {}

  /// Prints the groups, in the order of the source, and passes on all later diagnostics at once.
  void release(clang::DiagnosticsEngine& engine);

  /// Moves each error that is in a library to the user's line that led there, and words kernelc's own plainly.
  void move_to_users_lines(clang::DiagnosticsEngine& engine);

  void BeginSourceFile(const clang::LangOptions& language, const clang::Preprocessor* preprocessor) override;
  void EndSourceFile() override;
  void HandleDiagnostic(clang::DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) override;

  std::vector<DiagnosticGroup> groups;

 private:
  std::unique_ptr<clang::DiagnosticConsumer> printer_;
  clang::DiagnosticsEngine* holding_for_ = nullptr;
};

}  // namespace kc::frontend
