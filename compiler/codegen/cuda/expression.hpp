// C++ expressions as text, with no more parentheses than a reader wants.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "compiler/codegen/cuda/prelude.hpp"
#include "compiler/ir/type.hpp"

namespace kc::cuda {

/// Tightest first. C++ ranks the operators within Bitwise and within Logic, but readers do not.
enum class Binding : std::uint8_t { Primary, Unary, Product, Sum, Bitwise, Comparison, Logic, Choice };

struct Expression {
  std::string text;
  Binding binding = Binding::Primary;
  std::optional<ir::Bits> constant = std::nullopt;
  std::string bare = {};  ///< If not empty, a shorter text that means the same beside a value of the type.

  /// The text, in parentheses if it binds more loosely than `loosest`.
  std::string within(Binding loosest) const { return binding > loosest ? "(" + text + ")" : text; }

  /// The text for an assignment to a variable of the type.
  const std::string& assigned() const { return bare.empty() ? text : bare; }
};

/// The type of variables. That of an integer is unsigned.
std::string_view type_text(ir::Type type);

/// The signed type of the same width.
std::string_view signed_type_text(ir::Type type);

/// A literal with exactly these bits, if there is one.
std::optional<std::string> real_literal(ir::Type type, ir::Bits bits);

Expression constant(ir::Type type, ir::Bits bits, Prelude& prelude);
Expression prefix(std::string_view symbol, const Expression& operand);
Expression cast(std::string_view type, const Expression& operand);
Expression infix(const Expression& left, std::string_view symbol, Binding binding, const Expression& right);
Expression call(std::string_view function, const std::vector<Expression>& arguments);
Expression choice(const Expression& condition, const Expression& chosen, const Expression& otherwise);

/// An integer as the i32, or for 64 bits the i64, that has its signed value.
Expression as_signed(ir::Type type, const Expression& value);

/// An integer as a u32, or for 64 bits a u64. C++ would promote a narrow one to int, which can overflow.
Expression as_unsigned(ir::Type type, const Expression& value);

}  // namespace kc::cuda
