// Building objects: lists, constructors, closures.
#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

/// The string that `e` initialises an array with, if it does.
const StringLiteral* string_in(const Expr* e) {
  e = e->IgnoreParens();
  if (const auto* member = dyn_cast<CXXDefaultInitExpr>(e)) return string_in(member->getExpr());
  if (const auto* list = dyn_cast<InitListExpr>(e); list && list->isStringLiteralInit())
    return string_in(list->getInit(0));
  return dyn_cast<StringLiteral>(e);
}

}  // namespace

void FunctionLowering::initialise(const Address& at, QualType type, const Expr* e, const FieldDecl* field) {
  if (isa<NoInitExpr>(e)) return;  // A designator that overrides part of an earlier initialiser leaves the rest.
  if (type->isReferenceType()) return store(at, type, address(e).parts());
  if (isa<ImplicitValueInitExpr>(e)) return zero(at, type, field);
  if (!types_.is_aggregate(type)) return store(at, type, evaluate(e), field);
  if (const StringLiteral* text = string_in(e)) return lower_string(text, type, at);
  evaluate(e, &at);
}

void FunctionLowering::build(const Expr* e, const Address& at) {
  if (const StringLiteral* text = string_in(e)) return lower_string(text, e->getType(), at);
  if (const auto* construction = dyn_cast<CXXConstructExpr>(e)) return lower_construction(construction, at);
  switch (e->getStmtClass()) {
    case Stmt::InitListExprClass: {
      const auto* list = cast<InitListExpr>(e);
      return lower_list(e, list->inits(), list->getArrayFiller(), list->getInitializedFieldInUnion(), at);
    }
    case Stmt::CXXParenListInitExprClass: {
      auto* list = const_cast<CXXParenListInitExpr*>(cast<CXXParenListInitExpr>(e));
      return lower_list(e, list->getInitExprs(), list->getArrayFiller(), list->getInitializedFieldInUnion(), at);
    }
    case Stmt::DesignatedInitUpdateExprClass:
      initialise(at, e->getType(), cast<DesignatedInitUpdateExpr>(e)->getBase());
      return build(cast<DesignatedInitUpdateExpr>(e)->getUpdater(), at);
    case Stmt::ImplicitValueInitExprClass:
    case Stmt::CXXScalarValueInitExprClass: return zero(at, e->getType());
    case Stmt::ArrayInitLoopExprClass: return lower_array_copy(cast<ArrayInitLoopExpr>(e), at);
    case Stmt::LambdaExprClass: return lower_closure(cast<LambdaExpr>(e), at);
    case Stmt::CXXStdInitializerListExprClass: return lower_initializer_list(cast<CXXStdInitializerListExpr>(e), at);
    case Stmt::CXXInheritedCtorInitExprClass: {
      const CXXConstructorDecl* inherited = cast<CXXInheritedCtorInitExpr>(e)->getConstructor();
      const Values& own = b_.function().body().parameters;
      Values passed = at.parts();
      passed.insert(passed.end(), own.begin() + std::ssize(passed), own.end());
      if (!refuse_callee(inherited, nullptr)) invoke(inherited, passed);
      return;
    }
    default: refuse_unknown(e);
  }
}

// The instances of a template share one literal, so its type may have the length of another's array.
void FunctionLowering::lower_string(const StringLiteral* text, QualType array, const Address& at) {
  const ConstantArrayType* type = context_.getAsConstantArrayType(array);
  if (!type) {
    refuse_unknown(text);
    return;
  }
  const QualType element = type->getElementType();
  const std::uint64_t length = std::min<std::uint64_t>(text->getLength(), type->getZExtSize());
  if (length > 0)
    copy(at, string_address(text),
         context_.getConstantArrayType(element, llvm::APInt(64, length), nullptr, ArraySizeModifier::Normal, 0));
  for_each_element(array, [&](Node*, Node* offset) { zero(moved(at, offset), element); }, length);
}

void FunctionLowering::lower_list(const Expr* e, llvm::ArrayRef<Expr*> items, const Expr* filler,
                                  const FieldDecl* union_field, const Address& at) {
  if (const clang::ArrayType* array = context_.getAsArrayType(e->getType())) {
    const QualType element = array->getElementType();
    for (std::int64_t i = 0; i < std::ssize(items); ++i)
      initialise(moved(at, i * types_.size(element)), element, items[i]);
    const auto fill = [&](Node*, Node* offset) {
      if (!filler) return zero(moved(at, offset), element);
      with_temporaries([&] { initialise(moved(at, offset), element, filler); });
    };
    return for_each_element(e->getType(), fill, std::ssize(items));
  }
  const CXXRecordDecl* record = e->getType()->getAsCXXRecordDecl();
  std::vector<Member> members = types_.members(record);
  if (record->isUnion()) {
    if (items.empty()) return zero(at, e->getType());
    members = union_field ? std::vector<Member>{{union_field->getType(), 0, union_field}} : std::vector<Member>{};
  }
  if (items.size() > members.size()) {
    refuse_unknown(e);
    return;
  }
  const SaveAndRestore object(aggregate_, std::optional(at));
  for (const auto& [i, member] : llvm::enumerate(members)) {
    if (i >= items.size()) {
      zero(moved(at, member.offset), member.type, member.field);
    } else if (member.type->isIncompleteArrayType() && types_.size(items[i]->getType()) > 0 &&
               !isa<ImplicitValueInitExpr>(items[i])) {
      refuse("a kernel cannot initialise a flexible array member");
    } else {
      initialise(moved(at, member.offset), member.type, items[i], member.field);
    }
  }
}

void FunctionLowering::lower_closure(const LambdaExpr* e, const Address& at) {
  for (const auto& [field, initialiser] : llvm::zip_equal(e->getLambdaClass()->fields(), e->capture_inits())) {
    const Address place = moved(at, types_.offset(field));
    if (field->hasCapturedVLAType()) {
      store(place, field->getType(), {bound_of(field->getCapturedVLAType())});
    } else if (initialiser) {
      initialise(place, field->getType(), initialiser);
    } else {
      refuse_unknown(e);
    }
  }
}

void FunctionLowering::lower_array_copy(const ArrayInitLoopExpr* e, const Address& at) {
  Values source = evaluate(e->getCommonExpr()->getSourceExpr());
  opaque_[e->getCommonExpr()] = std::move(source);
  for_each_element(e->getType(), [&](Node* index, Node* offset) {
    const SaveAndRestore current(array_index_, index);
    with_temporaries([&] { initialise(moved(at, offset), e->getSubExpr()->getType(), e->getSubExpr()); });
  });
}

void FunctionLowering::lower_construction(const CXXConstructExpr* e, const Address& at) {
  const CXXConstructorDecl* constructor = e->getConstructor();
  if (e->requiresZeroInitialization()) zero(at, e->getType());
  if (constructor->isCopyOrMoveConstructor() && (constructor->isTrivial() || is_view_class(constructor->getParent())))
    return copy(at, address(e->getArg(0)), e->getType());
  if (constructor->isTrivial() || refuse_callee(constructor, nullptr)) return;
  const std::function<void(const Address&, QualType)> construct = [&](const Address& object, QualType type) {
    if (const clang::ArrayType* array = context_.getAsArrayType(type))
      return for_each_element(type, [&](Node*, Node* offset) {
        // The temporaries of one element's default arguments end before the next element is built.
        with_temporaries([&] { construct(moved(object, offset), array->getElementType()); });
      });
    invoke(constructor, joined({object.parts(), arguments({e->getArgs(), e->getNumArgs()})}));
  };
  construct(at, e->getType());
}

void FunctionLowering::lower_initializer_list(const CXXStdInitializerListExpr* e, const Address& at) {
  const QualType type = e->getSubExpr()->getType();
  const Address array = address(e->getSubExpr());
  const Address first{array.object, array.offset, array.offset, moved(array, types_.size(type)).offset};
  const std::vector<Member> members = types_.members(e->getType()->getAsCXXRecordDecl());
  store(moved(at, members[0].offset), members[0].type, first.parts());
  store(moved(at, members[1].offset), members[1].type, {b_.i64(context_.getAsConstantArrayType(type)->getSExtSize())});
}

void FunctionLowering::lower_member_initialisers(const CXXConstructorDecl* constructor) {
  // The object becomes one of this class once its bases are built.
  bool has_tags = false;
  const auto store_tags = [&] {
    if (!std::exchange(has_tags, true)) store_class_tags(constructor->getParent());
  };
  for (const CXXCtorInitializer* initialiser : constructor->inits()) {
    const Expr* e = initialiser->getInit();
    if (initialiser->isAnyMemberInitializer()) {
      store_tags();
      const FieldDecl* field = initialiser->getAnyMember();
      Address at = *self_;
      if (const IndirectFieldDecl* path = initialiser->getIndirectMember())
        for (const NamedDecl* link : path->chain().drop_back()) at = moved(at, types_.offset(cast<FieldDecl>(link)));
      const SaveAndRestore object(aggregate_, std::optional(at));
      initialise(moved(at, types_.offset(field)), field->getType(), e, field);
    } else if (initialiser->isDelegatingInitializer()) {
      evaluate(e, &*self_);
    } else if (initialiser->isBaseVirtual()) {
      refuse("a kernel cannot build a class with a virtual base");
    } else {
      const Address at =
          moved(*self_, types_.offset(constructor->getParent(), initialiser->getBaseClass()->getAsCXXRecordDecl()));
      evaluate(e, &at);
    }
  }
  store_tags();
}

Values FunctionLowering::lower_new(const CXXNewExpr* e) {
  if (!e->getOperatorNew()->isReservedGlobalPlacementOperator() || e->isArray())
    return refuse(e, "a kernel cannot use 'new': use a variable, or kc::local");
  const Address at = Address::from(evaluate(e->getPlacementArg(0)));
  if (e->getInitializer()) initialise(checked(at, e->getAllocatedType()), e->getAllocatedType(), e->getInitializer());
  return at.parts();
}

}  // namespace kc::frontend
