#include "compiler/frontend/diagnose/diagnostics.hpp"

#include <clang/Lex/Preprocessor.h>

namespace kc::frontend {

using namespace clang;

void Reporter::report(const Finding& finding, DiagnosticsEngine::Level level) {
  if (level == DiagnosticsEngine::Warning && engine_.getIgnoreAllWarnings()) return;
  if (!reported_.emplace(finding.at, finding.diagnostic).second) return;
  engine_.Report(finding.at, engine_.getCustomDiagID(level, "%0 [%1]"))
      << finding.message << id_of(finding.diagnostic) << finding.range << llvm::ArrayRef(finding.fixes);
  for (const Note& note : finding.notes)
    engine_.Report(note.at, engine_.getCustomDiagID(DiagnosticsEngine::Note, "%0")) << note.text;
}

void Reporter::report_internal_error(SourceLocation at, const std::string& what) {
  engine_.Report(at, engine_.getCustomDiagID(DiagnosticsEngine::Error, "%0; please report this")) << what;
}

llvm::StringRef DiagnosticGroup::id() const {
  const llvm::StringRef message = main.getMessage();
  const std::size_t start = message.rfind("[kc-");
  return start == llvm::StringRef::npos || !message.ends_with("]") ? "" : message.slice(start + 1, message.size() - 1);
}

void HeldDiagnostics::BeginSourceFile(const LangOptions& language, const Preprocessor* preprocessor) {
  printer_->BeginSourceFile(language, preprocessor);
  holding_for_ = preprocessor ? &preprocessor->getDiagnostics() : nullptr;
}

void HeldDiagnostics::EndSourceFile() {
  if (holding_for_) release(*holding_for_);
  printer_->EndSourceFile();
}

void HeldDiagnostics::HandleDiagnostic(DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) {
  if (!holding_for_) {
    DiagnosticConsumer::HandleDiagnostic(level, diagnostic);
    printer_->HandleDiagnostic(level, diagnostic);
  } else if (level == DiagnosticsEngine::Note && !groups.empty()) {
    groups.back().notes.emplace_back(level, diagnostic);
  } else {
    groups.push_back({{level, diagnostic}});
  }
}

void HeldDiagnostics::move_to_users_lines(DiagnosticsEngine& engine) {
  const SourceManager& sources = engine.getSourceManager();
  std::set<std::pair<unsigned, std::string>> seen;
  for (DiagnosticGroup& group : std::exchange(groups, {})) {
    if (!group.id().empty()) {
      // Drops Clang's "'operator float' is unavailable: " or "static assertion failed ...: ", and the library's notes.
      llvm::StringRef message = group.main.getMessage();
      if (message.starts_with("static assertion") || message.contains("' is unavailable: ")) {
        message =
            message.substr(message.rfind(message.starts_with("static") ? "': " : "unavailable: ")).split(": ").second;
        FullSourceLoc at = group.main.getLocation();
        llvm::erase_if(group.notes,
                       [&](const StoredDiagnostic& note) { return !is_users(sources, note.getLocation()); });
        if (!is_users(sources, at) && !group.notes.empty()) {
          at = group.notes.front().getLocation();
          group.notes.erase(group.notes.begin());
        }
        // Only the first error of an instantiation has the notes that lead to the user's line.
        if (!is_users(sources, at) && !groups.empty() && groups.back().id() == group.id()) continue;
        if (!seen.emplace(at.getExpansionLineNumber(), group.id()).second) continue;
        group.main = StoredDiagnostic(group.main.getLevel(), group.main.getID(), message.str(), at, {}, {});
      }
    } else if (group.is_error() && group.main.getLocation().isValid() && !is_users(sources, group.main.getLocation())) {
      const auto user = llvm::find_if(group.notes, [&](const StoredDiagnostic& note) {
        return is_users(sources, note.getLocation()) && note.getMessage().starts_with("in instantiation of");
      });
      if (user != group.notes.end()) {
        const StoredDiagnostic inner(DiagnosticsEngine::Note, user->getID(), "the library fails here",
                                     group.main.getLocation(), {}, {});
        group.main = StoredDiagnostic(group.main.getLevel(), group.main.getID(), group.main.getMessage(),
                                      user->getLocation(), {}, {});
        group.notes.erase(group.notes.begin(), user + 1);
        group.notes.insert(group.notes.begin(), inner);
      }
    }
    groups.push_back(std::move(group));
  }
}

void HeldDiagnostics::release(DiagnosticsEngine& engine) {
  holding_for_ = nullptr;
  llvm::stable_sort(groups, [](const DiagnosticGroup& a, const DiagnosticGroup& b) {
    const FullSourceLoc x = a.main.getLocation(), y = b.main.getLocation();
    return y.isValid() && (x.isInvalid() || x.isBeforeInTranslationUnitThan(y));
  });
  for (const DiagnosticGroup& group : std::exchange(groups, {})) {
    engine.Report(group.main);
    for (const StoredDiagnostic& note : group.notes) engine.Report(note);
  }
}

bool is_users(const SourceManager& sources, SourceLocation at) {
  return at.isValid() && !sources.isInSystemHeader(sources.getExpansionLoc(at));
}

std::string short_text(const ASTContext& context, SourceRange range) {
  constexpr std::size_t longest = 48;
  const llvm::StringRef text =
      Lexer::getSourceText(CharSourceRange::getTokenRange(range), context.getSourceManager(), context.getLangOpts());
  return text.size() > longest || text.contains('\n') ? "" : text.str();
}

}  // namespace kc::frontend
