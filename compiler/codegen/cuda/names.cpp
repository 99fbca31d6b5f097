#include "compiler/codegen/cuda/names.hpp"

#include <fmt/core.h>

namespace kc::cuda {
namespace {

constexpr std::string_view reserved_words =
    // C++, and its GNU dialect.
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class"
    " co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype"
    " default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int"
    " long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch"
    " template this thread_local throw true try typedef typeid typename typeof union unsigned using virtual void"
    " volatile wchar_t while xor xor_eq"
    // What generated code uses.
    " blockDim blockIdx gridDim threadIdx memcpy warpSize i8 i16 i32 i64 u8 u16 u32 u64 min max atomicAdd atomicCAS"
    " atomicExch atomicMax atomicMin printf"
    // Macros in the headers that nvcc includes.
    " errno linux math_errhandling stderr stdin stdout unix ";

/// Each is also reserved with a final `f`.
constexpr std::string_view real_functions = " ceil copysign fabs floor fma rint round sqrt trunc ";

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_among(std::string_view words, std::string_view name) {
  return words.find(fmt::format(" {} ", name)) != std::string_view::npos;
}
bool is_function(std::string_view name) { return is_among(real_functions, name) || ir::find_math_function(name); }

bool is_reserved(std::string_view name) {
  const bool like_a_macro = (is_upper(name[0]) && name.size() > 1) || name.starts_with("cuda");
  return like_a_macro || name.starts_with("kc_") || is_among(reserved_words, name) || is_function(name) ||
         (name.ends_with('f') && is_function(name.substr(0, name.size() - 1)));
}

/// Control characters in the user's text never reach the source.
constexpr char mark = '\1';

/// NVRTC writes a quote into the PTX as it is, and crashes on a name that ends in a slash. So those are escaped, as
/// are backslashes and control characters.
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

std::string identifier_from(std::string_view text) {
  std::string name;
  for (const char c : text) {
    if (is_upper(c) || is_digit(c) || (c >= 'a' && c <= 'z')) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return !name.empty() && is_digit(name[0]) ? "v" + name : name;
}

std::string comment_text(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    safe += byte < ' ' || byte > '~' || c == '\\' ? fmt::format("%{:02X}", byte) : std::string(1, c);
  }
  return safe;
}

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

std::string Names::take(std::string_view wish) {
  const std::string stem = identifier_from(wish);
  for (int& attempt = attempts_[stem];;) {
    ++attempt;
    std::string name = stem.empty()  ? fmt::format("t{}", attempt)
                       : attempt > 1 ? fmt::format("{}_{}", stem, attempt)
                                     : stem;
    if (is_reserved(name)) name += '_';
    if (taken_.insert(name).second) return name;
  }
}

}  // namespace kc::cuda
