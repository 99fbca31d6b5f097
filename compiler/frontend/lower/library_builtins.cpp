// The compiler's builtins and the C functions that have no body. The rest of the standard library is lowered from its
// own source.
#include <cmath>
#include <cstring>
#include <numeric>

#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;
using ir::Type;

namespace {

std::optional<Op> exact_maths(llvm::StringRef name) {
  if (name == "fabs") return Op::Abs;
  if (name == "trunc") return Op::FTrunc;
  if (name == "nearbyint") return Op::Rint;
  const bool is_spelt_alike =
      llvm::is_contained({"sqrt", "fma", "copysign", "floor", "ceil", "rint", "round", "fmin", "fmax"}, name);
  return is_spelt_alike ? ir::find_op(name) : std::nullopt;
}

/// The host's own function in long double, of one argument or two.
using HostMaths = long double (*)(long double, long double);

template <class Function>
long double apply_to(Function function, long double x, long double y) {
  if constexpr (std::is_invocable_v<Function, long double>) {
    return function(x);
  } else {
    return function(x, y);
  }
}

HostMaths host_maths(llvm::StringRef name) {
#define KC_MATH(function, ...) \
  if (name == #function) return [](long double x, long double y) { return apply_to(::function##l, x, y); };
#include "compiler/ir/math_functions.def"
  return nullptr;
}

/// Whether the compiler or a system header declares it. A function that only the user declares is the user's own,
/// whatever its name.
bool is_from_library(const FunctionDecl* function) {
  return function->getBuiltinID() || llvm::any_of(function->redecls(), [](const Decl* d) { return !is_users(d); });
}

/// Whether `name` is `base`, or its form for float or long double.
bool is_form_of(llvm::StringRef name, llvm::StringRef base) {
  return name.consume_front(base) && (name.empty() || name == "f" || name == "l");
}

/// What a pointer pointed to before it became a void*.
QualType pointee_of(const Expr* pointer) {
  QualType type = pointer->IgnoreParenImpCasts()->getType();
  if (!type->isArrayType()) type = type->getPointeeType();
  return type.isNull() ? type : QualType(type->getBaseElementTypeUnsafe(), 0);
}

bool leads_to_pointers(const TypeModel& types, const Expr* pointer) {
  return !pointee_of(pointer).isNull() && types.holds_pointers(pointee_of(pointer));
}

/// The type of a variable that holds pointers, if a cast such as (void*) hides that `pointer` leads to one. In
/// private memory a pointer is four values, so it cannot be copied or cleared as bytes.
QualType hidden_holder(const TypeModel& types, const Expr* pointer, const Address& at) {
  const auto* conversion = dyn_cast<ExplicitCastExpr>(pointer->IgnoreParenImpCasts());
  if (!conversion || at.object->op != Op::Private) return {};
  const Expr* inner = conversion->getSubExpr();
  return leads_to_pointers(types, inner) ? pointee_of(inner) : hidden_holder(types, inner, at);
}

}  // namespace

Node* emit_maths(ir::Builder& b, llvm::StringRef name, const std::function<Values()>& operands, Type type) {
  if (type == Type::F32 && !name.consume_back("f")) return nullptr;
  if (const auto op = exact_maths(name)) return b.emit(*op, type, operands());
  const auto function = ir::find_math_function(name);
  return function ? b.emit(Op::Math, type, operands(), *function) : nullptr;
}

Values FunctionLowering::fail(ir::Fault fault, const std::string& text) {
  b_.emit(Op::Require, Type::Void, {b_.boolean(false)}, static_cast<std::uint64_t>(fault), text);
  return {};
}

std::optional<Values> FunctionLowering::lower_maths(BuiltinCall& call, llvm::StringRef name) {
  const CallExpr* e = call.e;
  if (e->getNumArgs() == 0 || !e->getArg(0)->getType()->isRealFloatingType() || e->getType()->isVoidType())
    return std::nullopt;
  if (types_.soft(e->getArg(0)->getType()) != Soft::No) return std::nullopt;
  const Type type = types_.scalar(e->getArg(0)->getType());
  const auto all = [&] { return all_operands(call); };
  if (Node* value = emit_maths(b_, name, all, type)) return Values{value};
  if (type == Type::F32 && !name.consume_back("f")) return std::nullopt;
  if (name != "lround" && name != "llround" && name != "lrint" && name != "llrint") return std::nullopt;
  return Values{b_.emit(Op::FToS, Type::I64, {b_.emit(name.ends_with("round") ? Op::Round : Op::Rint, type, all())})};
}

// A function of constants in long double, as in std::acos(-1.0L), is computed by the host's own library.
std::optional<Values> FunctionLowering::lower_extended_maths(BuiltinCall& call, llvm::StringRef name) {
  const CallExpr* e = call.e;
  if (types_.soft(e->getType()) != Soft::Extended) return std::nullopt;
  if (!host_maths(name)) name.consume_back("l");
  const HostMaths function = host_maths(name);
  std::array<long double, 2> numbers{};
  if (!function || support_function(name.str() + "l") || e->getNumArgs() > numbers.size()) return std::nullopt;
  constexpr std::size_t bytes = 10;
  if (!llvm::all_of(e->arguments(), [](const Expr* x) { return x->isPRValue() && x->getType()->isRealType(); }))
    return std::nullopt;
  Values given;
  for (const auto& [argument, operand] : llvm::zip(e->arguments(), operands(call)))
    llvm::append_range(given, convert(operand, argument->getType(), e->getType()));
  if (!llvm::all_of(given, std::mem_fn(&Node::is_constant))) {
    const FunctionDecl* series = support_function("extended_" + name.str(), "soft");
    if (series && series->getNumParams() == e->getNumArgs()) return invoke(series, given);
    if (series) return std::nullopt;
    return refuse(e, fmt::format("kernels have no '{}' in long double: convert its arguments to double", name.str()));
  }
  for (std::size_t i = 0; i < e->getNumArgs(); ++i)
    std::memcpy(&numbers[i], std::array{given[2 * i]->immediate, given[2 * i + 1]->immediate}.data(), bytes);
  const long double result = function(numbers[0], numbers[1]);
  std::array<std::int64_t, 2> words{};
  std::memcpy(words.data(), &result, bytes);
  return Values{b_.i64(words[0]), b_.i64(words[1])};
}

std::optional<Values> FunctionLowering::lower_float_test(BuiltinCall& call, llvm::StringRef name) {
  const CallExpr* e = call.e;
  if (e->getNumArgs() == 0 || !e->getArg(e->getNumArgs() - 1)->getType()->isRealFloatingType()) return std::nullopt;
  if (!name.starts_with("is") && !name.starts_with("signbit") && name != "fpclassify") return std::nullopt;
  const Soft soft = types_.soft(e->getArg(e->getNumArgs() - 1)->getType());
  Values v = all_operands(call);
  if (soft == Soft::Extended && e->getNumArgs() == 2) {
    v = {call_soft("order", v)[0], b_.real(Type::F32, 0)};
  } else if (soft == Soft::Extended) {
    v[v.size() - 2] = call_soft("likeness", Values(v.end() - 2, v.end()))[0];
    v.pop_back();
  }
  Node *first = v.front(), *x = v.back();
  const auto less = [&](Node* a, Node* b) { return b_.compare(Op::Lt, a, b); };
  const auto is_nan = [&](Node* a) { return b_.compare(Op::Ne, a, a); };
  Node* magnitude = b_.emit(Op::Abs, x->type, {x});
  Node* finite = less(magnitude, b_.real(x->type, INFINITY));
  Node* infinite = b_.compare(Op::Eq, magnitude, b_.real(x->type, INFINITY));
  const double least = soft == Soft::Half ? 0x1p-14 : x->type == Type::F32 ? 0x1p-126 : 0x1p-1022;
  Node* normal = b_.binary(Op::And, finite, b_.compare(Op::Le, b_.real(x->type, least), magnitude));
  const Type word = ir::integer_of_size(size_of(x->type));
  Node* negative = b_.compare(Op::SLt, b_.emit(Op::Bitcast, word, {x}), b_.constant(word, 0));
  if (name == "fpclassify") {
    Node* small = b_.select(b_.compare(Op::Eq, x, b_.real(x->type, 0)), v[4], v[3]);
    return Values{b_.select(is_nan(x), v[0], b_.select(infinite, v[1], b_.select(normal, v[2], small)))};
  }
  if (name == "isinf_sign" || name == "isinff" || name == "isinfl") {
    const auto integer = [&](int value) { return b_.constant(Type::I32, value); };
    return Values{b_.select(infinite, b_.select(negative, integer(-1), integer(1)), integer(0))};
  }
  Node* answer = is_form_of(name, "signbit") ? negative
                 : is_form_of(name, "isnan") ? is_nan(x)
                 : name == "isinf"           ? infinite
                 : name == "isfinite"        ? finite
                 : name == "isnormal"        ? normal
                 : name == "isless"          ? less(first, x)
                 : name == "isgreater"       ? less(x, first)
                 : name == "islessequal"     ? b_.compare(Op::Le, first, x)
                 : name == "isgreaterequal"  ? b_.compare(Op::Le, x, first)
                 : name == "islessgreater"   ? b_.binary(Op::Or, less(first, x), less(x, first))
                 : name == "isunordered"     ? b_.binary(Op::Or, is_nan(first), is_nan(x))
                                             : nullptr;
  if (!answer) return std::nullopt;
  return convert({answer}, context_.BoolTy, e->getType());
}

std::optional<Values> FunctionLowering::lower_bits(BuiltinCall& call, llvm::StringRef name) {
  if (const llvm::StringRef count = name.rtrim('l'); count == "popcount" || count == "clz" || count == "ctz") {
    Node* x = operands(call)[0][0];
    return Values{b_.resize(b_.emit(*ir::find_op(count), x->type, {x}), Type::I32, false)};
  }
  return name.consume_back("_overflow") ? lower_checked_arithmetic(call, name) : std::nullopt;
}

// 128 bits hold the exact result. Only a product of two unsigned numbers can need all of them.
std::optional<Values> FunctionLowering::lower_checked_arithmetic(BuiltinCall& call, llvm::StringRef name) {
  const CallExpr* e = call.e;
  const auto kind = name.contains("add") ? BO_Add : name.contains("sub") ? BO_Sub : BO_Mul;
  const QualType a = e->getArg(0)->getType(), b = e->getArg(1)->getType(), exact = context_.Int128Ty,
                 result = e->getArg(2)->getType()->getPointeeType();
  if (llvm::any_of(std::array{a, b, result}, [&](QualType t) { return !types_.is_supported(t) || types_.is_wide(t); }))
    return std::nullopt;
  const Values x = convert(operands(call)[0], a, exact), y = convert(operands(call)[1], b, exact);
  const Values whole = operate(kind, x, exact, y, exact), kept = convert(whole, exact, result);
  store(checked(Address::from(operands(call)[2]), result), result, kept);
  Node* differs = operate(BO_NE, convert(kept, result, exact), exact, whole, exact)[0];
  if (kind != BO_Mul || types_.is_signed(a) || types_.is_signed(b)) return Values{differs};
  return Values{b_.binary(Op::Or, differs, b_.compare(Op::Ne, whole[1], b_.i64(0)))};
}

// memcpy and memmove, in units of the objects that are copied, so that those can leave memory and can hold pointers.
Values FunctionLowering::lower_memory_copy(BuiltinCall& call) {
  const CallExpr* e = call.e;
  const Address to = Address::from(operands(call)[0]), from = Address::from(operands(call)[1]);
  Node* bytes = operands(call)[2][0];
  const QualType target = pointee_of(e->getArg(0)), source = pointee_of(e->getArg(1));
  const auto is_known = [](QualType type) { return !type.isNull() && !type->isIncompleteType(); };
  QualType unit = context_.UnsignedCharTy;
  const QualType holder = hidden_holder(types_, e->getArg(0), to), other = hidden_holder(types_, e->getArg(1), from);
  const auto is_holder = [&](QualType type) { return !type.isNull() && context_.hasSameUnqualifiedType(type, holder); };
  if (!holder.isNull() && (is_holder(other) || (is_holder(source) && from.object->op == Op::Private)) &&
      bytes->is_constant() && bytes->integer() % types_.size(holder) == 0) {
    unit = holder;
  } else if (is_known(target) && is_known(source)) {
    const bool whole = bytes->is_constant() ? bytes->integer() % types_.size(target) == 0 : !b_.location;
    if (context_.hasSameUnqualifiedType(target, source) && whole) {
      unit = target;
    } else if (types_.holds_pointers(target) || types_.holds_pointers(source)) {
      return refuse(e, "a kernel cannot copy the bytes of a pointer or a view");
    } else if (bytes->is_constant()) {
      const std::int64_t word = std::gcd(std::gcd<std::int64_t>(bytes->integer(), 8),
                                         std::min(types_.alignment(target), types_.alignment(source)));
      unit = context_.getIntTypeForBitwidth(8 * word, 0);
    }
  }
  const std::int64_t size = types_.size(unit);
  Node* count = b_.binary(Op::UDiv, bytes, b_.i64(size));
  const bool may_overlap = e->getDirectCallee()->getName().ends_with("memmove");
  Node* goes_up = may_overlap ? b_.compare(Op::SLt, b_.i64(0), distance(to, from)) : b_.boolean(false);
  b_.choose(goes_up, {}, [&](bool backwards) {
    const auto copy_unit = [&](Node* i) {
      Node* offset = b_.mul(backwards ? b_.sub(b_.add(count, b_.i64(-1)), i) : i, b_.i64(size));
      const Address reading = checked(moved(from, offset), unit);
      copy(checked(moved(to, offset), unit), reading, unit);
    };
    if (count->is_constant() && count->immediate <= 16) {
      for (std::int64_t i = 0; i < count->integer(); ++i) copy_unit(b_.i64(i));
    } else {
      b_.repeat(count, copy_unit);
    }
    return Values{};
  });
  return to.parts();
}

// Bytes that are set to zero make null pointers.
Values FunctionLowering::lower_memory_fill(BuiltinCall& call) {
  const CallExpr* e = call.e;
  if (leads_to_pointers(types_, e->getArg(0)))
    return refuse(e, "a kernel cannot set the bytes of a pointer or a view: assign {} to it");
  const Values passed = all_operands(call);
  const Address to = Address::from(passed);
  Node *value = passed[4], *bytes = passed[5];
  invoke(support_function("memset"), passed);
  const QualType holder = hidden_holder(types_, e->getArg(0), to);
  if (holder.isNull() || !value->is_constant() || value->immediate != 0) return to.parts();
  const std::int64_t size = types_.size(holder);
  b_.repeat(b_.binary(Op::UDiv, bytes, b_.i64(size)),
            [&](Node* i) { zero(checked(moved(to, b_.mul(i, b_.i64(size))), holder), holder); });
  return to.parts();
}

// The builtins that have no C function of the same name. They are recognised only with the prefix "__builtin_".
std::optional<Values> FunctionLowering::lower_compiler_builtin(BuiltinCall& call, llvm::StringRef name) {
  const CallExpr* e = call.e;
  if (name == "is_constant_evaluated") return Values{b_.boolean(false)};
  if (name == "addressof" || name.starts_with("expect") || name == "unpredictable" || name == "launder" ||
      name == "assume_aligned")
    return operands(call)[0];
  if (name == "constant_p") {
    call.leave_unevaluated();
    Expr::EvalResult known;
    return e->EvaluateAsRValue(known, context_) ? constant_parts(known.Val, e->getType())
                                                : Values{b_.constant(Type::I32, 0)};
  }
  if (name == "assume") {
    call.leave_unevaluated();
    return Values{};
  }
  if (name == "prefetch") {  // Its address may be out of bounds.
    for (const Expr* argument : e->arguments()) keep_effects(argument);
    call.leave_unevaluated();
    return Values{};
  }
  if (name == "unreachable") return fail(ir::Fault::Unreached, "reached code that is marked unreachable");
  return std::nullopt;
}

std::optional<Values> FunctionLowering::lower_library_builtin(BuiltinCall& call, const FunctionDecl* callee,
                                                              Destination target) {
  const CallExpr* e = call.e;
  if (!callee->getIdentifier() || !is_from_library(callee)) return std::nullopt;
  llvm::StringRef name = callee->getName();
  if (name.consume_front("__throw_")) return fail(ir::Fault::Thrown, "std::" + name.rsplit("_fmt").first.str());
  if (callee->getBuiltinID() && callee->isInStdNamespace())  // Clang gives std::move and the like no body.
    return operands(call)[0];
  if (name == "__glibcxx_assert_fail") return fail(ir::Fault::Assertion, "a precondition of the standard library");
  if (callee->hasBody() && is_users(callee->getDefinition())) return std::nullopt;
  const bool is_builtin = name.consume_front("__builtin_");
  // glibc gives the C++ overloads of strchr and its kin their C names as labels.
  const bool is_c = is_builtin || callee->isExternC() || callee->hasAttr<AsmLabelAttr>();
  // The host runs a C function's own body too, unless that is a hint of glibc's for inlining.
  if (is_c && callee->hasBody() && !callee->getDefinition()->hasAttr<GNUInlineAttr>()) return std::nullopt;
  if (auto values = is_c || callee->isInStdNamespace() ? lower_extended_maths(call, name) : std::nullopt) return values;
  if (!is_c) return std::nullopt;

  if (name == "printf" || name == "puts" || name == "putchar") return lower_printf(call, name);
  if (auto values = is_builtin ? lower_simd_builtin(call, name, target) : std::nullopt) return values;
  if (name == "free") {  // Libraries free a buffer that they may have allocated.
    b_.choose(b_.compare(Op::Eq, operands(call)[0][0], b_.constant(Type::Ptr, 0)), {},
              [&](bool is_null) { return is_null ? Values{} : refuse(e, "a kernel cannot allocate or free memory"); });
    return Values{};
  }
  // A library that asks how many threads it may start is told one, as inside a parallel region.
  if (name == "omp_get_max_threads" && !b_.location) return Values{b_.constant(Type::I32, 1)};
  if (name == "__assert_fail") {
    const auto* text = dyn_cast<StringLiteral>(e->getArg(0)->IgnoreParenImpCasts());
    return fail(ir::Fault::Assertion, text ? text->getString().str() : "");
  }
  if (auto values = is_builtin ? lower_compiler_builtin(call, name) : std::nullopt) return values;
  if (name == "memcpy" || name == "memmove") return lower_memory_copy(call);
  if (name == "memset" && support_function(name)) return lower_memory_fill(call);
  if (llvm::all_of(e->arguments(), [&](const Expr* x) { return x->isEvaluatable(context_); }) &&
      e->isEvaluatable(context_)) {
    call.leave_unevaluated();
    return lower_constant(e, target);
  }
  if (is_form_of(name, "nan")) return convert({b_.real(Type::F32, NAN)}, context_.FloatTy, e->getType());
  const auto points_to_pointers = [](const Expr* x) {
    return !pointee_of(x).isNull() && pointee_of(x)->isPointerType();
  };
  if (name == "memcmp" && points_to_pointers(e->getArg(0)) && points_to_pointers(e->getArg(1)))  // As in std::equal.
    name = "compare_pointers";
  if (name == "memcmp" && llvm::any_of(e->arguments(), [&](const Expr* x) { return leads_to_pointers(types_, x); }))
    return refuse(e, "a kernel cannot compare the bytes of a pointer or a view: use ==");
  if (auto values = lower_maths(call, name)) return values;
  if (auto values = lower_float_test(call, name)) return values;
  if (auto values = is_builtin ? lower_bits(call, name) : std::nullopt) return values;
  if (name == "abs" || name == "labs" || name == "llabs") {
    Node* x = operands(call)[0][0];
    return Values{b_.binary(Op::SMax, x, b_.sub(b_.constant(x->type, 0), x))};
  }
  if (const FunctionDecl* support = support_function(name)) return invoke(support, all_operands(call), target);
  return std::nullopt;
}

}  // namespace kc::frontend
