#include "compiler/codegen/cuda/printf_call.hpp"

#include <fmt/core.h>

#include "compiler/ir/print_format.hpp"

namespace kc::cuda {
namespace {

std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    out += c == '%'    ? "%%"
           : c == '\n' ? "\\n"
           : is_plain  ? std::string(1, c)
                       : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return out;
}

std::string conversion(const ir::PrintPiece& piece) {
  std::string form = piece.specification;
  const char type = !form.empty() && form.back() >= 'a' ? form.back() : '\0';
  if (type) form.pop_back();
  switch (piece.kind) {
    case 'b': return "%s";
    case 'c': return "%c";
    case 'i': return fmt::format("%{}lld", form);
    case 'u': return fmt::format("%{}ll{}", form, type == 'x' ? 'x' : 'u');
    default:
      if (!type && form.find('.') == std::string::npos) form += piece.kind == 'f' ? ".9" : ".17";
      return fmt::format("%{}{}", form, type ? type : 'g');
  }
}

}  // namespace

Expression printf_call(const ir::Node& print, const std::vector<Expression>& operands) {
  std::string format;
  std::vector<Expression> arguments(1);
  for (const ir::PrintPiece& piece : ir::split_print_name(print.name)) {
    format += escaped(piece.text);
    if (!piece.kind) continue;
    format += conversion(piece);
    const Expression& value = operands[arguments.size() - 1];
    arguments.push_back(piece.kind == 'b' ? choice(value, {"\"true\""}, {"\"false\""})
                                          : cast(piece.kind == 'c'   ? "int"
                                                 : piece.kind == 'i' ? "i64"
                                                 : piece.kind == 'u' ? "u64"
                                                                     : "double",
                                                 value));
  }
  arguments[0].text = '"' + format + '"';
  return call("printf", arguments);
}

}  // namespace kc::cuda
