#include "compiler/codegen/cuda/expression.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

namespace kc::cuda {
namespace {

using ir::Bits;
using ir::Type;

bool is_small(std::int64_t value) { return value >= -INT32_MAX && value <= INT32_MAX; }

Expression literal(std::string text, Bits bits, std::string bare = "") {
  const Binding binding = text[0] == '-' || text[0] == '(' ? Binding::Unary : Binding::Primary;
  return {std::move(text), binding, bits, std::move(bare)};
}

Expression integer_constant(Type type, Bits bits) {
  const std::int64_t value = ir::as_signed(type, bits);
  const std::string digits = std::to_string(bits);
  if (ir::width_of(type) < 32) return literal(fmt::format("({}){}", type_text(type), digits), bits, digits);
  const char* suffix = type == Type::I64 ? "ull" : "u";
  if (value >= 0 && is_small(value)) return literal(digits + suffix, bits, digits);
  if (value < 0 && value >= -65536) return literal(fmt::format("({}){}", type_text(type), value), bits);
  return literal(fmt::format("{:#x}{}", bits, suffix), bits);
}

}  // namespace

std::string_view type_text(Type type) {
  constexpr std::array names{"char", "bool", "u8", "u16", "u32", "u64", "float", "double", "char*"};
  return names[static_cast<std::size_t>(type)];
}

std::string_view signed_type_text(Type type) {
  return type == Type::I64 ? "i64" : type == Type::I16 ? "i16" : type == Type::I8 ? "i8" : "i32";
}

std::optional<std::string> real_literal(Type type, Bits bits) {
  const double value = ir::as_real(type, bits);
  const bool single = type == Type::F32;
  if (value != 0 && !(single ? std::isnormal(ir::as_f32(bits)) : std::isnormal(value))) return std::nullopt;
  std::string text = single ? fmt::format("{}", ir::as_f32(bits)) : fmt::format("{}", value);
  // A compiler may read a float's digits as a double first, and round twice.
  double wide = 0;
  std::from_chars(text.data(), text.data() + text.size(), wide);
  if (ir::real_bits(type, wide) != bits) text = fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return single ? text + "f" : text;
}

Expression constant(Type type, Bits bits, Prelude& prelude) {
  if (type == Type::Ptr) return literal("(char*)nullptr", 0, "nullptr");
  if (type == Type::I1) return literal(bits ? "true" : "false", bits);
  if (ir::is_integer(type)) return integer_constant(type, bits);
  if (const auto text = real_literal(type, bits)) return literal(*text, bits);
  const char* suffix = type == Type::F64 ? "ull" : "u";
  return literal(fmt::format("{}<{}>({:#x}{})", prelude.use("kc_bits"), type_text(type), bits, suffix), bits);
}

Expression prefix(std::string_view symbol, const Expression& operand) {
  const bool would_merge = symbol == "-" && operand.text[0] == '-';
  return {std::string(symbol) + operand.within(would_merge ? Binding::Primary : Binding::Unary), Binding::Unary};
}

Expression cast(std::string_view type, const Expression& operand) { return prefix(fmt::format("({})", type), operand); }

Expression infix(const Expression& left, std::string_view symbol, Binding binding, const Expression& right) {
  const bool chains = binding == Binding::Product || binding == Binding::Sum;
  const Binding tighter = binding == Binding::Bitwise      ? Binding::Unary
                          : binding == Binding::Comparison ? Binding::Sum
                                                           : static_cast<Binding>(static_cast<int>(binding) - 1);
  // The left operand decides the type of a shift, so only the right may be bare.
  const std::string second = right.bare.empty() ? right.within(tighter) : right.bare;
  return {fmt::format("{} {} {}", left.within(chains ? binding : tighter), symbol, second), binding};
}

Expression call(std::string_view function, const std::vector<Expression>& arguments) {
  std::string text = fmt::format("{}(", function);
  for (const Expression& argument : arguments) text += (&argument == arguments.data() ? "" : ", ") + argument.text;
  return {text + ")"};
}

Expression choice(const Expression& condition, const Expression& chosen, const Expression& otherwise) {
  return {fmt::format("{} ? {} : {}", condition.within(Binding::Logic), chosen.within(Binding::Logic),
                      otherwise.within(Binding::Logic)),
          Binding::Choice};
}

Expression as_signed(Type type, const Expression& value) {
  if (value.constant && is_small(ir::as_signed(type, *value.constant))) {
    const std::string digits = std::to_string(ir::as_signed(type, *value.constant));
    return literal(type == Type::I64 ? digits + "ll" : digits, *value.constant, digits);
  }
  if (!value.constant && !value.bare.empty())
    return {fmt::format("({}){}", signed_type_text(type), value.bare), Binding::Unary, std::nullopt, value.bare};
  const Expression same_width = cast(signed_type_text(type), value);
  if (type == Type::I1) return prefix("-", same_width);
  return ir::width_of(type) < 32 ? cast("i32", same_width) : same_width;
}

Expression as_unsigned(Type type, const Expression& value) {
  if (ir::width_of(type) >= 32) return value;
  return value.constant ? integer_constant(Type::I32, *value.constant) : cast("u32", value);
}

}  // namespace kc::cuda
