#include "compiler/codegen/cuda/line_info.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace kc::cuda {
namespace {

/// Control characters in the user's text never reach the source.
constexpr char mark = '\1';

/// NVRTC writes a quote into the PTX as it is, and crashes on a name that ends in a slash. So those are respelled, and
/// with them what no real file is called.
std::string file_text(std::string_view file) {
  std::string safe;
  for (const char& c : file) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || c == '\\' || c == '"' || (c == '/' && &c == &file.back())) {
      safe += fmt::format("%{:02X}", byte);
    } else {
      safe += byte > '~' || c == '?' ? fmt::format("\\{:03o}", byte) : std::string(1, c);
    }
  }
  return safe;
}

}  // namespace

std::string line_mark(const ir::Location& location) {
  if (!location || location->file.empty() || location->line == 0 || location->line > INT32_MAX) return "";
  return fmt::format("{}#line {} \"{}\"", mark, location->line, file_text(location->file));
}

std::string with_line_directives(std::string_view marked) {
  std::string text;
  std::string_view directive;
  while (!marked.empty()) {
    const std::string_view line = marked.substr(0, marked.find('\n'));
    marked.remove_prefix(std::min(line.size() + 1, marked.size()));
    const std::size_t end = line.find(mark);
    if (end != std::string_view::npos) directive = line.substr(end + 1);
    if (!directive.empty() && !line.empty()) text += fmt::format("{}\n", directive);
    text += fmt::format("{}\n", line.substr(0, end));
  }
  return text;
}

}  // namespace kc::cuda
