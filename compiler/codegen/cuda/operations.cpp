#include "compiler/codegen/cuda/operations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "compiler/ir/print_format.hpp"

namespace kc::cuda {
namespace {

using ir::Op;
using ir::Type;
using enum Binding;

/// What takes the place of a function of floats under fast_math. Each keeps the function's domain, and its results at
/// 0, infinity and NaN. The other functions stay NVIDIA's accurate ones.
struct Approximation {
  std::string_view function, replacement;
};

constexpr Approximation approximations[]{{"exp", "__expf"},     {"log", "__logf"}, {"log2", "__log2f"},
                                         {"log10", "__log10f"}, {"sin", "kc_sin"}, {"cos", "kc_cos"},
                                         {"pow", "kc_pow"}};

/// NVRTC may turn an approximate `a / b` into `a * (1 / b)`, and flush the reciprocal of a huge `b` to 0.
bool may_use_reciprocal(const ir::Node& division) {
  const ir::Node *dividend = division.operand(0), *divisor = division.operand(1);
  if (dividend->is_constant() && ir::as_f32(dividend->immediate) == 1) return true;
  return divisor->is_constant() && std::isnormal(1 / ir::as_f32(divisor->immediate));
}

class Operation {
 public:
  Operation(const ir::Node& node, const std::vector<Expression>& operands, Fidelity fidelity, Prelude& prelude)
      : node_(node), operands_(operands), fidelity_(fidelity), prelude_(prelude), from_(node.operand(0)->type) {}

  Expression write() const {
    const Expression& a = operands_[0];
    switch (node_.op) {
      case Op::Select: return choice(a, operands_[1], operands_[2]);
      case Op::Eq: return infix(a, "==", Comparison, operands_[1]);
      case Op::Ne: return infix(a, "!=", Comparison, operands_[1]);
      case Op::Lt:
      case Op::ULt: return infix(a, "<", Comparison, operands_[1]);
      case Op::Le:
      case Op::ULe: return infix(a, "<=", Comparison, operands_[1]);
      case Op::SLt: return infix(signed_(0), "<", Comparison, signed_(1));
      case Op::SLe: return infix(signed_(0), "<=", Comparison, signed_(1));
      case Op::SExt: return sign_extended();
      case Op::SToF: return converted(signed_(0));
      case Op::Trunc:
      case Op::ZExt:
      case Op::UToF:
      case Op::FCast: return converted(a);
      case Op::FToS:
        if (from_ == Type::F32 && node_.type == Type::I32) return converted(helper("kc_to_int"));
        return converted(to_integer("kc_to_signed", signed_type_text(node_.type)));
      case Op::FToU:
        if (node_.type == Type::I1) return converted(to_integer("kc_to_unsigned", "u32"));
        return to_integer("kc_to_unsigned", type_text(node_.type));
      case Op::Bitcast: return call(fmt::format("{}<{}>", prelude_.use("kc_bits"), type_text(node_.type)), {a});
      case Op::FromHalf: return helper("kc_from_half");
      case Op::ToHalf: return helper("kc_to_half");
      default: break;
    }
    if (ir::is_float(from_)) return real();
    if (from_ == Type::I1 && (node_.op == Op::And || node_.op == Op::Or || node_.op == Op::Xor)) return logic();
    return ir::width_of(from_) < 32 ? converted(integer()) : integer();
  }

 private:
  Expression signed_(std::size_t i) const { return as_signed(from_, operands_[i]); }
  Expression unsigned_(std::size_t i) const { return as_unsigned(from_, operands_[i]); }
  Expression number(ir::Bits value) const { return constant(Type::I32, value, prelude_); }
  Expression helper(std::string_view name) const { return call(prelude_.use(name), operands_); }

  /// The type that integers of the operands' width are computed in.
  std::string_view word() const { return from_ == Type::I64 ? "u64" : "u32"; }

  Expression converted(const Expression& value) const {
    return cast(type_text(node_.type), node_.type == Type::I1 ? infix(value, "&", Bitwise, number(1)) : value);
  }

  Expression sign_extended() const {
    Expression wide = converted(signed_(0));
    if (ir::width_of(node_.type) >= 32) wide.bare = signed_(0).text;
    return wide;
  }

  Expression to_integer(std::string_view function, std::string_view type) const {
    return call(fmt::format("{}<{}{}>", prelude_.use(function), type, node_.type == Type::I1 ? ", 1" : ""), operands_);
  }

  Expression logic() const {
    const Expression &a = operands_[0], &b = operands_[1];
    if (node_.op != Op::Xor) return infix(a, node_.op == Op::And ? "&&" : "||", Logic, b);
    return b.constant == 1U ? prefix("!", a) : infix(a, "!=", Comparison, b);
  }

  Expression add() const {
    const auto addend = operands_[1].constant;
    const std::int64_t value = addend ? ir::as_signed(from_, *addend) : 0;
    if (addend == 0U) return unsigned_(0);
    if (value < 0 && value >= -INT32_MAX) return infix(unsigned_(0), "-", Sum, number(-value));
    return infix(unsigned_(0), "+", Sum, unsigned_(1));
  }

  Expression shift(const Expression& value, std::string_view symbol) const {
    const ir::Bits mask = ir::width_of(from_) - 1;
    const auto count = operands_[1].constant;
    return infix(value, symbol, Bitwise,
                 count ? number(*count & mask) : infix(operands_[1], "&", Bitwise, number(mask)));
  }

  Expression divide(std::string_view symbol, std::string_view function, bool is_signed) const {
    const Expression a = is_signed ? signed_(0) : unsigned_(0), b = is_signed ? signed_(1) : unsigned_(1);
    const auto divisor = operands_[1].constant;
    if (!divisor || *divisor == 0 || *divisor == ir::mask_of(from_))
      return call(fmt::format("{}<{}>", prelude_.use(function), word()), {a, b});
    const Expression result = infix(a, symbol, Product, b);
    return is_signed ? cast(word(), result) : result;
  }

  Expression leading_zeros() const {
    if (from_ == Type::I64) return cast("u64", call("__clzll", {signed_(0)}));
    const Expression count = cast("u32", call("__clz", {cast("i32", operands_[0])}));
    return from_ == Type::I32 ? count : infix(count, "-", Sum, number(32 - ir::width_of(from_)));
  }

  /// Of type word(). The bits above the width are left for the caller to drop.
  Expression integer() const {
    switch (node_.op) {
      case Op::Add: return add();
      case Op::Sub: return infix(unsigned_(0), "-", Sum, unsigned_(1));
      case Op::Mul: return infix(unsigned_(0), "*", Product, unsigned_(1));
      case Op::SDiv: return divide("/", "kc_sdiv", true);
      case Op::UDiv: return divide("/", "kc_udiv", false);
      case Op::SRem: return divide("%", "kc_srem", true);
      case Op::URem: return divide("%", "kc_urem", false);
      case Op::And: return infix(operands_[0], "&", Bitwise, operands_[1]);
      case Op::Or: return infix(operands_[0], "|", Bitwise, operands_[1]);
      case Op::Xor: return infix(operands_[0], "^", Bitwise, operands_[1]);
      case Op::Shl: return shift(unsigned_(0), "<<");
      case Op::LShr: return shift(unsigned_(0), ">>");
      case Op::AShr: return cast(word(), shift(signed_(0), ">>"));
      case Op::SMin: return cast(word(), call("min", {signed_(0), signed_(1)}));
      case Op::SMax: return cast(word(), call("max", {signed_(0), signed_(1)}));
      case Op::UMin: return call("min", {unsigned_(0), unsigned_(1)});
      case Op::UMax: return call("max", {unsigned_(0), unsigned_(1)});
      case Op::AddSat: return helper("kc_add_sat");
      case Op::SubSat: return helper("kc_sub_sat");
      case Op::MulSat: return helper("kc_mul_sat");
      case Op::PopCount: return cast(word(), call(from_ == Type::I64 ? "__popcll" : "__popc", operands_));
      case Op::LeadingZeros: return leading_zeros();
      case Op::TrailingZeros:
        return cast(word(), call(fmt::format("{}<{}>", prelude_.use("kc_ctz"), ir::width_of(from_)), operands_));
      default: KC_UNREACHABLE(fmt::format("{} is no operation on integers", ir::info(node_.op).text));
    }
  }

  /// Arithmetic or a maths function, whose operands and result are floats of one type.
  Expression real() const {
    const bool approximates = fidelity_.fast_math && node_.type == Type::F32;
    const auto library = [&](std::string_view name) {
      return call(fmt::format("{}{}", name, node_.type == Type::F32 ? "f" : ""), operands_);
    };
    switch (node_.op) {
      case Op::Add: return infix(operands_[0], "+", Sum, operands_[1]);
      case Op::Sub: return infix(operands_[0], "-", Sum, operands_[1]);
      case Op::Mul: return infix(operands_[0], "*", Product, operands_[1]);
      case Op::Div:
        if (approximates && !may_use_reciprocal(node_)) return helper("kc_divide");
        return infix(operands_[0], "/", Product, operands_[1]);
      // The GPU's own neg and abs are free as part of the next instruction, but leave the sign of a NaN open.
      case Op::Neg: return fidelity_.keeps_nan_sign ? helper("kc_neg") : prefix("-", operands_[0]);
      case Op::Abs: return fidelity_.keeps_nan_sign ? helper("kc_abs") : library("fabs");
      case Op::CopySign: return fidelity_.keeps_nan_sign ? helper("kc_copysign") : library("copysign");
      case Op::FTrunc: return library("trunc");
      case Op::Sqrt:
      case Op::Fma:
      case Op::Floor:
      case Op::Ceil:
      case Op::Rint:
      case Op::Round: return library(ir::info(node_.op).text);
      case Op::FMin: return fidelity_.fast_math ? library("fmin") : helper("kc_fmin");
      case Op::FMax: return fidelity_.fast_math ? library("fmax") : helper("kc_fmax");
      case Op::Math: {
        const std::string_view name = ir::math_functions()[node_.immediate].name;
        const auto* const found = std::ranges::find(approximations, name, &Approximation::function);
        if (!approximates || found == std::end(approximations)) return library(name);
        return found->replacement.starts_with("kc_") ? helper(found->replacement) : call(found->replacement, operands_);
      }
      default: KC_UNREACHABLE(fmt::format("{} is no operation on floats", ir::info(node_.op).text));
    }
  }

  const ir::Node& node_;
  const std::vector<Expression>& operands_;
  Fidelity fidelity_;
  Prelude& prelude_;
  Type from_;
};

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
  if (form.starts_with('%')) return form;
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

bool ignores_nan_sign(Op op) {
  constexpr std::array arithmetic{Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Fma,  Op::Sqrt, Op::Math,
                                  Op::Eq,  Op::Ne,  Op::Lt,  Op::Le,  Op::FToS, Op::FToU};
  return std::ranges::count(arithmetic, op) != 0;
}

Expression operation(const ir::Node& node, const std::vector<Expression>& operands, Fidelity fidelity,
                     Prelude& prelude) {
  return Operation(node, operands, fidelity, prelude).write();
}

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
