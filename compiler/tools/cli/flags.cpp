#include "compiler/tools/cli/flags.hpp"

#include <clang/Driver/Types.h>
#include <fmt/core.h>
#include <llvm/Option/ArgList.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Error.h>
#include <llvm/Support/Path.h>

#include <filesystem>
#include <fstream>

#include "compiler/versions/driver.hpp"

namespace kc::cli {
namespace {

namespace options = versions::driver::options;
namespace types = clang::driver::types;
using Purpose = CommandLine::Purpose;

types::ID type_of(llvm::StringRef path) {
  return types::lookupTypeForExtension(llvm::sys::path::extension(path).substr(1));
}

/// The -x for a file that g++ preprocesses although its extension is not one of C++'s.
llvm::StringRef implied_language(std::string_view path) {
  return path.ends_with(".c") ? "c++" : path.ends_with(".S") ? "assembler-with-cpp" : "none";
}

Purpose purpose_of(const llvm::opt::Arg& argument, std::string_view word, bool language_is_given) {
  const llvm::opt::Option option = argument.getOption();
  if (option.matches(options::OPT_INPUT))
    return language_is_given || is_cpp_source(argument.getValue()) ? Purpose::Source : Purpose::Link;
  if (option.matches(options::OPT_o)) return Purpose::Output;
  if (option.hasFlag(options::LinkerInput) || option.matches(options::OPT_Link_Group) || is_only_for_gcc(word))
    return Purpose::Link;
  for (const auto linking :
       {options::OPT_pthread, options::OPT_fsanitize_EQ, options::OPT_coverage, options::OPT_pg,
        options::OPT__sysroot_EQ, options::OPT_fopenmp, options::OPT_fprofile_arcs, options::OPT_fprofile_generate,
        options::OPT_fprofile_generate_EQ, options::OPT_fno_sanitize_EQ, options::OPT_stdlib_EQ})
    if (option.matches(linking)) return Purpose::Both;
  return option.matches(options::OPT_fuse_ld_EQ) || argument.getSpelling().starts_with("-static-") ? Purpose::Link
                                                                                                   : Purpose::Compile;
}

/// An -include for each header in CMake's precompiled header. Including that file itself would make them all system
/// headers, in which kernelc reports no locations.
Arguments includes_in(const std::string& cmake_header) {
  Arguments flags;
  std::ifstream in(cmake_header);
  for (std::string line; std::getline(in, line);)
    if (llvm::StringRef name = line; name.consume_front("#include "))
      llvm::append_range(flags, Arguments{"-include", name.trim().drop_front().drop_back().str()});
  return flags;
}

/// The front end knows -fkernel-link as a macro, which CMake can also give to g++. Of the OpenMP runtimes, Clang can
/// generate code only for its own.
const char* spelling_of(const std::string& flag) {
  return flag == "-fkernel-link" ? "-DKERNELC_LINK" : flag.starts_with("-fopenmp=") ? "-fopenmp" : flag.c_str();
}

}  // namespace

bool is_cpp_source(std::string_view path) { return types::isCXX(type_of(path)); }

std::optional<std::string> take_option(Arguments& arguments, const std::string& name) {
  const std::string joined = name.size() == 2 ? name : name + "=";  // As in -oFILE.
  const auto at = std::ranges::find_if(
      arguments, [&](const std::string& word) { return word == name || word.starts_with(joined); });
  if (at == arguments.end()) return std::nullopt;
  const bool is_joined = *at != name;
  if (!is_joined && at + 1 == arguments.end()) throw Misuse(fmt::format("'{}' needs a value", name));
  std::string value = is_joined ? at->substr(name.size() + ((*at)[name.size()] == '=' ? 1 : 0)) : at[1];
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

Arguments CommandLine::words(std::initializer_list<Purpose> purposes) const {
  Arguments found;
  for (const Item& item : items)
    if (llvm::is_contained(purposes, item.purpose)) llvm::append_range(found, item.words);
  return found;
}

Arguments CommandLine::inputs() const {
  Arguments files;
  for (const Item& item : items)
    if (item.purpose == Purpose::Source || (item.purpose == Purpose::Link && !item.words[0].starts_with('-')))
      files.push_back(item.words[0]);
  return files;
}

void CommandLine::refuse_to_overwrite(const std::string& output) const {
  std::error_code absent;
  for (const std::string& word : inputs())
    if (output != "-" && std::filesystem::equivalent(word, output, absent))
      throw Failure(fmt::format("the output would overwrite the source '{}'", word));
}

Arguments expand_response_files(const Arguments& arguments) {
  llvm::SmallVector<const char*> words;
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  llvm::BumpPtrAllocator memory;
  if (llvm::Error error =
          llvm::cl::ExpansionContext(memory, llvm::cl::TokenizeGNUCommandLine).expandResponseFiles(words))
    throw Failure(toString(std::move(error)));
  return {words.begin(), words.end()};
}

Arguments with_headers_as_text(const Arguments& flags) {
  Arguments kept;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    const bool is_wrapped = flags[i] == "-Xclang" && i + 3 < flags.size() && flags[i + 2] == "-Xclang";
    const std::string& flag = flags[i + is_wrapped];
    const std::size_t value = i + (is_wrapped ? 3 : 1);
    if ((flag != "-include" && flag != "-include-pch") || value >= flags.size()) {
      kept.push_back(flags[i]);
      continue;
    }
    i = value;
    if (flag == "-include")
      llvm::append_range(kept, llvm::sys::path::filename(flags[i]).starts_with("cmake_pch")
                                   ? includes_in(flags[i])
                                   : Arguments{"-Xclang", flag, "-Xclang", flags[i]});
  }
  return kept;
}

CommandLine parse_command_line(const Arguments& arguments) {
  const Arguments expanded = expand_response_files(arguments);
  std::vector<const char*> words;
  for (const std::string& argument : expanded)
    if (!argument.starts_with(identity_flag)) words.push_back(spelling_of(argument));
  unsigned missing_at = 0, missing = 0;
  const llvm::opt::InputArgList list = versions::driver::getDriverOptTable().ParseArgs(
      words, missing_at, missing, llvm::opt::Visibility(options::ClangOption));
  if (missing) throw Failure(fmt::format("'{}' needs a value", words[missing_at]));

  CommandLine line;
  llvm::StringRef language = "none";
  bool has_only_headers = true;
  const std::vector<const llvm::opt::Arg*> parsed(list.begin(), list.end());
  for (std::size_t i = 0; i < parsed.size(); ++i) {
    const llvm::opt::Arg& argument = *parsed[i];
    const std::string_view word = words[argument.getIndex()];
    if (argument.getOption().matches(options::OPT_x)) language = argument.getValue();
    if (argument.getOption().matches(options::OPT_INPUT))
      has_only_headers &= language == "none" ? type_of(word) == types::TY_CXXHeader : language.ends_with("header");
    const std::size_t end = i + 1 < parsed.size() ? parsed[i + 1]->getIndex() : words.size();
    const llvm::StringRef own = language == "none" ? implied_language(word) : language;
    line.items.push_back({purpose_of(argument, word, own != "none"),
                          {words.begin() + argument.getIndex(), words.begin() + end},
                          own.str()});
  }
  const bool has_sources = !line.words({Purpose::Source}).empty();
  line.links =
      !list.hasArg(options::OPT_Action_Group, options::OPT_M, options::OPT_MM) && !(has_sources && has_only_headers);
  if (has_sources) refuse_what_clang_would_change(expanded);
  return line;
}

}  // namespace kc::cli
