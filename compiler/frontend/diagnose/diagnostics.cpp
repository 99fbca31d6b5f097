#include "compiler/frontend/diagnose/diagnostics.hpp"

namespace kc::frontend {

using clang::DiagnosticsEngine;

void Reporter::report(const Finding& finding, DiagnosticsEngine::Level level) {
  if (level == DiagnosticsEngine::Warning && engine_.getIgnoreAllWarnings()) return;
  if (!reported_.emplace(finding.at, finding.diagnostic).second) return;
  engine_.Report(finding.at, engine_.getCustomDiagID(level, "%0 [%1]"))
      << finding.message << id_of(finding.diagnostic) << finding.range << llvm::ArrayRef(finding.fixes);
  for (const Note& note : finding.notes)
    engine_.Report(note.at, engine_.getCustomDiagID(DiagnosticsEngine::Note, "%0")) << note.text;
}

void Reporter::report_internal_error(clang::SourceLocation at, const std::string& what) {
  engine_.Report(at, engine_.getCustomDiagID(DiagnosticsEngine::Error, "%0; please report this")) << what;
}

bool is_users(const clang::SourceManager& sources, clang::SourceLocation at) {
  return at.isValid() && !sources.isInSystemHeader(sources.getExpansionLoc(at));
}

std::string short_text(const clang::ASTContext& context, clang::SourceRange range) {
  constexpr std::size_t longest = 48;
  const llvm::StringRef text = clang::Lexer::getSourceText(clang::CharSourceRange::getTokenRange(range),
                                                           context.getSourceManager(), context.getLangOpts());
  return text.size() > longest || text.contains('\n') ? "" : text.str();
}

}  // namespace kc::frontend
