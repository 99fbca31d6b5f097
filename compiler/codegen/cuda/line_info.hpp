// #line directives, so that a profiler shows the user's source.
#pragma once
#include <string>

#include "compiler/ir/function.hpp"

namespace kc::cuda {

/// Put at the end of a line, says that it and those after it come from this place.
std::string line_mark(const ir::Location& location);

/// Replaces the marks with directives.
std::string with_line_directives(std::string_view marked);

}  // namespace kc::cuda
