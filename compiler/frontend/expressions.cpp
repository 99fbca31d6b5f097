// The walk over expressions, and those that name or choose objects.
#include <llvm/Support/SaveAndRestore.h>

#include "compiler/frontend/lowering.hpp"

namespace kc::frontend {

using namespace clang;
using llvm::SaveAndRestore;

namespace {

/// What a glvalue stands for, past the operators that pass their operand on.
const Expr* designator(const Expr* e) {
  e = e->IgnoreParenImpCasts();
  const auto* binary = dyn_cast<BinaryOperator>(e);
  if (binary && binary->isCommaOp()) return designator(binary->getRHS());
  if (binary && binary->isAssignmentOp()) return designator(binary->getLHS());
  const auto* unary = dyn_cast<UnaryOperator>(e);
  return unary && unary->isPrefix() ? designator(unary->getSubExpr()) : e;
}

}  // namespace

void FunctionLowering::locate(SourceLocation at, const Expr* subject) {
  if (!is_users(context_.getSourceManager(), at) || function_->isImplicit() || function_->isDefaulted()) return;
  b_.location = kernel_.locate(at, subject_text(subject));
}

std::string FunctionLowering::subject_text(const Expr* subject) const {
  if (!subject) return "";
  const auto* name = dyn_cast<DeclRefExpr>(subject->IgnoreParenImpCasts());
  if (name) return name->getDecl()->isImplicit() ? "" : name->getDecl()->getNameAsString();
  return short_text(context_, subject->getSourceRange());
}

Values FunctionLowering::undefined(const ir::Types& types) {
  Values values;
  for (const ir::Type type : types) values.push_back(b_.undefined(type));
  return values;
}

ir::Types FunctionLowering::parts_of(const Expr* e) const {
  return types_.parts(e->isGLValue() ? context_.VoidPtrTy : e->getType());
}

void FunctionLowering::refuse(Mistake mistake) {
  b_.emit(Op::Invalid, ir::Type::Void, {}, kernel_.defer(std::move(mistake)));
}

Values FunctionLowering::refuse(const Expr* e, Diagnostic diagnostic, std::string message) {
  refuse({diagnostic, std::move(message)});
  return undefined(parts_of(e));
}

Values FunctionLowering::evaluate(const Expr* e, Target target) {
  if (e->containsErrors() || e->isTypeDependent()) {
    kernel_.met_compile_error = true;
    b_.unreachable();
    return undefined(e->isTypeDependent() ? types_.parts(context_.VoidPtrTy) : parts_of(e));
  }
  const SaveAndRestore nesting(kernel_.nesting, kernel_.nesting + 1);
  if (kernel_.nesting > max_nesting) {
    refuse(nested_too_deeply());
    b_.unreachable();
  }
  if (!b_.reachable()) return undefined(parts_of(e));
  const SaveAndRestore location(b_.location);
  if (!b_.location || isa<BinaryOperator, UnaryOperator, DeclRefExpr, MemberExpr, CXXConstructExpr, CXXNewExpr,
                          CXXThrowExpr, CXXDeleteExpr, ExplicitCastExpr>(e))
    locate(e->getExprLoc());
  const bool builds = e->isPRValue() && types_.is_aggregate(e->getType());
  if (builds && !target) return temporary(e), Values{};
  if (e->isPRValue() && !builds && !types_.is_supported(e->getType()))
    return refuse(
        e, Diagnostic::Unsupported,
        fmt::format("a kernel cannot compute with '{}', which not every device has", types_.name(e->getType())));
  if (e->isPRValue() && types_.soft(e->getType()) == Soft::Half) return evaluate_half(e);
  return dispatch(e, builds ? target : nullptr);
}

Address FunctionLowering::address(const Expr* e) { return e->isGLValue() ? Address::from(evaluate(e)) : temporary(e); }

void FunctionLowering::discard(const Expr* e) { evaluate(e); }

const FieldDecl* FunctionLowering::bit_field_of(const Expr* glvalue) {
  const FieldDecl* field = glvalue->getSourceBitField();
  if (!field && glvalue->refersToBitField())
    refuse({Diagnostic::Unsupported, "a kernel cannot use a bit-field that is chosen by '?:' here: use 'if'"});
  // A lambda's copy of a structured binding is a whole number.
  const auto* name = field ? dyn_cast<DeclRefExpr>(designator(glvalue)) : nullptr;
  return name && captures_.contains(name->getDecl()) ? nullptr : field;
}

Values FunctionLowering::read(const Expr* glvalue) {
  const Expr* e = glvalue->IgnoreParens();
  const QualType type = e->getType();
  if (const auto* choice = dyn_cast<ConditionalOperator>(e);
      choice && choice->getTrueExpr()->isGLValue() && choice->getFalseExpr()->isGLValue()) {
    return conditional(choice->getCond(), types_.parts(type),
                       [&](bool taken) { return read(taken ? choice->getTrueExpr() : choice->getFalseExpr()); });
  }
  if (const auto* qualified = dyn_cast<ImplicitCastExpr>(e); qualified && qualified->getCastKind() == CK_NoOp)
    return read(qualified->getSubExpr());
  if (const auto* name = dyn_cast<DeclRefExpr>(e); name && fixed_.contains(name->getDecl()))
    return fixed_[name->getDecl()];
  const Address at = address(e);
  const SaveAndRestore location(b_.location);
  locate(e->getExprLoc());
  return load(at, type, bit_field_of(e));
}

void FunctionLowering::write(const Expr* glvalue, const Address& at, const Values& value) {
  store(at, glvalue->getType(), value, bit_field_of(glvalue));
}

Values FunctionLowering::full_expression(const Expr* e, Target target) {
  const std::size_t outer = cleanups_.size();
  Values value = evaluate(e, target);
  const auto first = cleanups_.begin() + static_cast<std::ptrdiff_t>(outer);
  std::vector<Cleanup> extended;
  std::copy_if(first, cleanups_.end(), std::back_inserter(extended),
               [](const Cleanup& c) { return c.outlives_expression; });
  cleanups_.erase(std::remove_if(first, cleanups_.end(), [](const Cleanup& c) { return c.outlives_expression; }),
                  cleanups_.end());
  run_cleanups(outer);
  cleanups_.resize(outer);
  llvm::append_range(cleanups_, extended);
  return value;
}

Values FunctionLowering::conditional(const Expr* test, const ir::Types& results, llvm::function_ref<Values(bool)> arm) {
  Node* condition = scalar(test);
  const SaveAndRestore depth(condition_depth_, condition_depth_ + 1);
  return b_.choose(condition, results, [&](bool taken) {
    Values values = arm(taken);
    return values.size() == results.size() ? values : undefined(results);  // The arm is a throw.
  });
}

Values FunctionLowering::lower_conditional(const AbstractConditionalOperator* e, Target target) {
  if (const auto* elvis = dyn_cast<BinaryConditionalOperator>(e)) {
    if (target) return refuse(e, Diagnostic::Unsupported, "a kernel cannot use 'a ?: b' on a class");
    Values common = evaluate(elvis->getCommon());
    opaque_[elvis->getOpaqueValue()] = std::move(common);
  }
  return conditional(e->getCond(), parts_of(e),
                     [&](bool taken) { return evaluate(taken ? e->getTrueExpr() : e->getFalseExpr(), target); });
}

Address FunctionLowering::this_address() {
  if (being_built_) return *being_built_;
  if (!captured_this_) return *self_;
  const Address field = moved(*self_, types_.offset(captured_this_));
  return captured_this_->getType()->isPointerType() ? Address::from(load(field, captured_this_->getType())) : field;
}

Address FunctionLowering::lower_name(const DeclRefExpr* e) {
  const ValueDecl* declaration = e->getDecl();
  if (const auto found = variables_.find(declaration); found != variables_.end()) return found->second;
  if (const FieldDecl* field = captures_.lookup(declaration); field && !e->isNonOdrUse())
    return field_address(*self_, field);
  if (const auto* binding = dyn_cast<BindingDecl>(declaration)) return address(binding->getBinding());
  return global_address(declaration);
}

Address FunctionLowering::dereference(const Expr* pointer) {
  const Address at = Address::from(evaluate(pointer));
  const QualType pointee = pointer->getType()->getPointeeType();
  if (isa<CXXThisExpr>(pointer->IgnoreParenImpCasts()) || pointee->isFunctionType()) return at;
  const SaveAndRestore location(b_.location);
  locate(pointer->getExprLoc(), pointer);
  return checked(at, types_.size(pointee));
}

Address FunctionLowering::lower_member(const MemberExpr* e) {
  const auto* field = dyn_cast<FieldDecl>(e->getMemberDecl());
  if (!field) {
    discard(e->getBase());
    return global_address(e->getMemberDecl());
  }
  return field_address(e->isArrow() ? dereference(e->getBase()) : address(e->getBase()), field);
}

Address FunctionLowering::lower_subscript(const ArraySubscriptExpr* e, bool is_checked) {
  if (!e->getBase()->getType()->isPointerType())
    return Address::from(refuse(e, Diagnostic::Unsupported, "a kernel cannot use vector types: use kc::Vec"));
  const Values left = evaluate(e->getLHS()), right = evaluate(e->getRHS());
  const bool base_first = e->getBase() == e->getLHS();
  const Address base = Address::from(base_first ? left : right);
  Node* index = convert(base_first ? right : left, e->getIdx()->getType(), context_.LongTy)[0];
  const std::int64_t size = types_.size(e->getType());
  locate(e->getExprLoc(), e->getBase());
  const ConstantArrayType* array = context_.getAsConstantArrayType(e->getBase()->IgnoreParenImpCasts()->getType());
  if (is_checked && array) index = b_.emit(Op::CheckIndex, ir::Type::I64, {index, b_.i64(array->getSExtSize())});
  const Address element = moved(base, b_.mul(index, b_.i64(size)));
  return is_checked && !array ? checked(element, size) : element;
}

// `&p[n]` and `&*p` touch nothing, and may point past the end.
Address FunctionLowering::address_of(const Expr* e) {
  e = e->IgnoreParens();
  if (const auto* subscript = dyn_cast<ArraySubscriptExpr>(e)) return lower_subscript(subscript, false);
  if (const auto* unary = dyn_cast<UnaryOperator>(e); unary && unary->getOpcode() == UO_Deref)
    return Address::from(evaluate(unary->getSubExpr()));
  return address(e);
}

Values FunctionLowering::lower_cast(const CastExpr* e, Target target) {
  const Expr* operand = e->getSubExpr();
  const QualType from = operand->getType(), to = e->getType();
  const auto unsupported = [&](const char* why) {
    return refuse(e, Diagnostic::Unsupported,
                  fmt::format("a kernel cannot cast '{}' to '{}'{}", types_.name(from), types_.name(to), why));
  };
  if (operand->isPRValue() && !types_.is_aggregate(from) && !types_.is_supported(from) && e->isEvaluatable(context_))
    return lower_constant(e, target);
  switch (e->getCastKind()) {
    case CK_LValueToRValue:
      if (!target) return read(operand);
      return copy(*target, address(operand), to), Values{};
    case CK_NoOp:
    case CK_UserDefinedConversion:
    case CK_ConstructorConversion:
    case CK_FunctionToPointerDecay: return evaluate(operand, target);
    case CK_BitCast:
    case CK_LValueBitCast: {
      const QualType source = e->isGLValue() ? from : from->getPointeeType(),
                     result = e->isGLValue() ? to : to->getPointeeType();
      if (source.isNull() || result.isNull()) return unsupported("");
      if (!source->isVoidType() && types_.holds_pointers(result) && !context_.hasSimilarType(source, result) &&
          b_.location)
        return unsupported(": a pointer cannot be made from bytes");
      if (!source->isVoidType() && types_.alignment(result) > types_.alignment(source) && b_.location &&
          types_.has_part(result, [&](QualType part) {
            return !part->isRecordType() && types_.alignment(part) > types_.alignment(source);
          }))
        return unsupported(", which may be misaligned: use std::memcpy");
      return evaluate(operand);
    }
    case CK_ToVoid: return discard(operand), Values{};
    case CK_ArrayToPointerDecay: {
      const Address array = address(operand);
      if (from->isIncompleteArrayType()) return array.parts();
      return {array.object, array.offset, array.offset, moved(array, types_.size(from)).offset};
    }
    case CK_NullToPointer:
    case CK_NullToMemberPointer: {
      discard(operand);
      return zero_parts(to);
    }
    case CK_DerivedToBase:
    case CK_UncheckedDerivedToBase:
    case CK_BaseToDerived: {
      const bool down = e->getCastKind() == CK_BaseToDerived;
      const QualType derived = down ? to : from;
      const CXXRecordDecl* record =
          (derived->isPointerType() ? derived->getPointeeType() : derived)->getAsCXXRecordDecl();
      if (down && !llvm::is_contained(kernel_.downcasts, record)) kernel_.downcasts.push_back(record);
      std::int64_t offset = 0;
      for (const CXXBaseSpecifier* base : e->path()) {
        if (base->isVirtual()) return unsupported(", a virtual base");
        offset += types_.offset(record, base->getType()->getAsCXXRecordDecl());
        record = base->getType()->getAsCXXRecordDecl();
      }
      const Address start = from->isPointerType() ? Address::from(evaluate(operand)) : address(operand);
      Node* shift = b_.i64(down ? -offset : offset);
      if (from->isPointerType() && e->getCastKind() != CK_UncheckedDerivedToBase &&
          !isa<CXXThisExpr>(operand->IgnoreParenImpCasts()))
        shift = b_.select(b_.compare(Op::Eq, start.object, b_.constant(ir::Type::Ptr, 0)), b_.i64(0), shift);
      const Address at = moved(start, shift);
      if (!target) return at.parts();
      return copy(*target, at, to), Values{};
    }
    case CK_LValueToRValueBitCast: {
      if (types_.holds_pointers(to) || types_.holds_pointers(from)) return unsupported("");
      const Address source = address(operand);
      if (types_.is_wide(from) && types_.is_wide(to)) {  // As values, so that neither need stay in memory.
        Values words = load(source, from);
        if (types_.soft(to) == Soft::Int128) return words;
        return {words[0], b_.binary(Op::And, words[1], b_.i64(0xFFFF))};
      }
      if (!target) return load(source, to);
      return copy(*target, source, to), Values{};
    }
    case CK_PointerToBoolean:
    case CK_MemberPointerToBoolean: {
      Node* value = scalar(operand);
      return {b_.compare(Op::Ne, value, b_.constant(value->type, from->isMemberDataPointerType() ? -1 : 0))};
    }
    case CK_IntegralCast:
    case CK_IntegralToBoolean:
    case CK_IntegralToFloating:
    case CK_FloatingToIntegral:
    case CK_FloatingToBoolean:
    case CK_FloatingCast:
    case CK_FloatingRealToComplex:
    case CK_FloatingComplexToReal:
    case CK_FloatingComplexCast:
      if (!types_.is_supported(from)) return discard(operand), undefined(parts_of(e));
      if (auto index = narrow_index(operand, to)) return *index;
      return convert(evaluate(operand), from, to);
    case CK_PointerToIntegral:
    case CK_IntegralToPointer: return unsupported(": addresses differ between devices");
    default: return unsupported("");
  }
}

Values FunctionLowering::dispatch(const Expr* e, Target target) {
  if (const auto* call = dyn_cast<CallExpr>(e)) return lower_call(call, target);
  if (const auto* conversion = dyn_cast<CastExpr>(e)) return lower_cast(conversion, target);
  if (const auto* choice = dyn_cast<AbstractConditionalOperator>(e)) return lower_conditional(choice, target);
  if (const auto* construction = dyn_cast<CXXConstructExpr>(e))
    return lower_construction(construction, *target), Values{};
  const auto same_as = [&](const Expr* inner) { return evaluate(inner, target); };
  const auto unsupported = [&](const char* what) {
    return refuse(e, Diagnostic::Unsupported, fmt::format("a kernel cannot use {}", what));
  };
  switch (e->getStmtClass()) {
    case Stmt::ParenExprClass:
    case Stmt::GenericSelectionExprClass:
    case Stmt::ChooseExprClass: return same_as(e->IgnoreParens());
    case Stmt::SubstNonTypeTemplateParmExprClass:
      return same_as(cast<SubstNonTypeTemplateParmExpr>(e)->getReplacement());
    case Stmt::CXXBindTemporaryExprClass: return same_as(cast<CXXBindTemporaryExpr>(e)->getSubExpr());
    case Stmt::CXXRewrittenBinaryOperatorClass: return same_as(cast<CXXRewrittenBinaryOperator>(e)->getSemanticForm());
    case Stmt::CompoundLiteralExprClass:
      if (e->isGLValue()) return temporary(cast<CompoundLiteralExpr>(e)->getInitializer()).parts();
      return same_as(cast<CompoundLiteralExpr>(e)->getInitializer());
    case Stmt::CXXDefaultArgExprClass: {
      const SaveAndRestore use(default_use_, default_use_ ? default_use_ : e);
      return same_as(cast<CXXDefaultArgExpr>(e)->getExpr());
    }
    case Stmt::CXXDefaultInitExprClass: {
      const SaveAndRestore use(default_use_, default_use_ ? default_use_ : e);
      const SaveAndRestore object(being_built_, aggregate_ ? aggregate_ : self_);
      return same_as(cast<CXXDefaultInitExpr>(e)->getExpr());
    }
    case Stmt::SourceLocExprClass:
      return constant_parts(cast<SourceLocExpr>(e)->EvaluateInContext(context_, default_use_), e->getType());
    case Stmt::ConstantExprClass:
      if (e->isPRValue() && cast<ConstantExpr>(e)->hasAPValueResult()) return lower_constant(e, target);
      return same_as(cast<ConstantExpr>(e)->getSubExpr());
    case Stmt::ExprWithCleanupsClass: return full_expression(cast<ExprWithCleanups>(e)->getSubExpr(), target);
    case Stmt::MaterializeTemporaryExprClass: {
      const auto* made = cast<MaterializeTemporaryExpr>(e);
      return temporary(made->getSubExpr(), made->getStorageDuration() != SD_FullExpression).parts();
    }
    case Stmt::OpaqueValueExprClass: {
      const auto* opaque = cast<OpaqueValueExpr>(e);
      return opaque_.contains(opaque) ? opaque_[opaque] : same_as(opaque->getSourceExpr());
    }
    case Stmt::DeclRefExprClass:
      return e->isGLValue() ? lower_name(cast<DeclRefExpr>(e)).parts() : lower_constant(e, target);
    case Stmt::MemberExprClass:
      return e->isGLValue() ? lower_member(cast<MemberExpr>(e)).parts() : lower_constant(e, target);
    case Stmt::ArraySubscriptExprClass: return lower_subscript(cast<ArraySubscriptExpr>(e), true).parts();
    case Stmt::CXXThisExprClass: return this_address().parts();
    case Stmt::StringLiteralClass: return string_address(cast<StringLiteral>(e)).parts();
    case Stmt::PredefinedExprClass: return string_address(cast<PredefinedExpr>(e)->getFunctionName()).parts();
    case Stmt::UnaryOperatorClass: return lower_unary(cast<UnaryOperator>(e));
    case Stmt::BinaryOperatorClass: return lower_binary(cast<BinaryOperator>(e), target);
    case Stmt::CompoundAssignOperatorClass: return lower_compound_assignment(cast<CompoundAssignOperator>(e));
    case Stmt::ArrayInitIndexExprClass: return {array_index_};
    case Stmt::ArrayInitLoopExprClass: return lower_array_copy(cast<ArrayInitLoopExpr>(e), *target), Values{};
    case Stmt::LambdaExprClass: return lower_closure(cast<LambdaExpr>(e), *target), Values{};
    case Stmt::CXXStdInitializerListExprClass:
      return lower_initializer_list(cast<CXXStdInitializerListExpr>(e), *target), Values{};
    case Stmt::CXXParenListInitExprClass: {
      auto* list = const_cast<CXXParenListInitExpr*>(cast<CXXParenListInitExpr>(e));
      return lower_list(e, list->getInitExprs(), list->getArrayFiller(), list->getInitializedFieldInUnion(), *target),
             Values{};
    }
    case Stmt::InitListExprClass: {
      const auto* list = cast<InitListExpr>(e);
      if (target && !list->isTransparent())
        return lower_list(e, list->inits(), list->getArrayFiller(), list->getInitializedFieldInUnion(), *target),
               Values{};
      if (list->getNumInits() == 2) return arguments({list->getInit(0), list->getInit(1)});  // A _Complex.
      if (list->getNumInits() == 1) return same_as(list->getInit(0));
      [[fallthrough]];
    }
    case Stmt::CXXNullPtrLiteralExprClass:
    case Stmt::ImplicitValueInitExprClass:
    case Stmt::CXXScalarValueInitExprClass: {
      if (target) zero(*target, e->getType());
      return zero_parts(e->getType());
    }
    case Stmt::CXXInheritedCtorInitExprClass: {
      const CXXConstructorDecl* inherited = cast<CXXInheritedCtorInitExpr>(e)->getConstructor();
      const Values& own = b_.function().body().parameters;
      Values passed = target->parts();
      passed.insert(passed.end(), own.begin() + std::ssize(passed), own.end());
      return refuse_callee(inherited, nullptr) ? Values{} : invoke(inherited, passed);
    }
    case Stmt::StmtExprClass: {
      Values value = undefined(parts_of(e));
      const CompoundStmt* body = cast<StmtExpr>(e)->getSubStmt();
      scoped([&] {
        for (const Stmt* item : body->body())
          item == body->body_back() && !e->getType()->isVoidType()
              ? void(value = same_as(cast<ValueStmt>(item)->getExprStmt()))
              : statement(item);
      });
      return value;
    }
    case Stmt::CXXNewExprClass: return lower_new(cast<CXXNewExpr>(e));
    case Stmt::CXXDeleteExprClass: return unsupported("'delete'");
    case Stmt::CXXThrowExprClass:
      if (!b_.location) return fail(ir::Fault::Thrown, "an exception");
      return unsupported("'throw': use assert, or write a status to an array");
    case Stmt::AtomicExprClass: return unsupported("std::atomic: use kc::atomic_add and its kin on an array");
    case Stmt::CXXTypeidExprClass: return unsupported("'typeid'");
    default: return lower_constant(e, target);
  }
}

}  // namespace kc::frontend
