#include "compiler/frontend/lower/capture_layout.hpp"

#include "compiler/frontend/diagnose/diagnostics.hpp"

namespace kc::frontend {
namespace {

using namespace clang;
using Category = HostField::Category;

std::string joined(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : outer + "." + inner;
}

QualType optional_value(const CXXRecordDecl* record) {
  const auto* instance = dyn_cast_or_null<ClassTemplateSpecializationDecl>(record);
  return instance && instance->isInStdNamespace() && instance->getName() == "optional"
             ? instance->getTemplateArgs()[0].getAsType()
             : QualType();
}

class FieldLister {
 public:
  FieldLister(const ASTContext& context, const TypeModel& types) : context_(context), types_(types) {}

  /// `field` has all but its form and its last byte.
  void list(HostField field) {
    const QualType type = field.type;
    const CXXRecordDecl* record = type->getAsCXXRecordDecl();
    if (const auto array = as_kc_array(type); array && record) return list_view(field, array->rank);
    if (type->isReferenceType()) return add(field, Category::Reference, sizeof(void*));
    if (types_.is_pointer(type) && !type->isNullPtrType()) return add(field, Category::Pointer, types_.size(type));
    if (builtin_name(record) == "const") field.role = ir::Role::Constant;
    const auto is_special = [&](QualType part) {
      return types_.is_pointer(part) || builtin_name(part->getAsCXXRecordDecl()) == "const";
    };
    if (const ConstantArrayType* array = context_.getAsConstantArrayType(type);
        array && types_.has_part(type, is_special)) {
      for (std::int64_t i = 0; i < array->getSExtSize(); ++i)
        list(inside(field, array->getElementType(), i * types_.size(array->getElementType()),
                    fmt::format("{}[{}]", field.name, i)));
    } else if (const QualType value = optional_value(record);
               !value.isNull() && !field.flag && types_.has_part(value, is_special)) {
      list_optional(field, value);
    } else if (record && !record->isUnion()) {
      list_members(field, record);
    } else {
      add(field, Category::Data, types_.size(type));
    }
  }

  std::vector<HostField> fields;

 private:
  static HostField inside(HostField outer, QualType type, std::int64_t offset, std::string name) {
    outer.type = type;
    outer.bytes.low += offset;
    outer.name = std::move(name);
    return outer;
  }

  void add(HostField field, Category form, std::int64_t size) {
    field.form =
        form == Category::Reference && field.flag ? Category::Pointer : form;  // There may be nothing to follow.
    field.bytes.high = field.bytes.low + size - 1;
    fields.push_back(std::move(field));
  }

  void list_view(const HostField& view, int rank) {
    add(view, Category::Buffer, sizeof(void*));
    add(inside(view, context_.LongTy, ir::view_offset_offset, view.name), Category::ViewOffset, 8);
    for (std::int64_t i = 0; i < std::int64_t{2} * rank; ++i) {
      HostField part = inside(view, context_.LongTy, ir::extent_offset(i),
                              fmt::format("{}.{}{}", view.name, i < rank ? "extent" : "stride", i % rank));
      part.role = i < rank ? ir::Role::Extent : ir::Role::Stride;
      add(part, Category::Data, 8);
    }
  }

  /// Both libstdc++ and libc++ keep the value first, and then the flag.
  void list_optional(const HostField& optional, QualType value) {
    const HostField flag = inside(optional, context_.BoolTy, types_.size(value), joined(optional.name, "has_value"));
    HostField content = inside(optional, value, 0, optional.name);
    content.flag = flag.bytes.low;
    list(content);
    list(flag);
  }

  void list_members(const HostField& object, const CXXRecordDecl* record) {
    llvm::DenseMap<const ValueDecl*, FieldDecl*> captures;
    FieldDecl* captured_this = nullptr;
    if (record->isLambda()) record->getCaptureFields(captures, captured_this);
    for (const Member& member : types_.members(record)) {
      // A library's own members mean nothing to the user, and a closure is known by its captures alone.
      const NamedDecl* named =
          member.field && is_users(context_.getSourceManager(), member.field->getLocation()) ? member.field : nullptr;
      for (const auto& [variable, field] : captures)
        if (field == member.field) named = variable;
      HostField part = inside(object, member.type, member.offset,
                              joined(record->isLambda() ? "" : object.name, named ? named->getNameAsString() : ""));
      if (named) part.declared = named->getLocation();
      if (member.field && member.field->isBitField()) {
        const std::uint64_t first = context_.getFieldOffset(member.field);
        const std::uint64_t last = first + versions::bit_width_of(member.field) - 1;
        part.bytes.low += static_cast<std::int64_t>(first / 8);
        part.type = context_.UnsignedCharTy;
        add(part, Category::Data, static_cast<std::int64_t>(last / 8 - first / 8 + 1));
      } else if (member.field && member.field == captured_this && member.type->isPointerType()) {
        add(part, Category::Reference, sizeof(void*));
      } else {
        list(part);
      }
    }
  }

  const ASTContext& context_;
  const TypeModel& types_;
};

}  // namespace

std::vector<HostField> host_fields(const ASTContext& context, const TypeModel& types, QualType type,
                                   const std::string& name) {
  FieldLister lister(context, types);
  lister.list({Category::Data, ir::Role::Scalar, name, type, {0, 0}, {}});
  llvm::sort(lister.fields, [](const HostField& a, const HostField& b) { return a.bytes.low < b.bytes.low; });
  return std::move(lister.fields);
}

}  // namespace kc::frontend
