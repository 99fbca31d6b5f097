// A g++ command line, sorted into what Clang and what the linker should see.
#pragma once
#include <charconv>
#include <optional>

#include "compiler/tools/cli/commands.hpp"

namespace kc::cli {

struct CommandLine {
  enum class Purpose : std::uint8_t { Both, Compile, Link, Source, Output };
  struct Item {
    Purpose purpose;
    Arguments words;
    std::string language{};  ///< Of a source, as -x takes it.
  };

  std::vector<Item> items;
  bool links = true;  ///< There is no -c, -S, -E or the like.

  /// The words of the items with one of these purposes, in order.
  Arguments words(std::initializer_list<Purpose> purposes) const;

  /// The files that are named to be compiled or linked.
  Arguments inputs() const;

  /// Throws a Failure if `output` is the same file as one of the inputs.
  void refuse_to_overwrite(const std::string& output) const;
};

/// kernelc ignores this flag. Its value puts the build of kernelc into ccache's key.
inline constexpr std::string_view identity_flag = "--kernelc-build=";

bool is_cpp_source(std::string_view path);

/// Removes the first `name VALUE`, `name=VALUE` or `-oVALUE` from `arguments`, and gives the value.
std::optional<std::string> take_option(Arguments& arguments, const std::string& name);

Arguments split_at_commas(const std::string& list);

/// Nothing unless the whole word is such a number.
template <class Number>
std::optional<Number> number_from(std::string_view word) {
  Number value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  return error == std::errc() && end == word.data() + word.size() ? std::optional(value) : std::nullopt;
}

/// Removes every `name A,B,...` from `arguments`, and gives all the values.
Arguments take_list(Arguments& arguments, const std::string& name);

Arguments expand_response_files(const Arguments& arguments);

/// Another compiler's flags, changed so that the headers which it has precompiled are read as text.
Arguments with_headers_as_text(const Arguments& flags);

/// Expands response files. Throws a Failure for a flag that kernelc cannot honour.
CommandLine parse_command_line(const Arguments& arguments);

// In gcc.cpp.

/// Whether the flag only tunes g++'s optimiser, messages or debug information, and so can be dropped.
bool is_only_for_gcc(std::string_view flag);

/// Throws a Failure that names a flag whose effect under g++ kernelc cannot give.
void refuse_what_clang_would_change(const Arguments& flags);

/// Throws a Failure that names a flag whose objects need a library of Clang's, unless `linker` is Clang.
void refuse_what_gcc_cannot_link(const Arguments& flags, const std::string& linker);

}  // namespace kc::cli
