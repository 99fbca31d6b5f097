#include "compiler/tools/lsp/analysis.hpp"

#include <llvm/Support/Errno.h>
#include <llvm/Support/FormatVariadic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/tools/cli/reports.hpp"
#include "compiler/tools/cli/system.hpp"

namespace kc::lsp {
namespace {

namespace fs = std::filesystem;
using cli::as_utf8;
using frontend::Annotation;
using frontend::Message;
using llvm::json::Array;
using llvm::json::Object;
using llvm::json::Value;

constexpr unsigned patience_seconds = 120;

Object range_of(const frontend::SourceSpan& span) {
  const auto position = [](frontend::Position at) { return Object{{"line", at.line}, {"character", at.column}}; };
  return Object{{"start", position(span.begin)}, {"end", position(span.end)}};
}

Object diagnostic_of(const Message& message) {
  Array related, edits;
  for (const Annotation& note : message.notes)
    if (!note.span.file.empty())
      related.push_back(
          Object{{"location", Object{{"uri", cli::uri_of(note.span.file)}, {"range", range_of(note.span)}}},
                 {"message", as_utf8(note.text)}});
  for (const Annotation& fix : message.fixes)
    edits.push_back(Object{{"range", range_of(fix.span)}, {"newText", as_utf8(fix.text)}});
  Object diagnostic{{"range", range_of(message.span)},
                    {"severity", message.level == Message::Level::Warning ? 2 : 1},
                    {"source", "kernelc"},
                    {"message", as_utf8(message.text)},
                    {"relatedInformation", std::move(related)},
                    {"data", std::move(edits)}};
  if (!message.id.empty()) diagnostic["code"] = as_utf8(message.id);
  return diagnostic;
}

Object describe(const frontend::Outcome& outcome, const std::string& file) {
  Object diagnostics;
  Array hovers, launches, files;
  for (const Message& message : outcome.messages) {
    // clangd shows Clang's own. A fatal one is also why there are none of ours.
    if (message.id.empty() && message.level != Message::Level::Fatal) continue;
    const std::string path = as_utf8(message.span.file.empty() ? file : message.span.file);
    diagnostics.try_emplace(path, Array{}).first->second.getAsArray()->push_back(diagnostic_of(message));
  }
  for (const Annotation& hover : outcome.hovers)
    if (hover.span.file == file)
      hovers.push_back(Object{{"range", range_of(hover.span)},
                              {"contents", Object{{"kind", "plaintext"}, {"value", as_utf8(hover.text)}}}});
  for (const ir::Module& kernel : outcome.kernels)
    if (kernel.location && kernel.location->file == file) launches.push_back(kernel.location->line - 1);
  for (const std::string& path : outcome.files) files.push_back(as_utf8(path));
  return Object{{"diagnostics", std::move(diagnostics)},
                {"hovers", std::move(hovers)},
                {"launches", std::move(launches)},
                {"files", std::move(files)}};
}

}  // namespace

cli::FileCommand Analyser::command() {
  const fs::path folder = cli::Project::find_for(file_);
  std::error_code absent;
  const std::pair database(folder, fs::last_write_time(folder / "compile_commands.json", absent));
  if (!command_ || database != database_)
    command_ = folder.empty() ? cli::default_command(file_) : cli::Project(folder).command_for(file_);
  database_ = database;
  return *command_;
}

Value Analyser::in_child(const Unsaved& unsaved, Work work) {
  const cli::FileCommand how = command();
  std::error_code absent;
  fs::current_path(how.folder, absent);
  frontend::Settings settings{true, unsaved, &preamble_, true};
  cli::analyse(how.arguments, settings);
  settings.only_preamble = false;

  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw cli::Failure("cannot make a pipe: " + llvm::sys::StrError());
  const pid_t child = fork();
  if (child == 0) {
    alarm(patience_seconds);
    Object answer;
    try {
      answer["result"] = work(how.arguments, settings);
    } catch (const std::exception& error) {
      answer["failure"] = as_utf8(error.what());
    }
    cli::write_all(ends[1], llvm::formatv("{0}", Value(std::move(answer))).str());
    _exit(0);
  }
  close(ends[1]);
  std::string text;
  std::array<char, 1 << 16> piece;
  for (ssize_t got = 0; (got = llvm::sys::RetryAfterSignal(-1, read, ends[0], piece.data(), piece.size())) > 0;)
    text.append(piece.data(), got);
  close(ends[0]);
  if (child > 0) waitpid(child, nullptr, 0);

  std::optional<Value> answer = llvm::expectedToOptional(llvm::json::parse(text));
  if (!answer) throw cli::Failure("the check of this file did not finish");
  if (const auto failure = answer->getAsObject()->getString("failure")) throw cli::Failure(failure->str());
  return std::move((*answer->getAsObject())["result"]);
}

Object Analyser::check(const Unsaved& unsaved) {
  return std::move(*in_child(unsaved, [&](const cli::Arguments& arguments, const frontend::Settings& settings) {
                      return describe(cli::analyse(arguments, settings), file_);
                    }).getAsObject());
}

std::string Analyser::cuda(const Unsaved& unsaved, std::int64_t line) {
  const Value text = in_child(unsaved, [&](cli::Arguments arguments, const frontend::Settings& settings) {
    arguments.insert(arguments.begin(), {"cuda", "--kernel", std::to_string(line + 1)});
    return as_utf8(cli::emitted(arguments, settings));
  });
  return text.getAsString()->str();
}

}  // namespace kc::lsp
