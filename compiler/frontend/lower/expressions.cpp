// The walk over expressions, and those that name or choose objects.
#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;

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

/// Whether it evaluates each operand, in order, and changes nothing itself.
bool has_only_operands_effects(const Expr* e) {
  if (const auto* call = dyn_cast<CXXOperatorCallExpr>(e)) return is_lookup(call);
  if (const auto* binary = dyn_cast<BinaryOperator>(e)) return !binary->isAssignmentOp() && !binary->isLogicalOp();
  if (const auto* unary = dyn_cast<UnaryOperator>(e)) return !unary->isIncrementDecrementOp();
  if (isa<ExplicitCastExpr>(e)) return !e->getType()->isVariablyModifiedType();
  return isa<ParenExpr, ImplicitCastExpr, ArraySubscriptExpr, MemberExpr, MaterializeTemporaryExpr>(e);
}

/// Whether it is a volatile integer that another index may write, as in `while (*(volatile int*)&flag[0])`. In a loop,
/// such a read is made an atomic one, so that the loop can wait for that index.
bool is_volatile_poll(const ASTContext& context, const Expr* e) {
  const QualType type = e->getType();
  if (!type.isVolatileQualified() || type.isConstQualified() || !type->isIntegerType()) return false;
  if (const std::uint64_t bits = context.getTypeSize(type); bits != 32 && bits != 64) return false;
  if (const auto* name = dyn_cast<DeclRefExpr>(e))
    return name->getDecl()->getType()->isReferenceType() && !name->refersToEnclosingVariableOrCapture();
  if (const auto* element = dyn_cast<ArraySubscriptExpr>(e))
    return element->getBase()->IgnoreParenImpCasts()->getType()->isPointerType();
  const auto* unary = dyn_cast<UnaryOperator>(e);
  return isa<ExplicitCastExpr>(e) || (unary && unary->getOpcode() == UO_Deref);
}

/// For a function of some library: whether that is neither the standard library nor kernelc's.
bool is_third_party(const FunctionDecl* function) {
  const NamespaceDecl* outermost = nullptr;
  for (const DeclContext* scope = function; scope; scope = scope->getParent())
    if (scope->isNamespace()) outermost = cast<NamespaceDecl>(scope);
  return outermost && !is_users(function) && !llvm::is_contained({"std", "kc", "__gnu_cxx"}, outermost->getName());
}

/// The expression that `e` is another name for, if there is one.
const Expr* stands_for(const Expr* e) {
  if (const Expr* inner = e->IgnoreParens(); inner != e) return inner;  // Also _Generic and __extension__.
  if (const auto* argument = dyn_cast<SubstNonTypeTemplateParmExpr>(e)) return argument->getReplacement();
  if (const auto* element = dyn_cast<PackIndexingExpr>(e)) return element->getSelectedExpr();
  if (const auto* bound = dyn_cast<CXXBindTemporaryExpr>(e)) return bound->getSubExpr();
  if (const auto* rewritten = dyn_cast<CXXRewrittenBinaryOperator>(e)) return rewritten->getSemanticForm();
  if (const auto* name = dyn_cast<PredefinedExpr>(e)) return name->getFunctionName();
  const auto* list = dyn_cast<InitListExpr>(e);
  const bool is_single = list && (list->isTransparent() || (list->getNumInits() == 1 && e->getType()->isScalarType()));
  return is_single ? list->getInit(0) : nullptr;
}

}  // namespace

void FunctionLowering::locate(SourceLocation at, const Expr* subject) {
  last_place_ = at;
  if (!is_users(context_.getSourceManager(), at) || function_->isImplicit() || function_->isDefaulted()) return;
  b_.location = kernel_.locate(at, subject_text(subject));
}

std::string FunctionLowering::subject_text(const Expr* subject) const {
  if (!subject) return "";
  const auto* name = dyn_cast<DeclRefExpr>(subject->IgnoreParenImpCasts());
  if (name) return name->getDecl()->isImplicit() ? "" : name->getDecl()->getNameAsString();
  const auto* arrow = dyn_cast<CXXOperatorCallExpr>(subject->IgnoreParenImpCasts());
  if (arrow && arrow->getOperator() == OO_Arrow) return subject_text(arrow->getArg(0));
  return short_text(context_, subject->getSourceRange());
}

ir::Types FunctionLowering::parts_of(const Expr* e) const {
  return types_.parts(e->isGLValue() ? context_.VoidPtrTy : e->getType());
}

void FunctionLowering::refuse(Mistake mistake) {
  mistake.is_in_library = is_third_party(function_);
  if (mistake.is_in_library) mistake.notes.push_back({last_place_, "the library does that here"});
  b_.emit(Op::Invalid, ir::Type::Void, {}, kernel_.defer(std::move(mistake)));
}

Values FunctionLowering::refuse(const Expr* e, std::string message, Diagnostic diagnostic) {
  refuse({diagnostic, std::move(message)});
  return b_.undefined(parts_of(e));
}

Values FunctionLowering::refuse_unknown(const Expr* e) {
  return refuse(e, isa<AddrLabelExpr>(e)
                       ? "a kernel cannot take the address of a label"
                       : fmt::format("a kernel cannot use this kind of expression ({})", e->getStmtClassName()));
}

Values FunctionLowering::refuse_type(QualType type) {
  refuse(fmt::format("a kernel cannot compute with '{}', which not every device has", types_.name(type)));
  return b_.undefined(types_.parts(type));
}

Values FunctionLowering::evaluate(const Expr* e, Destination target) {
  if (e->containsErrors() || e->isTypeDependent()) {
    kernel_.met_compile_error = true;
    b_.unreachable();
    return b_.undefined(e->isTypeDependent() ? types_.parts(context_.VoidPtrTy) : parts_of(e));
  }
  const SaveAndRestore nesting(kernel_.nesting, kernel_.nesting + 1);
  if (kernel_.nesting > max_nesting) {
    refuse(nested_too_deeply());
    b_.unreachable();
  }
  if (!b_.reachable()) return b_.undefined(parts_of(e));
  const SaveAndRestore location(b_.location);
  if (!b_.location || isa<BinaryOperator, UnaryOperator, DeclRefExpr, MemberExpr, CXXConstructExpr, CXXNewExpr,
                          CXXThrowExpr, CXXDeleteExpr, ExplicitCastExpr, AddrLabelExpr>(e))
    locate(e->getExprLoc());
  const bool builds = e->isPRValue() && types_.is_aggregate(e->getType());
  // A discarded object is the last temporary of its full expression, and so the first to be destroyed.
  if (builds && !target && !isa<ExprWithCleanups>(e)) {
    temporary(e);
    return Values{};
  }
  if (target && e->isGLValue()) {
    copy(*target, address(e), e->getType());
    return Values{};
  }
  if (e->isPRValue() && !builds && !types_.is_supported(e->getType())) return refuse_type(e->getType());
  if (e->isPRValue() && types_.soft(e->getType()) == Soft::Half) return evaluate_half(e);
  return dispatch(e, builds ? target : nullptr);
}

Address FunctionLowering::address(const Expr* e) { return e->isGLValue() ? Address::from(evaluate(e)) : temporary(e); }

void FunctionLowering::discard(const Expr* e) {
  discarded_ = e->IgnoreParenCasts();
  evaluate(e);
}

// Unlike discard(), this checks no index on the way to a value that is not needed.
void FunctionLowering::keep_effects(const Expr* e) {
  if (isa<DeclRefExpr, CXXThisExpr, StringLiteral>(e)) return;
  if (!has_only_operands_effects(e)) return discard(e);
  for (const Stmt* operand : e->children()) keep_effects(cast<Expr>(operand));
}

const FieldDecl* FunctionLowering::bit_field_of(const Expr* glvalue) {
  const FieldDecl* field = glvalue->getSourceBitField();
  if (!field && glvalue->refersToBitField())
    refuse("a kernel cannot use a bit-field that is chosen by '?:' here: use 'if'");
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
  if (break_.label && is_volatile_poll(context_, e)) {
    Node* nothing = b_.constant(types_.scalar(type), 0);
    return {b_.emit(Op::AtomicAdd, nothing->type, {at.object, at.offset, nothing})};
  }
  return load(at, type, bit_field_of(e));
}

void FunctionLowering::write(const Expr* glvalue, const Address& at, const Values& value) {
  store(at, glvalue->getType(), value, bit_field_of(glvalue));
}

// Destroys the temporaries that `body` makes, except those that a reference keeps alive.
void FunctionLowering::with_temporaries(llvm::function_ref<void()> body) {
  const std::size_t outer = cleanups_.size();
  body();
  const auto ending = std::stable_partition(cleanups_.begin() + static_cast<std::ptrdiff_t>(outer), cleanups_.end(),
                                            std::mem_fn(&Cleanup::outlives_expression));
  const std::size_t kept = ending - cleanups_.begin();
  run_cleanups(kept);
  cleanups_.resize(kept);
}

Values FunctionLowering::full_expression(const Expr* e, Destination target) {
  Values value;
  with_temporaries([&] { value = evaluate(e, target); });
  return value;
}

Values FunctionLowering::conditional(const Expr* test, const ir::Types& results, llvm::function_ref<Values(bool)> arm) {
  Node* condition = scalar(test);
  const SaveAndRestore depth(condition_depth_, condition_depth_ + 1);
  return b_.choose(condition, results, [&](bool taken) {
    Values values = arm(taken);
    return values.size() == results.size() ? values : b_.undefined(results);  // The arm is a throw.
  });
}

Values FunctionLowering::lower_conditional(const AbstractConditionalOperator* e, Destination target) {
  if (const auto* elvis = dyn_cast<BinaryConditionalOperator>(e)) {
    if (target) return refuse(e, "a kernel cannot use 'a ?: b' on a class");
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
  if (const FieldDecl* field = captures_.lookup(declaration); field && !e->isNonOdrUse()) {
    if (!e->getType()->isVariableArrayType()) return field_address(*self_, field);
    return Address::from(
        refuse(e, fmt::format("a kernel cannot capture '{}', whose size is not a constant: use a kc::Array",
                              declaration->getNameAsString())));
  }
  if (const auto* binding = dyn_cast<BindingDecl>(declaration)) return address(binding->getBinding());
  return global_address(declaration);
}

Address FunctionLowering::dereference(const Expr* pointer) {
  const Address at = Address::from(evaluate(pointer));
  const QualType pointee = pointer->getType()->getPointeeType();
  if (isa<CXXThisExpr>(pointer->IgnoreParenImpCasts()) || pointee->isFunctionType()) return at;
  const SaveAndRestore location(b_.location);
  locate(pointer->getExprLoc(), pointer);
  return checked(at, pointee);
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
    return Address::from(refuse(e, "a kernel cannot use vectors of bool: use kc::Vec"));
  const Values left = evaluate(e->getLHS()), right = evaluate(e->getRHS());
  const bool base_first = e->getBase() == e->getLHS();
  const Address base = Address::from(base_first ? left : right);
  Node* index = convert(base_first ? right : left, e->getIdx()->getType(), context_.LongTy)[0];
  locate(e->getExprLoc(), e->getBase());
  const ConstantArrayType* array = context_.getAsConstantArrayType(e->getBase()->IgnoreParenImpCasts()->getType());
  if (is_checked && array) index = b_.emit(Op::CheckIndex, ir::Type::I64, {index, b_.i64(array->getSExtSize())});
  const Address element = moved(base, b_.mul(index, size_in_bytes(e->getType())));
  return is_checked && !array ? checked(element, e->getType()) : element;
}

// `&p[n]` and `&*p` touch nothing, and may point past the end.
Address FunctionLowering::address_of(const Expr* e) {
  e = e->IgnoreParens();
  if (const auto* subscript = dyn_cast<ArraySubscriptExpr>(e)) return lower_subscript(subscript, false);
  if (const auto* unary = dyn_cast<UnaryOperator>(e); unary && unary->getOpcode() == UO_Deref)
    return Address::from(evaluate(unary->getSubExpr()));
  addressed_ = e;
  return address(e);
}

Values FunctionLowering::lower_cast(const CastExpr* e, Destination target) {
  const Expr* operand = e->getSubExpr();
  const QualType from = operand->getType(), to = e->getType();
  const auto unsupported = [&](const char* why) {
    return refuse(e, fmt::format("a kernel cannot cast '{}' to '{}'{}", types_.name(from), types_.name(to), why));
  };
  if (operand->isPRValue() && !types_.is_aggregate(from) && !types_.is_supported(from) && e->isEvaluatable(context_))
    return lower_constant(e, target);
  if (isa<ExplicitCastExpr>(e)) evaluate_bounds(to);
  switch (e->getCastKind()) {
    case CK_LValueToRValue:
      if (!target) return read(operand);
      copy(*target, address(operand), to);
      return Values{};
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
          !types_.is_simd(result) && types_.has_part(result, [&](QualType part) {
            return !part->isRecordType() && types_.alignment(part) > types_.alignment(source);
          }))
        return unsupported(", which may be misaligned: use std::memcpy");
      return evaluate(operand);
    }
    case CK_ToVoid: discard(operand); return Values{};
    case CK_ArrayToPointerDecay: {
      const Address array = address(operand);
      if (from->isIncompleteArrayType()) return array.parts();
      return {array.object, array.offset, array.offset, moved(array, size_in_bytes(from)).offset};
    }
    case CK_NullToPointer:
    case CK_NullToMemberPointer: discard(operand); return zero_parts(to);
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
        shift = b_.select(b_.compare(Op::Eq, start.high, b_.i64(0)), b_.i64(0), shift);  // Only null has no room.
      const Address at = moved(start, shift);
      if (!target) return at.parts();
      copy(*target, at, to);
      return Values{};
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
      copy(*target, source, to);
      return Values{};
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
      if (!types_.is_supported(from)) {
        discard(operand);
        return b_.undefined(parts_of(e));
      }
      if (auto index = narrow_index(operand, to)) return *index;
      return convert(evaluate(operand), from, to);
    case CK_PointerToIntegral:
      // Each object counts as aligned, so a test of alignment sees only the offset in it.
      if (e == aligned_) return convert({evaluate(operand)[1]}, context_.LongTy, to);
      [[fallthrough]];
    case CK_IntegralToPointer: return unsupported(": addresses differ between devices");
    default: return unsupported("");
  }
}

Values FunctionLowering::lower_statement_expression(const StmtExpr* e, Destination target) {
  const Stmt* last = nullptr;
  for (const Stmt* item : e->getSubStmt()->body())
    if (!isa<NullStmt>(item) && !e->getType()->isVoidType()) last = item;
  Values value = b_.undefined(parts_of(e));
  scoped([&] {
    for (const Stmt* item : e->getSubStmt()->body()) {
      if (item == last) {
        value = evaluate(cast<ValueStmt>(item)->getExprStmt(), target);
      } else {
        statement(item);
      }
    }
  });
  return value;
}

// Handles the kinds of expression that can be either an aggregate or a value. The rest go to build() or lower_value().
// Both refuse what they do not know, so a target is never silently left uninitialised.
Values FunctionLowering::dispatch(const Expr* e, Destination target) {
  if (const Expr* inner = stands_for(e)) return evaluate(inner, target);
  if (const auto* call = dyn_cast<CallExpr>(e)) return lower_call(call, target);
  if (auto values = lower_simd(e, target)) return *values;
  if (const auto* conversion = dyn_cast<CastExpr>(e)) return lower_cast(conversion, target);
  if (const auto* choice = dyn_cast<AbstractConditionalOperator>(e)) return lower_conditional(choice, target);
  switch (e->getStmtClass()) {
    case Stmt::BinaryOperatorClass: return lower_binary(cast<BinaryOperator>(e), target);
    case Stmt::StmtExprClass: return lower_statement_expression(cast<StmtExpr>(e), target);
    case Stmt::ExprWithCleanupsClass: return full_expression(cast<ExprWithCleanups>(e)->getSubExpr(), target);
    case Stmt::CompoundLiteralExprClass: {
      const Expr* initialiser = cast<CompoundLiteralExpr>(e)->getInitializer();
      evaluate_bounds(e->getType());
      return e->isGLValue() ? temporary(initialiser).parts() : evaluate(initialiser, target);
    }
    case Stmt::CXXDefaultArgExprClass: {
      const SaveAndRestore use(default_use_, default_use_ ? default_use_ : e);
      return evaluate(cast<CXXDefaultArgExpr>(e)->getExpr(), target);
    }
    case Stmt::CXXDefaultInitExprClass: {
      const SaveAndRestore use(default_use_, default_use_ ? default_use_ : e);
      const SaveAndRestore object(being_built_, aggregate_);
      return evaluate(cast<CXXDefaultInitExpr>(e)->getExpr(), target);
    }
    case Stmt::ConstantExprClass: {
      const auto* constant = cast<ConstantExpr>(e);
      if (!constant->hasAPValueResult()) return evaluate(constant->getSubExpr(), target);
      const APValue value = constant->getAPValueResult();
      if (e->isPRValue()) return place_constant(value, e->getType(), target);
      return value.isLValue() ? constant_parts(value, context_.VoidPtrTy) : evaluate(constant->getSubExpr());
    }
    case Stmt::OpaqueValueExprClass: {
      const auto* opaque = cast<OpaqueValueExpr>(e);
      if (!target && opaque_.contains(opaque)) return opaque_[opaque];
      return opaque->isUnique() ? evaluate(opaque->getSourceExpr(), target) : refuse_unknown(e);
    }
    default: return target ? (build(e, *target), Values{}) : lower_value(e);
  }
}

Values FunctionLowering::lower_value(const Expr* e) {
  const auto unsupported = [&](const char* what) { return refuse(e, fmt::format("a kernel cannot use {}", what)); };
  switch (e->getStmtClass()) {
    case Stmt::IntegerLiteralClass:
    case Stmt::FloatingLiteralClass:
    case Stmt::ImaginaryLiteralClass:
    case Stmt::CharacterLiteralClass:
    case Stmt::CXXBoolLiteralExprClass:
    case Stmt::GNUNullExprClass:
    case Stmt::OffsetOfExprClass:
    case Stmt::SizeOfPackExprClass:
    case Stmt::TypeTraitExprClass:
    case Stmt::ArrayTypeTraitExprClass:
    case Stmt::ExpressionTraitExprClass:
    case Stmt::CXXNoexceptExprClass:
    case Stmt::ConceptSpecializationExprClass:
    case Stmt::RequiresExprClass: return lower_constant(e, nullptr);
    case Stmt::UnaryExprOrTypeTraitExprClass: return lower_sizeof(cast<UnaryExprOrTypeTraitExpr>(e));
    case Stmt::SourceLocExprClass:
      return constant_parts(cast<SourceLocExpr>(e)->EvaluateInContext(context_, default_use_), e->getType());
    case Stmt::MaterializeTemporaryExprClass: {
      const auto* made = cast<MaterializeTemporaryExpr>(e);
      return temporary(made->getSubExpr(), made->getStorageDuration() != SD_FullExpression).parts();
    }
    case Stmt::DeclRefExprClass:
      return e->isGLValue() ? lower_name(cast<DeclRefExpr>(e)).parts() : lower_constant(e, nullptr);
    case Stmt::MemberExprClass: {
      const auto* member = cast<MemberExpr>(e);
      if (e->isGLValue()) return lower_member(member).parts();
      const auto* enumerator = dyn_cast<EnumConstantDecl>(member->getMemberDecl());
      if (!enumerator) return refuse_unknown(e);
      keep_effects(member->getBase());
      return constant_parts(APValue(enumerator->getInitVal()), e->getType());
    }
    case Stmt::ArraySubscriptExprClass: return lower_subscript(cast<ArraySubscriptExpr>(e), true).parts();
    case Stmt::CXXThisExprClass: return this_address().parts();
    case Stmt::StringLiteralClass: return string_address(cast<StringLiteral>(e)).parts();
    case Stmt::UnaryOperatorClass: return lower_unary(cast<UnaryOperator>(e));
    case Stmt::CompoundAssignOperatorClass: return lower_compound_assignment(cast<CompoundAssignOperator>(e));
    case Stmt::ArrayInitIndexExprClass: return {array_index_};
    case Stmt::InitListExprClass: {
      const auto* list = cast<InitListExpr>(e);
      if (list->getNumInits() == 0) return zero_parts(e->getType());
      if (list->getNumInits() != 2 || !e->getType()->isAnyComplexType()) return refuse_unknown(e);
      return arguments({list->getInit(0), list->getInit(1)});
    }
    case Stmt::CXXNullPtrLiteralExprClass:
    case Stmt::ImplicitValueInitExprClass:
    case Stmt::CXXScalarValueInitExprClass: return zero_parts(e->getType());
    case Stmt::CXXNewExprClass: return lower_new(cast<CXXNewExpr>(e));
    case Stmt::CXXDeleteExprClass: return unsupported("'delete'");
    case Stmt::CXXThrowExprClass:
      if (lower_error_path(e)) return {};
      return b_.location ? unsupported("'throw' here") : fail(ir::Fault::Thrown, "an exception");
    case Stmt::AtomicExprClass: return unsupported("std::atomic: use kc::atomic_add and its kin on an array");
    case Stmt::CXXTypeidExprClass: return unsupported("'typeid'");
    default: return refuse_unknown(e);
  }
}

}  // namespace kc::frontend
