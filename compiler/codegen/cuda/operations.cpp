#include "compiler/codegen/cuda/operations.hpp"

#include <fmt/core.h>

namespace kc::cuda {
namespace {

using ir::Op;
using ir::Type;
using enum Binding;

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
      case Op::Trunc: return converted(a);
      case Op::SExt: return sign_extended();
      case Op::SToF: return converted(signed_(0));
      case Op::ZExt:
      case Op::UToF:
      case Op::FCast: return converted(a);
      case Op::FToS: return converted(to_integer("kc_to_signed", signed_type_text(node_.type)));
      case Op::FToU:
        if (node_.type == Type::I1) return converted(to_integer("kc_to_unsigned", "u32"));
        return to_integer("kc_to_unsigned", type_text(node_.type));
      case Op::Bitcast: return call(fmt::format("{}<{}>", prelude_.use("kc_bits"), type_text(node_.type)), {a});
      case Op::FromHalf: return call(prelude_.use("kc_from_half"), {a});
      case Op::ToHalf: return call(prelude_.use("kc_to_half"), {a});
      default: break;
    }
    if (ir::is_float(from_)) return real_operation(node_, operands_, fidelity_, prelude_);
    if (from_ == Type::I1 && (node_.op == Op::And || node_.op == Op::Or || node_.op == Op::Xor)) return logic();
    return ir::width_of(from_) < 32 ? converted(integer()) : integer();
  }

 private:
  Expression signed_(std::size_t i) const { return as_signed(from_, operands_[i]); }
  Expression unsigned_(std::size_t i) const { return as_unsigned(from_, operands_[i]); }
  Expression number(ir::Bits value) const { return constant(Type::I32, value, prelude_); }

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

  Expression to_integer(std::string_view helper, std::string_view type) const {
    return call(fmt::format("{}<{}{}>", prelude_.use(helper), type, node_.type == Type::I1 ? ", 1" : ""), operands_);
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

  Expression divide(std::string_view symbol, std::string_view helper, bool is_signed) const {
    const Expression a = is_signed ? signed_(0) : unsigned_(0), b = is_signed ? signed_(1) : unsigned_(1);
    const auto divisor = operands_[1].constant;
    if (!divisor || *divisor == 0 || *divisor == ir::mask_of(from_))
      return call(fmt::format("{}<{}>", prelude_.use(helper), word()), {a, b});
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
      case Op::AddSat: return call(prelude_.use("kc_add_sat"), operands_);
      case Op::SubSat: return call(prelude_.use("kc_sub_sat"), operands_);
      case Op::MulSat: return call(prelude_.use("kc_mul_sat"), operands_);
      case Op::PopCount: return cast(word(), call(from_ == Type::I64 ? "__popcll" : "__popc", operands_));
      case Op::LeadingZeros: return leading_zeros();
      case Op::TrailingZeros:
        return cast(word(), call(fmt::format("{}<{}>", prelude_.use("kc_ctz"), ir::width_of(from_)), operands_));
      default: KC_UNREACHABLE(fmt::format("{} is no operation on integers", ir::info(node_.op).text));
    }
  }

  const ir::Node& node_;
  const std::vector<Expression>& operands_;
  Fidelity fidelity_;
  Prelude& prelude_;
  Type from_;
};

}  // namespace

Expression operation(const ir::Node& node, const std::vector<Expression>& operands, Fidelity fidelity,
                     Prelude& prelude) {
  return Operation(node, operands, fidelity, prelude).write();
}

}  // namespace kc::cuda
