// Building objects: lists, constructors, closures.
#include <llvm/Support/SaveAndRestore.h>

#include "compiler/frontend/lowering.hpp"

namespace kc::frontend {

using namespace clang;
using llvm::SaveAndRestore;

void FunctionLowering::initialise(const Address& at, QualType type, const Expr* e, const FieldDecl* field) {
  if (type->isReferenceType()) return store(at, type, address(e).parts());
  if (!types_.is_aggregate(type)) return store(at, type, evaluate(e), field);
  if (const auto* text = dyn_cast<StringLiteral>(e->IgnoreParens())) return copy(at, string_address(text), type);
  if (e->isGLValue()) return copy(at, address(e), type);
  evaluate(e, &at);
}

void FunctionLowering::lower_list(const Expr* e, llvm::ArrayRef<Expr*> items, const Expr* filler,
                                  const FieldDecl* union_field, const Address& at) {
  if (const clang::ArrayType* array = context_.getAsArrayType(e->getType())) {
    const QualType element = array->getElementType();
    if (const auto* list = dyn_cast<InitListExpr>(e); list && list->isStringLiteralInit())
      return initialise(at, e->getType(), items[0]);
    for (std::int64_t i = 0; i < std::ssize(items); ++i)
      initialise(moved(at, i * types_.size(element)), element, items[i]);
    const auto fill = [&](Node*, Node* offset) {
      filler ? initialise(moved(at, offset), element, filler) : zero(moved(at, offset), element);
    };
    return for_each_element(e->getType(), fill, std::ssize(items));
  }
  const CXXRecordDecl* record = e->getType()->getAsCXXRecordDecl();
  std::vector<Member> members = types_.members(record);
  if (record->isUnion()) {
    if (!union_field || items.empty()) return zero(at, e->getType());
    members = {{union_field->getType(), 0, union_field}};
  }
  for (const auto& [member, item] : llvm::zip(members, items)) {
    const SaveAndRestore object(aggregate_, std::optional(at));
    initialise(moved(at, member.offset), member.type, item, member.field);
  }
}

void FunctionLowering::lower_closure(const LambdaExpr* e, const Address& at) {
  for (const auto& [field, initialiser] : llvm::zip(e->getLambdaClass()->fields(), e->capture_inits()))
    if (initialiser) initialise(moved(at, types_.offset(field)), field->getType(), initialiser);
}

void FunctionLowering::lower_array_copy(const ArrayInitLoopExpr* e, const Address& at) {
  Values source = evaluate(e->getCommonExpr()->getSourceExpr());
  opaque_[e->getCommonExpr()] = std::move(source);
  for_each_element(e->getType(), [&](Node* index, Node* offset) {
    const SaveAndRestore current(array_index_, index);
    initialise(moved(at, offset), e->getSubExpr()->getType(), e->getSubExpr());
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
      return for_each_element(type,
                              [&](Node*, Node* offset) { construct(moved(object, offset), array->getElementType()); });
    Values passed = object.parts();
    llvm::append_range(passed, arguments({e->getArgs(), e->getNumArgs()}));
    invoke(constructor, passed);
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
  for (const CXXCtorInitializer* initialiser : constructor->inits()) {
    const Expr* e = initialiser->getInit();
    if (initialiser->isAnyMemberInitializer()) {
      const FieldDecl* field = initialiser->getAnyMember();
      Address at = *self_;
      if (const IndirectFieldDecl* path = initialiser->getIndirectMember())
        for (const NamedDecl* link : path->chain().drop_back()) at = moved(at, types_.offset(cast<FieldDecl>(link)));
      initialise(moved(at, types_.offset(field)), field->getType(), e, field);
    } else if (initialiser->isDelegatingInitializer()) {
      evaluate(e, &*self_);
    } else if (initialiser->isBaseVirtual()) {
      refuse({Diagnostic::Unsupported, "a kernel cannot build a class with a virtual base"});
    } else {
      const Address at =
          moved(*self_, types_.offset(constructor->getParent(), initialiser->getBaseClass()->getAsCXXRecordDecl()));
      evaluate(e, &at);
    }
  }
}

Values FunctionLowering::lower_new(const CXXNewExpr* e) {
  if (!e->getOperatorNew()->isReservedGlobalPlacementOperator() || e->isArray())
    return refuse(e, Diagnostic::Unsupported, "a kernel cannot use 'new': use a variable, or kc::local");
  const Address at = Address::from(evaluate(e->getPlacementArg(0)));
  if (e->getInitializer())
    initialise(checked(at, types_.size(e->getAllocatedType())), e->getAllocatedType(), e->getInitializer());
  return at.parts();
}

}  // namespace kc::frontend
