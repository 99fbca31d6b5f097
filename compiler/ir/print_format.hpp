// The formats of kc::print. A Print node's name is a kind for each operand, a colon, and the format; print.hpp lists
// the kinds. Integers are passed as i64 and floats as f64.
#pragma once
#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include "compiler/ir/type.hpp"

namespace kc::ir {

/// Text, and then a value unless `kind` is 0.
struct PrintPiece {
  std::string text;
  char kind = 0;
  /// What follows the colon: `[+][0][width][.precision][type]`, or else one of printf's conversions, such as `%-8lld`.
  std::string specification{};
};

/// Throws std::invalid_argument, saying why, if the format does not fit the kinds.
std::vector<PrintPiece> split_format(std::string_view format, std::string_view kinds);

template <class T>
std::string format_like_printf(const std::string& conversion, T value) {
  std::string text(std::max(std::snprintf(nullptr, 0, conversion.c_str(), value), 0), '\0');
  std::snprintf(text.data(), text.size() + 1, conversion.c_str(), value);
  return text;
}

std::vector<PrintPiece> split_print_name(std::string_view name);
std::string print_name(const std::vector<PrintPiece>& pieces);

std::string format_pieces(const std::vector<PrintPiece>& pieces, const Bits* values);

}  // namespace kc::ir
