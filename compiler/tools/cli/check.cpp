// kernelc check: diagnostics for files or for a whole project, as text, JSON or SARIF, and their fixes.
#include <fmt/core.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/MemoryBuffer.h>

#include "compiler/tools/cli/flags.hpp"
#include "compiler/tools/cli/project.hpp"
#include "compiler/tools/cli/reports.hpp"
#include "compiler/tools/cli/system.hpp"

namespace kc::cli {
namespace {

namespace fs = std::filesystem;
using frontend::Annotation;
using frontend::Message;

std::vector<FileCommand> commands_for(const Arguments& flags, const std::string& build_folder) {
  if (build_folder.empty()) return {{fs::current_path(), flags}};
  const Project project(build_folder);
  const CommandLine line = parse_command_line(flags);
  const Arguments given = line.inputs();
  std::vector<FileCommand> commands;
  for (const std::string& file : given.empty() ? project.kernel_sources() : given) {
    Arguments& words = commands.emplace_back(project.command_for(fs::absolute(file).lexically_normal())).arguments;
    llvm::append_range(words, line.words({CommandLine::Purpose::Both, CommandLine::Purpose::Compile}));
  }
  if (commands.empty()) throw Failure(fmt::format("the project in '{}' has no C++ files", build_folder));
  return commands;
}

/// Reports a message only once, even if it is in a header that several files include.
frontend::Outcome check_all(const std::vector<FileCommand>& commands, bool collects) {
  frontend::Outcome whole{true, {}};
  for (const FileCommand& command : commands) {
    fs::current_path(command.folder);
    frontend::Outcome outcome = analyse(command.arguments, {collects});
    whole.succeeded = whole.succeeded && outcome.succeeded;
    for (Message& message : outcome.messages)
      if (!llvm::is_contained(whole.messages, message)) whole.messages.push_back(std::move(message));
  }
  return whole;
}

/// Replaces the file whole or not at all, and keeps its permissions and any link to it.
void apply(const std::string& file, const std::set<Annotation>& edits) {
  const fs::path target = fs::canonical(file);
  const auto buffer = llvm::MemoryBuffer::getFile(target.string());
  if (!buffer) throw Failure(fmt::format("cannot read '{}': {}", file, buffer.getError().message()));
  std::string text = (*buffer)->getBuffer().str();
  for (const Annotation& edit : llvm::reverse(edits))
    text.replace(edit.span.begin.offset, edit.span.end.offset - edit.span.begin.offset, edit.text);
  const fs::perms permissions = fs::status(target).permissions();
  write_output(target, text);
  fs::permissions(target, permissions);
}

/// Applies only kernelc's own fixes, as Clang's are guesses. A fix that overlaps an earlier one is skipped.
void fix(const std::vector<Message>& messages) {
  std::map<std::string, std::set<Annotation>> edits;
  for (const Message& message : messages) {
    const auto clashes = [&](const Annotation& edit) {
      return llvm::any_of(edits[edit.span.file], [&](const Annotation& other) {
        return edit.span.begin <= other.span.end && other.span.begin <= edit.span.end;
      });
    };
    if (message.id.empty() || message.fixes.empty() || llvm::any_of(message.fixes, clashes)) continue;
    for (const Annotation& edit : message.fixes) edits[edit.span.file].insert(edit);
    fmt::print(stderr, "{}:{}: fixed [{}]\n", message.span.file, message.span.begin.line + 1, message.id);
  }
  for (const auto& [file, those] : edits)
    if (!those.empty()) apply(file, those);
}

}  // namespace

int check(const Arguments& arguments) {
  Arguments flags = arguments;
  const std::string format = take_option(flags, "--format").value_or("text");
  if (format != "text" && format != "json" && format != "sarif") throw Misuse("--format is text, json or sarif");
  const bool fixes = std::erase(flags, "--fix") > 0;
  const std::string build_folder = take_option(flags, "-p").value_or("");
  const std::vector<FileCommand> commands = commands_for(flags, build_folder);
  if (fixes) fix(check_all(commands, true).messages);
  const frontend::Outcome outcome = check_all(commands, format != "text");
  if (format != "text")
    llvm::outs() << llvm::formatv("{0:2}\n",
                                  format == "json" ? json_report(outcome.messages) : sarif_report(outcome.messages));
  return outcome.succeeded ? 0 : 1;
}

}  // namespace kc::cli
