// The user's names and file names, made harmless in CUDA source.
#pragma once
#include <map>
#include <set>

#include "compiler/ir/function.hpp"

namespace kc::cuda {

/// Letters, digits and single inner underscores, beginning with a letter. Empty if `text` has no letter or digit.
std::string identifier_from(std::string_view text);

/// Printable ASCII with no backslash: any other byte becomes `%` and two hex digits.
std::string comment_text(std::string_view text);

/// Put at the end of a line, says that it and those after it come from this place.
std::string line_mark(const ir::Location& location);

/// Replaces the marks with #line directives, so that a profiler shows the user's source.
std::string with_line_directives(std::string_view marked);

/// The variables of one function.
class Names {
 public:
  /// A new name that is like `wish`, and is no keyword, built-in, likely macro or name from the prelude.
  std::string take(std::string_view wish);

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> attempts_;
};

}  // namespace kc::cuda
