// kc::print, and C's printf with a literal format. Both become a Print.
#include <llvm/Support/Regex.h>

#include "compiler/frontend/lower/lowering.hpp"
#include "compiler/ir/print_format.hpp"

namespace kc::frontend {

using namespace clang;

Values FunctionLowering::lower_print(BuiltinCall& call) {
  const CallExpr* e = call.e;
  const auto literal = [](const Expr* x) { return dyn_cast<StringLiteral>(x->IgnoreParenImpCasts()); };
  const auto unsupported = [&](const std::string& why) { return refuse(e, "kc::print: " + why); };
  // The arguments are references, which are all bound before any is read. A literal becomes part of the format.
  std::vector<Values>& places = call.operands.emplace();
  for (const Expr* item : e->arguments()) places.push_back(literal(item) ? Values{} : address(item).parts());
  if (!literal(e->getArg(0))) return unsupported("in a kernel the format must be a string literal");
  if (e->getNumArgs() > 33) return unsupported("one call in a kernel prints at most 32 values");
  std::string kinds;
  std::vector<std::string> texts;
  Values operands;
  for (const auto& [item, place] : llvm::drop_begin(llvm::zip_equal(e->arguments(), places))) {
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
    if (types_.soft(type) == Soft::Int128) return unsupported("print a 128-bit integer as two halves");
    if (!type->isRealType() && !type->isEnumeralType())
      return unsupported(fmt::format("a kernel prints numbers and string literals, not '{}'", types_.name(type)));
    const Values value = conversion ? invoke(conversion, place) : load(Address::from(place), type);
    const bool is_real = type->isFloatingType();
    kinds += type->isBooleanType()                                    ? 'b'
             : context_.hasSameUnqualifiedType(type, context_.CharTy) ? 'c'
             : is_real                                                ? (types_.size(type) <= 4 ? 'f' : 'd')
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

Values FunctionLowering::lower_printf(BuiltinCall& call, llvm::StringRef name) {
  const CallExpr* e = call.e;
  const bool is_used = e != discarded_;
  const std::vector<Values>& values = operands(call);
  const auto unsupported = [&](const std::string& why) { return refuse(e, fmt::format("{}: {}", name.str(), why)); };
  const auto literal = [&](unsigned i) { return e->getArg(i)->tryEvaluateString(context_); };
  if (is_used) return unsupported("in a kernel it has no result");
  const bool has_format = name == "printf";
  const std::optional<std::string> format = has_format ? literal(0) : name == "puts" ? "%s\n" : "%c";
  if (!format) return unsupported("in a kernel the format must be a string literal");

  static const llvm::Regex conversion("^%([-+ #0]*)([0-9]*)(\\.[0-9]*)?(hh|h|ll|l|L|z|j|t)?([diuoxXeEfFgGaAcs])");
  std::vector<ir::PrintPiece> pieces(1);
  Values printed;
  unsigned next = has_format ? 1 : 0;
  for (llvm::StringRef rest = *format; !rest.empty();) {
    if (rest.front() != '%' || rest.starts_with("%%")) {
      pieces.back().text += rest.front();
      rest = rest.drop_front(rest.front() == '%' ? 2 : 1);
      continue;
    }
    llvm::SmallVector<llvm::StringRef> parts;
    if (!conversion.match(rest, &parts))
      return unsupported("a kernel cannot print with '%p', '%n', '*' or an unknown conversion");
    if (next == e->getNumArgs()) return unsupported("the format has more conversions than there are values");
    rest = rest.drop_front(parts[0].size());
    const std::string form = "%" + parts[1].str() + parts[2].str() + parts[3].str();
    const char letter = parts[5][0];
    const QualType type = e->getArg(next)->getType();
    const Values& value = values[next++];
    if (letter == 's') {
      const std::optional<std::string> text = literal(next - 1);
      if (!text) return unsupported("in a kernel '%s' takes only a string literal");
      pieces.back().text += ir::format_like_printf(form + 's', text->c_str());
      continue;
    }
    const bool is_real = llvm::StringRef("eEfFgGaA").contains(letter), is_signed = letter == 'd' || letter == 'i';
    if (is_real ? !type->isRealFloatingType() : !type->isIntegralOrEnumerationType() || types_.is_wide(type))
      return unsupported(fmt::format("'{}' does not fit a '{}'", parts[0].str(), types_.name(type)));
    const unsigned bits = parts[4] == "hh" || letter == 'c' ? 8 : parts[4] == "h" ? 16 : parts[4].empty() ? 32 : 64;
    const QualType read = is_real ? context_.DoubleTy : context_.getIntTypeForBitwidth(bits, is_signed);
    printed.push_back(convert(convert(value, type, read), read, is_real ? context_.DoubleTy : context_.LongTy)[0]);
    pieces.back().kind = is_real ? 'd' : letter == 'c' ? 'c' : is_signed ? 'i' : 'u';
    pieces.back().specification = form + (is_real || letter == 'c' ? "" : "ll") + letter;
    pieces.emplace_back();
  }
  if (printed.size() > 32) return unsupported("one call in a kernel prints at most 32 values");
  b_.emit(Op::Print, ir::Type::Void, printed, 0, ir::print_name(pieces));
  return b_.undefined(parts_of(e));
}

}  // namespace kc::frontend
