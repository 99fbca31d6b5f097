#include "compiler/ir/print_format.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kc::ir {
namespace {

bool is_valid(std::string_view rest, char kind) {
  const bool is_real = kind == 'f' || kind == 'd', is_number = is_real || kind == 'i' || kind == 'u';
  const auto skip = [&](std::string_view among, std::size_t most) {
    const std::size_t count = std::min({rest.find_first_not_of(among), rest.size(), most});
    rest.remove_prefix(count);
    return count > 0;
  };
  if (skip("%", 1)) {
    skip("-+ #0123456789.", 12);
    if (kind == 'c' || is_real) return skip(is_real ? "eEfFgGaA" : "c", 1) && rest.empty();
    return is_number && skip("l", 1) && skip("l", 1) && skip("diuoxX", 1) && rest.empty();
  }
  if (!is_number) return rest.empty();
  if (kind != 'u') skip("+", 1);
  skip("0", 1);
  if (skip("123456789", 1)) skip("0123456789", 1);
  if (is_real && skip(".", 1) && !skip("0123456789", 2)) return false;
  skip(is_real ? "efg" : kind == 'u' ? "dx" : "d", 1);
  return rest.empty();
}

}  // namespace

std::vector<PrintPiece> split_format(std::string_view format, std::string_view kinds) {
  const auto refuse = [](const std::string& why) { throw std::invalid_argument(why); };
  std::vector<PrintPiece> pieces(1);
  for (std::size_t i = 0; i < format.size(); ++i) {
    const char c = format[i];
    if ((c != '{' && c != '}') || (i + 1 < format.size() && format[i + 1] == c)) {
      pieces.back().text += c;
      i += c == '{' || c == '}';
      continue;
    }
    const std::size_t close = format.find('}', i + 1);
    if (c == '}' || close == std::string_view::npos) refuse(fmt::format("the format has a lone '{}': double it", c));
    if (pieces.size() > kinds.size()) refuse("the format has more fields than there are values");
    const std::string_view field = format.substr(i + 1, close - i - 1);
    pieces.back().kind = kinds[pieces.size() - 1];
    pieces.back().specification = field.substr(field.empty() ? 0 : 1);
    if ((!field.empty() && field[0] != ':') || !is_valid(pieces.back().specification, pieces.back().kind))
      refuse(fmt::format(
          "the field '{{{}}}' does not fit its value: a number takes {{:[+][0][width][.precision][type]}}", field));
    pieces.emplace_back();
    i = close;
  }
  if (pieces.size() <= kinds.size()) refuse("the format has fewer fields than there are values");
  return pieces;
}

std::vector<PrintPiece> split_print_name(std::string_view name) {
  return split_format(name.substr(name.find(':') + 1), name.substr(0, name.find(':')));
}

std::string print_name(const std::vector<PrintPiece>& pieces) {
  std::string kinds, format;
  for (const PrintPiece& piece : pieces) {
    for (const char c : piece.text) format.append(c == '{' || c == '}' ? 2 : 1, c);
    if (!piece.kind) continue;
    kinds += piece.kind;
    format += "{:" + piece.specification + "}";
  }
  return kinds + ":" + format;
}

std::string format_pieces(const std::vector<PrintPiece>& pieces, const Bits* values) {
  std::string text;
  for (const PrintPiece& piece : pieces) {
    text += piece.text;
    if (!piece.kind) continue;
    const Bits bits = *values++;
    const auto add = [&](auto value) { text += fmt::format(fmt::runtime("{:" + piece.specification + "}"), value); };
    if (piece.specification.starts_with('%')) {
      text += piece.kind == 'c' ? format_like_printf(piece.specification, static_cast<int>(bits))
              : piece.kind == 'd' || piece.kind == 'f'
                  ? format_like_printf(piece.specification, as_f64(bits))
                  : format_like_printf(piece.specification, static_cast<long long>(bits));
      continue;
    }
    switch (piece.kind) {
      case 'b': add(bits != 0); break;
      case 'c': add(static_cast<char>(bits)); break;
      case 'i': add(static_cast<std::int64_t>(bits)); break;
      case 'u': add(bits); break;
      case 'f': add(static_cast<float>(as_f64(bits))); break;
      case 'd': add(as_f64(bits)); break;
      default: add(std::bit_cast<const char*>(bits));
    }
  }
  return text;
}

}  // namespace kc::ir
