#include "compiler/tools/cli/project.hpp"

#include <clang/Tooling/ArgumentsAdjusters.h>
#include <clang/Tooling/JSONCompilationDatabase.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "compiler/tools/cli/flags.hpp"

namespace kc::cli {

namespace fs = std::filesystem;
namespace tooling = clang::tooling;

constexpr const char* database_name = "compile_commands.json";

Project::Project(const fs::path& build_folder) {
  std::string problem;
  const fs::path path = build_folder / database_name;
  auto listed =
      tooling::JSONCompilationDatabase::loadFromFile(path.string(), problem, tooling::JSONCommandLineSyntax::Gnu);
  if (!listed) throw Failure("cannot read '" + path.string() + "': " + problem);
  database_ = tooling::inferMissingCompileCommands(
      tooling::expandResponseFiles(std::move(listed), llvm::vfs::getRealFileSystem()));
}

fs::path Project::find_for(const fs::path& file) {
  std::error_code unreadable;
  for (fs::path folder = file; folder.has_relative_path();) {
    folder = folder.parent_path();
    for (const fs::path& candidate : {folder, folder / "build"})
      if (fs::exists(candidate / database_name, unreadable)) return candidate;
  }
  return {};
}

std::vector<std::string> Project::kernel_sources() const {
  std::set<std::string> marked, all;
  for (const tooling::CompileCommand& command : database_->getAllCompileCommands()) {
    const std::string file = (fs::path(command.Directory) / command.Filename).lexically_normal();
    if (llvm::is_contained(command.CommandLine, "-DKERNELC_SOURCE")) marked.insert(file);
    if (is_cpp_source(file)) all.insert(file);
  }
  const std::set<std::string>& chosen = marked.empty() ? all : marked;
  return {chosen.begin(), chosen.end()};
}

FileCommand Project::command_for(const std::string& file) const {
  const std::vector<tooling::CompileCommand> commands = database_->getCompileCommands(file);
  if (commands.empty()) return default_command(file);
  // Checking writes nothing, and reads precompiled headers as text: they are another compiler's.
  const Arguments words =
      with_headers_as_text(tooling::getClangStripDependencyFileAdjuster()(commands[0].CommandLine, file));
  Arguments flags;
  for (std::size_t i = 1; i < words.size() && words[i] != "--"; ++i)
    if (words[i] != "-c" && !words[i].starts_with("-fopenmp")) flags.push_back(words[i]);
  FileCommand result{commands[0].Directory,
                     parse_command_line(flags).words({CommandLine::Purpose::Both, CommandLine::Purpose::Compile})};
  llvm::append_range(result.arguments, default_command(file).arguments);
  return result;
}

FileCommand default_command(const std::string& file) { return {fs::path(file).parent_path(), {"-x", "c++", file}}; }

}  // namespace kc::cli
