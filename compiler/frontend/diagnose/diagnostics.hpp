// The user's mistakes, on their way to Clang's printer.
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

/// Whether the place is outside system headers and kernelc's own.
bool is_users(const clang::SourceManager& sources, clang::SourceLocation at);

/// The range as the user wrote it, or nothing if that is long or spans lines.
std::string short_text(const clang::ASTContext& context, clang::SourceRange range);

}  // namespace kc::frontend
