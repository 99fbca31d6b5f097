// A g++ command line, sorted into what Clang and what the linker should see.
#pragma once
#include <charconv>
#include <optional>

#include "compiler/tools/cli/commands.hpp"

namespace kc::cli {

struct CommandLine {
  enum class Purpose : std::uint8_t { Both, Compile, Link, Source, Output };
  struct Item {
    Purpose use;
    Arguments words;
    std::string language{};  ///< Of a source, as -x takes it.
  };

  std::vector<Item> items;
  bool links = true;  ///< There is no -c, -S, -E or the like.

  /// The words of the items with one of these uses, in order.
  Arguments words(std::initializer_list<Purpose> uses) const;

  /// The files that are named to be compiled or linked.
  Arguments inputs() const;
};

/// Means nothing. With what follows it, it tells ccache which kernelc this is.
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

/// Removes them all, and gives the values, of which each may be a list with commas.
Arguments take_list(Arguments& arguments, const std::string& name);

Arguments expand_response_files(const Arguments& arguments);

/// Another compiler's flags, changed so that the headers which it has precompiled are read as text.
Arguments with_headers_as_text(const Arguments& flags);

/// Expands response files. Throws a Failure for a flag that kernelc cannot honour.
CommandLine parse_command_line(const Arguments& arguments);

}  // namespace kc::cli
