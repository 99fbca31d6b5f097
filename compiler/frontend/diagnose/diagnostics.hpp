// kernelc's diagnostics and Clang's own, on their way to Clang's printer.
#pragma once
#include <set>

#include "compiler/frontend/clang.hpp"
#include "compiler/frontend/diagnose/diagnostic_table.hpp"

namespace kc::frontend {

struct Note {
  clang::SourceLocation at;
  std::string text;
};

struct Finding {
  Diagnostic diagnostic;
  std::string message;
  clang::SourceLocation at{};
  clang::SourceRange range{};
  std::vector<Note> notes{};
  std::vector<clang::FixItHint> fixes{};
};

/// Reports each finding once, however many kernels or instantiations lead to it.
class Reporter {
 public:
  explicit Reporter(clang::DiagnosticsEngine& engine) : engine_(engine) {}

  void report(const Finding& finding, clang::DiagnosticsEngine::Level level = clang::DiagnosticsEngine::Error);
  void report_internal_error(clang::SourceLocation at, const std::string& what);

 private:
  clang::DiagnosticsEngine& engine_;
  std::set<std::pair<clang::SourceLocation, Diagnostic>> reported_;
};

/// A warning or an error, and its notes.
struct DiagnosticGroup {
  clang::StoredDiagnostic main;
  std::vector<clang::StoredDiagnostic> notes{};

  bool is_error() const { return main.getLevel() >= clang::DiagnosticsEngine::Error; }

  /// The `kc-...` in brackets at the end of the message, or nothing.
  llvm::StringRef id() const;
};

/// Holds Clang's diagnostics until the end of the file, when there is an AST to explain them with.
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

/// Whether the place is outside system headers and kernelc's own.
bool is_users(const clang::SourceManager& sources, clang::SourceLocation at);
inline bool is_users(const clang::Decl* d) { return is_users(d->getASTContext().getSourceManager(), d->getLocation()); }

/// The range as the user wrote it, or nothing if that is long or spans lines.
std::string short_text(const clang::ASTContext& context, clang::SourceRange range);

}  // namespace kc::frontend
