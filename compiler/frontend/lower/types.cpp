#include "compiler/frontend/lower/types.hpp"

namespace kc::frontend {

using namespace clang;

llvm::StringRef builtin_name(const Decl* declaration) {
  if (!declaration || !declaration->hasAttrs()) return {};
  for (const auto* annotation : declaration->specific_attrs<AnnotateAttr>())
    if (llvm::StringRef name = annotation->getAnnotation(); name.consume_front("kc.")) return name;
  return {};
}

std::optional<ArrayType> as_kc_array(QualType type) {
  if (type.isNull()) return std::nullopt;
  const auto* record =
      dyn_cast_or_null<ClassTemplateSpecializationDecl>(type.getNonReferenceType()->getAsCXXRecordDecl());
  if (builtin_name(record) != "array") return std::nullopt;
  const TemplateArgumentList& arguments = record->getTemplateArgs();
  return ArrayType{arguments[0].getAsType(), static_cast<int>(arguments[1].getAsIntegral().getExtValue())};
}

DeclContextLookupResult look_up(const ASTContext& context, llvm::ArrayRef<const char*> path, llvm::StringRef name) {
  const DeclContext* scope = context.getTranslationUnitDecl();
  for (const char* inner : path)
    if (scope) scope = scope->lookup(&context.Idents.get(inner)).find_first<NamespaceDecl>();
  return scope ? scope->lookup(&context.Idents.get(name)) : DeclContextLookupResult();
}

bool is_lookup(const CXXOperatorCallExpr* call) {
  return call && (call->getOperator() == OO_Subscript || call->getOperator() == OO_Call) &&
         as_kc_array(call->getArg(0)->getType());
}

bool is_view_class(const CXXRecordDecl* record) {
  const llvm::StringRef name = builtin_name(record);
  return name == "array" || name == "layout" || name == "handle" || is_std(record, "__shared_count");
}

bool is_heap_container(const CXXRecordDecl* record) {
  if (!record || !record->isInStdNamespace()) return false;
  return !record->lookup(&record->getASTContext().Idents.get("allocator_type")).empty();
}

std::string heap_container_refusal(const CXXRecordDecl* record) {
  if (is_std(record, "vector")) return "is a std::vector<bool>, whose elements are bits: use a std::vector<char>";
  return fmt::format("is a std::{}, whose elements are in host memory: use a std::vector or a kc::Array",
                     record->getNameAsString());
}

bool is_std(const CXXRecordDecl* record, llvm::StringRef name) {
  return record && record->getIdentifier() && record->getName() == name && record->isInStdNamespace();
}

std::optional<Sequence> as_sequence(const TypeModel& types, const CXXRecordDecl* record) {
  const bool is_vector = is_std(record, "vector");
  if (!is_vector && !is_std(record, "span")) return std::nullopt;
  const std::function<std::optional<Member>(const CXXRecordDecl*)> find_pointer =
      [&](const CXXRecordDecl* holder) -> std::optional<Member> {
    for (const Member& member : types.members(holder)) {
      if (member.field && member.field->getName() == (is_vector ? "_M_start" : "_M_ptr")) return member;
      const CXXRecordDecl* inner = member.type->getAsCXXRecordDecl();
      if (const std::optional<Member> found = inner ? find_pointer(inner) : std::nullopt)
        return Member{found->type, member.offset + found->offset, found->field};
    }
    return std::nullopt;
  };
  const std::optional<Member> pointer = find_pointer(record);
  if (!pointer || !pointer->type->isPointerType() || pointer->type->getPointeeType()->isIncompleteType())
    return std::nullopt;
  const TemplateArgumentList& arguments = cast<ClassTemplateSpecializationDecl>(record)->getTemplateArgs();
  const auto length = is_vector ? -1 : static_cast<std::int64_t>(arguments[1].getAsIntegral().getZExtValue());
  return Sequence{pointer->type->getPointeeType(), is_vector, pointer->offset, length};
}

QualType TypeModel::as_lanes(QualType type) const {
  if (!is_simd(type)) return type;
  const auto* vector = type->castAs<VectorType>();
  return context_.getConstantArrayType(vector->getElementType(), llvm::APInt(64, vector->getNumElements()), nullptr,
                                       ArraySizeModifier::Normal, 0);
}

QualType element_of(QualType type) {
  const auto* complex = type->getAs<ComplexType>();
  return complex ? complex->getElementType() : type;
}

Soft TypeModel::soft(QualType type) const {
  if (type->isFloat16Type()) return Soft::Half;
  if (type->isIntegralOrEnumerationType()) return size(type) == 16 ? Soft::Int128 : Soft::No;
  const bool is_x87 =
      type->isRealFloatingType() && &context_.getFloatTypeSemantics(type) == &llvm::APFloat::x87DoubleExtended();
  return is_x87 ? Soft::Extended : Soft::No;
}

ir::Types TypeModel::parts(QualType type) const {
  using ir::Type;
  if (type->isVoidType() || is_aggregate(type)) return {};
  if (is_pointer(type)) return {Type::Ptr, Type::I64, Type::I64, Type::I64};
  if (type->isAnyComplexType()) return {2 * parts(element_of(type)).size(), scalar(element_of(type))};
  if (is_wide(type)) return {Type::I64, Type::I64};
  if (const auto* enumeration = type->getAs<EnumType>()) return parts(enumeration->getDecl()->getIntegerType());
  if (type->isBooleanType()) return {Type::I1};
  if (type->isFloatingType()) return {size(type) <= 4 ? Type::F32 : Type::F64};
  return {ir::integer_of_size(size(type))};
}

bool TypeModel::is_supported(QualType type) const {
  if (const QualType element = element_of(type); type->isAnyComplexType())
    return element->isFloatingType() && is_supported(element) && soft(element) != Soft::Half;
  if (type->isFloatingType()) return size(type) == 4 || size(type) == 8 || soft(type) != Soft::No;
  if (type->isIntegralOrEnumerationType()) return !type->isBitIntType();
  return type->isVoidType() || is_pointer(type) || type->isMemberDataPointerType() || type->isPlaceholderType();
}

std::int64_t TypeModel::size(QualType type) const {
  if (type->isReferenceType()) return sizeof(void*);
  return type->isIncompleteType() || type->isFunctionType() ? 1 : context_.getTypeSizeInChars(type).getQuantity();
}

std::int64_t TypeModel::alignment(QualType type) const {
  return type->isIncompleteType() ? 1 : context_.getTypeAlignInChars(type).getQuantity();
}

std::int64_t TypeModel::offset(const FieldDecl* field) const {
  return field->isBitField() ? 0 : static_cast<std::int64_t>(context_.getFieldOffset(field) / 8);
}

std::int64_t TypeModel::offset(const CXXRecordDecl* derived, const CXXRecordDecl* base) const {
  const ASTRecordLayout& layout = context_.getASTRecordLayout(derived);
  const bool is_virtual = layout.getVBaseOffsetsMap().contains(base->getDefinition());
  return (is_virtual ? layout.getVBaseClassOffset(base) : layout.getBaseClassOffset(base)).getQuantity();
}

std::vector<Member> TypeModel::members(const CXXRecordDecl* record) const {
  std::vector<Member> found;
  if (!record->hasDefinition() || record->isInvalidDecl()) return found;
  for (const CXXBaseSpecifier& base : record->bases())
    found.push_back({base.getType(), offset(record, base.getType()->getAsCXXRecordDecl()), nullptr});
  for (const FieldDecl* field : record->fields()) {
    const CXXRecordDecl* inner = field->getType()->getAsCXXRecordDecl();
    if (field->isUnnamedBitField() || (record->isUnion() && inner && inner->isEmpty())) continue;
    found.push_back({field->getType(), offset(field), field});
  }
  if (record->isUnion() && found.size() > 1) found.clear();
  return found;
}

bool TypeModel::has_part(QualType type, llvm::function_ref<bool(QualType)> holds) const {
  type = context_.getBaseElementType(type);
  if (holds(type)) return true;
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (!record || !record->hasDefinition()) return false;
  return llvm::any_of(record->bases(), [&](const auto& base) { return has_part(base.getType(), holds); }) ||
         llvm::any_of(record->fields(), [&](const auto* field) { return has_part(field->getType(), holds); });
}

bool TypeModel::holds_pointers(QualType type) const { return has_part(type, is_pointer); }

bool TypeModel::needs_destructor(QualType type) const {
  if (!type.isDestructedType()) return false;
  return has_part(type, [](QualType part) {
    const CXXRecordDecl* record = part->getAsCXXRecordDecl();
    const CXXDestructorDecl* destructor = record && part.isDestructedType() ? record->getDestructor() : nullptr;
    return destructor && destructor->isUserProvided() && builtin_name(destructor) != "nothing" &&
           !is_view_class(record);
  });
}

std::string TypeModel::name(QualType type) const {
  PrintingPolicy policy = context_.getPrintingPolicy();
  policy.SuppressTagKeyword = true;
  return type.getNonReferenceType().getUnqualifiedType().getAsString(policy);
}

}  // namespace kc::frontend
