#include "compiler/cli/flags.hpp"

#include <clang/Driver/Options.h>
#include <clang/Driver/Types.h>
#include <fmt/core.h>
#include <llvm/Option/ArgList.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Error.h>
#include <llvm/Support/Path.h>

namespace kc::cli {
namespace {

namespace options = clang::driver::options;
using Use = CommandLine::Use;

/// g++ flags that tune its optimiser or its messages, and that Clang lacks. Clang's -flto would give g++ bitcode.
bool is_only_for_gcc(llvm::StringRef flag) {
  for (const char* prefix : {"-fconcepts",
                             "-fcoroutines",
                             "-fdiagnostics-path",
                             "-fdiagnostics-plain",
                             "-fdiagnostics-urls",
                             "-fipa-",
                             "-fno-ipa-",
                             "-ftree-",
                             "-fno-tree-",
                             "-fgraphite",
                             "-floop-",
                             "-fvect-cost-model",
                             "-fopt-info",
                             "-fgcse",
                             "-fno-gnu-unique",
                             "-flto",
                             "-ffat-lto",
                             "-fno-fat-lto",
                             "-fuse-linker-plugin",
                             "-fanalyzer",
                             "-fvar-tracking",
                             "-fno-var-tracking",
                             "-fmax-errors",
                             "-fdevirtualize",
                             "-flifetime-dse",
                             "-fno-lifetime-dse",
                             "--param"})
    if (flag.starts_with(prefix)) return true;
  return false;
}

Use use_of(const llvm::opt::Arg& argument, bool language_is_given) {
  const llvm::opt::Option option = argument.getOption();
  if (option.matches(options::OPT_INPUT))
    return language_is_given || is_cpp_source(argument.getValue()) ? Use::Source : Use::Link;
  if (option.matches(options::OPT_o)) return Use::Output;
  if (option.hasFlag(options::LinkerInput) || option.matches(options::OPT_Link_Group) ||
      is_only_for_gcc(argument.getSpelling()))
    return Use::Link;
  for (const auto linking : {options::OPT_pthread, options::OPT_fsanitize_EQ, options::OPT_coverage, options::OPT_pg,
                             options::OPT__sysroot_EQ, options::OPT_fopenmp})
    if (option.matches(linking)) return Use::Both;
  return option.matches(options::OPT_fuse_ld_EQ) || argument.getSpelling().starts_with("-static-") ? Use::Link
                                                                                                   : Use::Compile;
}

}  // namespace

bool is_cpp_source(std::string_view path) {
  namespace types = clang::driver::types;
  return types::isCXX(types::lookupTypeForExtension(llvm::sys::path::extension(path).substr(1)));
}

std::optional<std::string> take_option(Arguments& arguments, const std::string& name) {
  const auto at = std::ranges::find_if(
      arguments, [&](const std::string& word) { return word == name || word.starts_with(name + "="); });
  if (at == arguments.end()) return std::nullopt;
  const bool is_joined = *at != name;
  if (!is_joined && at + 1 == arguments.end()) throw Misuse(fmt::format("'{}' needs a value", name));
  std::string value = is_joined ? at->substr(name.size() + 1) : at[1];
  arguments.erase(at, at + (is_joined ? 1 : 2));
  return value;
}

Arguments split_at_commas(const std::string& list) {
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::StringRef(list).split(parts, ',');
  return {parts.begin(), parts.end()};
}

Arguments take_list(Arguments& arguments, const std::string& name) {
  Arguments values;
  while (const auto list = take_option(arguments, name)) llvm::append_range(values, split_at_commas(*list));
  return values;
}

Arguments CommandLine::words(std::initializer_list<Use> uses) const {
  Arguments found;
  for (const Item& item : items)
    if (llvm::is_contained(uses, item.use)) llvm::append_range(found, item.words);
  return found;
}

CommandLine parse_command_line(const Arguments& arguments) {
  llvm::SmallVector<const char*> words;
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  llvm::BumpPtrAllocator memory;
  if (llvm::Error error =
          llvm::cl::ExpansionContext(memory, llvm::cl::TokenizeGNUCommandLine).expandResponseFiles(words))
    throw Failure(toString(std::move(error)));
  unsigned missing_at = 0, missing = 0;
  const llvm::opt::InputArgList list = clang::driver::getDriverOptTable().ParseArgs(
      words, missing_at, missing, llvm::opt::Visibility(options::ClangOption));
  if (missing) throw Failure(fmt::format("'{}' needs a value", words[missing_at]));

  CommandLine line;
  bool language_is_given = false;
  const std::vector<const llvm::opt::Arg*> parsed(list.begin(), list.end());
  for (std::size_t i = 0; i < parsed.size(); ++i) {
    const llvm::opt::Arg& argument = *parsed[i];
    if (argument.getOption().matches(options::OPT_x))
      language_is_given = llvm::StringRef(argument.getValue()) != "none";
    const std::size_t end = i + 1 < parsed.size() ? parsed[i + 1]->getIndex() : words.size();
    line.items.push_back(
        {use_of(argument, language_is_given), {words.begin() + argument.getIndex(), words.begin() + end}});
  }
  line.links = !list.hasArg(options::OPT_Action_Group, options::OPT_M, options::OPT_MM);
  if (list.hasArg(options::OPT_fopenmp, options::OPT_fopenmp_EQ) && !line.words({Use::Source}).empty())
    throw Failure(
        "kernelc cannot compile with -fopenmp, since Clang's OpenMP does not work with g++'s: keep OpenMP code in "
        "files that launch no kernels");
  return line;
}

}  // namespace kc::cli
