// The functions that kernelc's headers mark with KC_BUILTIN.
#include <llvm/ADT/StringSwitch.h>

#include "compiler/frontend/lowering.hpp"
#include "compiler/ir/print_format.hpp"

namespace kc::frontend {

using namespace clang;

Address FunctionLowering::handle_address(const Address& handle) {
  Node* object = b_.load(ir::Type::Ptr, handle.object, handle.offset);
  Node* offset = b_.load(ir::Type::I64, handle.object, moved(handle, ir::view_offset_offset).offset);
  return {object, offset, offset, offset};
}

Values FunctionLowering::lower_atomic(const CallExpr* e, llvm::StringRef name) {
  const Op op = llvm::StringSwitch<Op>(name)
                    .Case("atomic_add", Op::AtomicAdd)
                    .Case("atomic_min", Op::AtomicMin)
                    .Case("atomic_max", Op::AtomicMax)
                    .Case("atomic_exchange", Op::AtomicSwap)
                    .Default(Op::AtomicCas);
  Values operands = arguments({e->getArgs(), e->getNumArgs()});
  operands.erase(operands.begin() + 2, operands.begin() + 4);  // The reference's bounds.
  const bool is_unsigned = (op == Op::AtomicMin || op == Op::AtomicMax) && e->getType()->isUnsignedIntegerType();
  return {b_.emit(op, types_.scalar(e->getType()), operands, is_unsigned)};
}

// An index on its way into the lambda's parameter, whose type limits the shape.
std::optional<Values> FunctionLowering::narrow_index(const Expr* e, QualType to) {
  const auto* call = dyn_cast<CallExpr>(e);
  const llvm::StringRef name = call ? builtin_name(call->getDirectCallee()) : "";
  if ((name != "launch_index" && name != "shape_index") || !to->isIntegerType() || types_.size(to) >= 8)
    return std::nullopt;
  const ir::Type narrow = types_.scalar(to);
  const bool is_signed = types_.is_signed(to);
  const std::int64_t limit = is_signed ? signed_max(narrow) : static_cast<std::int64_t>(mask_of(narrow));
  const Values v = name == "launch_index" ? evaluate(e) : arguments({call->getArgs(), call->getNumArgs()});
  if (name == "launch_index") {
    kernel_.module.index_limits[v[0]->immediate] = limit;
  } else {
    b_.emit(Op::Require, ir::Type::Void, {b_.compare(Op::SLe, v[1], b_.i64(limit + 1)), v[1], b_.i64(limit)},
            static_cast<std::uint64_t>(ir::Fault::IndexType));
  }
  return Values{b_.emit(Op::Trunc, narrow, {v[0]}, is_signed)};
}

Values FunctionLowering::lower_print(const CallExpr* e) {
  const auto literal = [](const Expr* x) { return dyn_cast<StringLiteral>(x->IgnoreParenImpCasts()); };
  const auto unsupported = [&](const std::string& why) {
    return refuse(e, Diagnostic::Unsupported, "kc::print: " + why);
  };
  if (!literal(e->getArg(0))) return unsupported("in a kernel the format must be a string literal");
  if (e->getNumArgs() > 33) return unsupported("one call in a kernel prints at most 32 values");
  std::string kinds;
  std::vector<std::string> texts;
  Values operands;
  for (const Expr* item : llvm::drop_begin(e->arguments())) {
    QualType type = item->getType();
    texts.push_back(literal(item) ? literal(item)->getString().str() : "");
    if (literal(item)) {
      kinds += 's';
      continue;
    }
    const CXXRecordDecl* record = type->getAsCXXRecordDecl();
    const auto conversions = record ? record->getVisibleConversionFunctions()
                                    : llvm::iterator_range<CXXRecordDecl::conversion_iterator>({}, {});
    const auto* conversion = conversions.empty() ? nullptr : dyn_cast<CXXConversionDecl>(*conversions.begin());
    if (conversion && refuse_callee(conversion, item)) return {};
    if (conversion) type = conversion->getReturnType();  // A Const, or a half.
    if (!type->isRealType() && !type->isEnumeralType())
      return unsupported(fmt::format("a kernel prints numbers and string literals, not '{}'", types_.name(type)));
    const Values value = conversion ? invoke(conversion, address(item).parts()) : read(item);
    const bool is_real = type->isFloatingType();
    kinds += type->isBooleanType()                                    ? 'b'
             : context_.hasSameUnqualifiedType(type, context_.CharTy) ? 'c'
             : is_real                                                ? (types_.size(type) == 4 ? 'f' : 'd')
             : types_.is_signed(type)                                 ? 'i'
                                                                      : 'u';
    operands.push_back(convert(value, type, is_real ? context_.DoubleTy : context_.LongTy)[0]);
  }
  std::vector<ir::PrintPiece> pieces;
  try {
    pieces = ir::split_format(literal(e->getArg(0))->getString(), kinds);
  } catch (const std::invalid_argument& error) {
    return unsupported(error.what());
  }
  for (std::size_t i = 0; i < kinds.size(); ++i)
    if (kinds[i] == 's') pieces[i] = {pieces[i].text + texts[i]};
  b_.emit(Op::Print, ir::Type::Void, operands, 0, ir::print_name(pieces));
  return {};
}

std::optional<Values> FunctionLowering::lower_kc_builtin(const CallExpr* e, const FunctionDecl* callee, Target target) {
  const llvm::StringRef name = builtin_name(callee);
  if (name.empty()) return std::nullopt;
  const auto all = [&] { return arguments({e->getArgs(), e->getNumArgs()}); };
  const auto self = [&] {
    const Expr* object = cast<CXXMemberCallExpr>(e)->getImplicitObjectArgument();
    return handle_address(Address::from(evaluate(object)));
  };
  if (name.starts_with("atomic_")) return lower_atomic(e, name);
  if (name == "print") return lower_print(e);
  if (name == "shape_index") return Values{all()[0]};
  if (name == "in_kernel") return Values{b_.boolean(true)};
  if (name == "from_half") return Values{b_.emit(Op::FromHalf, ir::Type::F32, all())};
  if (name == "to_half") return Values{b_.emit(Op::ToHalf, ir::Type::I16, all())};
  if (name == "launch_index") {
    const std::uint64_t axis = callee->getTemplateSpecializationArgs()->get(0).getAsIntegral().getZExtValue();
    return Values{b_.function().leaf(Op::LaunchIndex, ir::Type::I64, axis)};
  }
  if (name == "check_index") {
    const Values v = all();
    return Values{b_.emit(Op::CheckIndex, ir::Type::I64, {v[0], v[1]}, v[2]->immediate)};
  }
  if (name == "require") {
    Values v = all();
    const std::uint64_t fault = v[1]->immediate;
    v.erase(v.begin() + 1);
    b_.emit(Op::Require, ir::Type::Void, v, fault);
    return Values{};
  }
  if (name == "handle_element") {
    const Address origin = self();
    const Values v = all();
    return Values{origin.object, b_.add(origin.offset, v[0]), b_.add(origin.offset, v[1]), b_.add(origin.offset, v[2])};
  }
  if (name == "handle_distance") {
    const Address first = self();
    return Values{distance(first, handle_address(address(e->getArg(0))))};
  }
  if (name == "private") {
    const Values v = all();
    Node* bytes = b_.binary(Op::MulSat, v[0], v[1]);
    const auto alignment = std::min(v[2]->integer(), ir::max_alignment);
    b_.store(target->object, target->offset,
             b_.emit(Op::Private, ir::Type::Ptr, {bytes}, alignment, std::string(local_array_name)));
    b_.store(target->object, moved(*target, ir::view_offset_offset).offset, b_.i64(0));
    return Values{};
  }
  return std::nullopt;
}

}  // namespace kc::frontend
