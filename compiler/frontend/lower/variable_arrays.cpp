// Types whose size is known only at run time, such as the int[n] in int (*rows)[n]. A kernel can point to such an
// array, though it cannot make one.
#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;

// A bound is evaluated where it is written, once. A name for the type, such as a typedef, does not evaluate it again.
void FunctionLowering::evaluate_bounds(QualType type) {
  if (!type->isVariablyModifiedType()) return;
  const clang::Type* written = type.getTypePtr();
  if (isa<TypedefType, DecltypeType, DeducedType>(written)) return;
  if (const auto* type_of = dyn_cast<TypeOfExprType>(written)) return keep_effects(type_of->getUnderlyingExpr());
  if (const QualType plain = type.getSingleStepDesugaredType(context_); plain.getTypePtr() != written)
    return evaluate_bounds(plain);
  if (const auto* function = dyn_cast<FunctionType>(written)) return evaluate_bounds(function->getReturnType());
  if (const auto* array = dyn_cast<VariableArrayType>(written)) {
    if (const Expr* bound = array->getSizeExpr(); bound && !bounds_.contains(bound)) {
      const Values count = convert(full_expression(bound, nullptr), bound->getType(), context_.LongTy);
      store(bounds_[bound] = allocate(context_.LongTy), context_.LongTy, count);
    }
  }
  if (const auto* array = dyn_cast<clang::ArrayType>(written)) return evaluate_bounds(array->getElementType());
  if (!type->getPointeeType().isNull()) return evaluate_bounds(type->getPointeeType());
  refuse_type(type);
}

// The parameter `int row[n]` is a pointer, so that bound matters only for its side effects.
void FunctionLowering::evaluate_parameter_bounds(const ParmVarDecl* parameter) {
  const QualType type = parameter->getOriginalType();
  const auto* array = dyn_cast<VariableArrayType>(type.IgnoreParens());
  if (!array) return evaluate_bounds(type);
  if (array->getSizeExpr()) with_temporaries([&] { keep_effects(array->getSizeExpr()); });
  evaluate_bounds(array->getElementType());
}

Node* FunctionLowering::bound_of(const VariableArrayType* array) {
  if (const auto known = bounds_.find(array->getSizeExpr()); known != bounds_.end())
    return load(known->second, context_.LongTy)[0];
  refuse(fmt::format("a kernel cannot tell the size of '{}' here", types_.name(QualType(array, 0))));
  return b_.undefined(ir::Type::I64);
}

Node* FunctionLowering::size_in_bytes(QualType type) {
  const VariableArrayType* array = context_.getAsVariableArrayType(type);
  if (!array) return b_.i64(types_.size(type));
  Node* count = b_.binary(Op::SMax, bound_of(array), b_.i64(0));
  return b_.mul(count, size_in_bytes(array->getElementType()));
}

// sizeof evaluates its operand only if that is a variable-length array.
Values FunctionLowering::lower_sizeof(const UnaryExprOrTypeTraitExpr* e) {
  const QualType type = e->getTypeOfArgument();
  if (e->getKind() != UETT_SizeOf || !type->isVariableArrayType()) return lower_constant(e, nullptr);
  if (e->isArgumentType()) {
    evaluate_bounds(type);
  } else {
    address_of(e->getArgumentExpr());
  }
  return {size_in_bytes(type)};
}

}  // namespace kc::frontend
