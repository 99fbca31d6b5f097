#include "compiler/frontend/diagnose/messages.hpp"

#include <clang/Basic/FileManager.h>
#include <llvm/Support/Path.h>

#include "compiler/analysis/provenance.hpp"
#include "compiler/frontend/diagnose/diagnostics.hpp"
#include "compiler/frontend/lower/types.hpp"

namespace kc::frontend {
namespace {

using namespace clang;

std::string path_of(const SourceManager& sources, FileID file) {
  const OptionalFileEntryRef entry = sources.getFileEntryRefForID(file);
  if (!entry) return "";
  llvm::SmallString<256> path = entry->getName();
  sources.getFileManager().makeAbsolutePath(path);
  llvm::sys::path::remove_dots(path, true);
  return path.str().str();
}

Position position_of(const SourceManager& sources, FileID file, unsigned offset) {
  const llvm::StringRef before = sources.getBufferData(file).take_front(offset);
  llvm::StringRef line = before.substr(before.find_last_of("\r\n") + 1);
  if (line.size() == before.size()) line.consume_front("\xEF\xBB\xBF");
  unsigned column = 0;
  for (const unsigned char byte : line) column += (byte & 0xC0) == 0x80 ? 0 : byte >= 0xF0 ? 2 : 1;
  return {sources.getLineNumber(file, offset) - 1, column, offset};
}

SourceSpan span_of(const SourceManager& sources, const LangOptions& language, CharSourceRange range) {
  if (range.isInvalid()) return {};
  CharSourceRange plain = Lexer::makeFileCharRange(range, sources, language);
  if (plain.isInvalid())
    plain = Lexer::getAsCharRange(SourceRange(sources.getFileLoc(range.getBegin())), sources, language);
  if (plain.isInvalid()) return {};
  const auto [file, begin] = sources.getDecomposedLoc(plain.getBegin());
  return {path_of(sources, file), position_of(sources, file, begin),
          position_of(sources, file, std::max(begin, sources.getFileOffset(plain.getEnd())))};
}

class Collector : public DiagnosticConsumer {
 public:
  explicit Collector(std::vector<Message>& messages) : messages_(messages) {}

  void BeginSourceFile(const LangOptions& language, const Preprocessor*) override { language_ = language; }

  void HandleDiagnostic(DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) override {
    llvm::SmallString<256> formatted;
    diagnostic.FormatDiagnostic(formatted);
    llvm::StringRef text = formatted;
    if (level == DiagnosticsEngine::Note && !messages_.empty())
      messages_.back().notes.push_back({place_of(diagnostic), text.str()});
    if (level < DiagnosticsEngine::Warning) return;

    Message& message = messages_.emplace_back(Message{place_of(diagnostic), Message::Level::Error, "", text.str()});
    if (level != DiagnosticsEngine::Error)
      message.level = level == DiagnosticsEngine::Fatal ? Message::Level::Fatal : Message::Level::Warning;
    if (const std::size_t start = text.rfind(" [kc-"); start != llvm::StringRef::npos && text.consume_back("]")) {
      message.id = text.substr(start + 2);
      message.text = text.take_front(start);
    }
    // An edit inside a macro would change its other uses too.
    const auto is_plain = [](const FixItHint& fix) {
      return fix.RemoveRange.getBegin().isFileID() && fix.RemoveRange.getEnd().isFileID() &&
             fix.InsertFromRange.isInvalid();
    };
    if (!llvm::all_of(diagnostic.getFixItHints(), is_plain)) return;
    for (const FixItHint& fix : diagnostic.getFixItHints())
      if (!fix.isNull())
        message.fixes.push_back({span_of(diagnostic.getSourceManager(), language_, fix.RemoveRange), fix.CodeToInsert});
  }

 private:
  /// The range that holds the caret, or else its token.
  SourceSpan place_of(const clang::Diagnostic& diagnostic) const {
    if (!diagnostic.hasSourceManager()) return {};
    const SourceManager& sources = diagnostic.getSourceManager();
    SourceSpan caret = span_of(sources, language_, CharSourceRange::getTokenRange(diagnostic.getLocation()));
    for (const CharSourceRange& range : diagnostic.getRanges())
      if (SourceSpan wide = span_of(sources, language_, range);
          wide.file == caret.file && wide.begin <= caret.begin && caret.begin < wide.end)
        return wide;
    return caret;
  }

  std::vector<Message>& messages_;
  LangOptions language_;
};

}  // namespace

std::unique_ptr<DiagnosticConsumer> collect_into(std::vector<Message>& messages) {
  return std::make_unique<Collector>(messages);
}

void add_lookup_hovers(const ASTContext& context, const Survey& survey, std::vector<Annotation>& hovers) {
  for (const Survey::Call& use : survey.array_calls) {
    const auto* lookup = dyn_cast<CXXOperatorCallExpr>(use.call);
    if (!is_lookup(lookup)) continue;
    const auto array = as_kc_array(lookup->getArg(0)->getType()), view = as_kc_array(lookup->getType());
    const std::string element = array->element.getAsString(context.getPrintingPolicy());
    hovers.push_back({span_of(context.getSourceManager(), context.getLangOpts(),
                              CharSourceRange::getTokenRange(lookup->getSourceRange())),
                      view ? fmt::format("A view of rank {} on {}, from rank {}", view->rank, element, array->rank)
                           : fmt::format("An element, {}, from rank {}", element, array->rank)});
  }
}

Annotation launch_hover(const ASTContext& context, SourceLocation launch, const ir::Module& kernel) {
  const std::vector<analysis::Use> uses = analysis::argument_uses(kernel);
  std::array<std::set<std::string>, 4> names;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const ir::Argument& argument = kernel.arguments[i];
    if (argument.name.empty()) continue;
    if (argument.role == ir::Role::Buffer && uses[i].reads) names[0].insert(argument.name);
    if (argument.role == ir::Role::Buffer && uses[i].writes) names[1].insert(argument.name);
    if (argument.role == ir::Role::Scalar || argument.role == ir::Role::Table) names[2].insert(argument.name);
    if (argument.role == ir::Role::Constant) names[3].insert(argument.name);
  }
  std::string text = fmt::format("The kernel '{}'", kernel.name);
  for (const auto [verb, those] : llvm::zip_equal(std::array{"reads", "writes", "copies", "bakes in"}, names))
    if (!those.empty()) text += fmt::format("\n{} {}", verb, fmt::join(those, ", "));

  const SourceManager& sources = context.getSourceManager();
  const SourceLocation begin = sources.getFileLoc(launch);
  const auto name_length = static_cast<int>(std::strcspn(sources.getCharacterData(begin), "(\n"));
  return {span_of(sources, context.getLangOpts(),
                  CharSourceRange::getCharRange(begin, begin.getLocWithOffset(name_length))),
          text};
}

std::set<std::string> users_files(const SourceManager& sources) {
  std::set<std::string> files;
  for (unsigned i = 1; i < sources.local_sloc_entry_size(); ++i) {
    const SrcMgr::SLocEntry& entry = sources.getLocalSLocEntry(i);
    if (entry.isFile() && !SrcMgr::isSystem(entry.getFile().getFileCharacteristic()))
      files.insert(path_of(sources, sources.getFileID(SourceLocation::getFromRawEncoding(entry.getOffset()))));
  }
  files.erase("");
  return files;
}

}  // namespace kc::frontend
