// What lies where in the host objects that a kernel reads.
#include "compiler/frontend/lower/kernel.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::frontend {
namespace {

using namespace clang;
using ir::HostField;
using Kind = HostField::Kind;

/// An array with more views or pointers than this is not listed element by element.
constexpr std::int64_t longest_listed = 4096;

bool starts_with_base(const TypeModel& types, const CXXRecordDecl* record, const CXXRecordDecl* base) {
  return llvm::any_of(types.members(record), [&](const Member& member) {
    if (member.field || member.offset != 0) return false;
    const CXXRecordDecl* first = member.type->getAsCXXRecordDecl();
    return declaresSameEntity(first, base) || starts_with_base(types, first, base);
  });
}

class FieldLister {
 public:
  explicit FieldLister(KernelLowering& kernel) : kernel_(kernel), context_(kernel.context), types_(kernel.types) {}

  /// `field` has its name, its offset, and what it inherits from the fields around it.
  void list(HostField field, QualType type) {
    const CXXRecordDecl* record = type->getAsCXXRecordDecl();
    if (const auto array = as_kc_array(type); array && record) return list_view(field, *array);
    if (types_.is_pointer(type) && !type->isNullPtrType()) return add_pointer(field, type);
    if (const std::optional<Sequence> sequence = as_sequence(types_, record)) return list_sequence(field, *sequence);
    if (is_heap_container(record)) return add_opaque(field, types_.size(type), heap_container_refusal(record));
    if (builtin_name(record) == "const") field.role = ir::Role::Constant;

    const auto is_special = [&](QualType part) {
      return types_.is_pointer(part) || builtin_name(part->getAsCXXRecordDecl()) == "const";
    };
    const ConstantArrayType* array = context_.getAsConstantArrayType(type);
    if (array && types_.has_part(type, is_special)) {
      if (array->getSExtSize() > longest_listed)
        return add_opaque(field, types_.size(type), "has too many pointers or views for a launch to copy");
      for (std::int64_t i = 0; i < array->getSExtSize(); ++i) {
        HostField element = inside(field, i * types_.size(array->getElementType()));
        element.name += fmt::format("[{}]", i);
        list(element, array->getElementType());
      }
    } else if (is_std(record, "optional") && !field.flag && types_.has_part(type, is_special)) {
      list_optional(field, cast<ClassTemplateSpecializationDecl>(record)->getTemplateArgs()[0].getAsType());
    } else if (record && !record->isUnion()) {
      list_members(field, record);
    } else if (!type->isIncompleteType()) {
      add_data(field, type);
    }
  }

  std::vector<HostField> fields;

 private:
  static HostField inside(HostField outer, std::int64_t offset, const std::string& name = {}) {
    outer.offset += offset;
    outer.name += outer.name.empty() || name.empty() ? name : "." + name;
    return outer;
  }

  void add(HostField field, Kind kind, std::int64_t size = sizeof(void*)) {
    field.kind = kind;
    field.size = size;
    fields.push_back(std::move(field));
  }

  void add_data(HostField field, QualType type) {
    const ir::Types parts = types_.parts(type);
    const bool is_number = parts.size() == 1 && size_of(parts[0]) == types_.size(type);
    field.unit = is_number ? parts[0] : ir::integer_of_size(std::min<std::int64_t>(types_.alignment(type), 8));
    add(field, Kind::Data, types_.size(type));
  }

  void add_word(HostField field, Kind kind, ir::Role role = ir::Role::Scalar) {
    field.unit = ir::Type::I64;
    field.role = role;
    add(field, kind);
  }

  void add_opaque(HostField field, std::int64_t size, std::string refusal) {
    field.refusal = std::move(refusal);
    add(field, Kind::Opaque, size);
  }

  void add_pointer(HostField field, QualType type, bool is_reference = false) {
    const QualType pointee = type->getPointeeType();
    if (field.flag)
      return add_opaque(field, types_.size(type),
                        "is a pointer or a reference inside a std::optional: use a pointer that may be null");
    if (pointee->isFunctionProtoType()) {
      field.signature = signature_of(context_, pointee);
      return add(field, Kind::Function, types_.size(type));
    }
    is_reference |= type->isReferenceType();
    field.referent = kernel_.layout_of(referent_type(kernel_, pointee));
    if (!is_reference && pointee->isIncompleteType())
      return add_opaque(
          field, types_.size(type),
          "points to host memory of unknown type or length: use a std::span, a std::vector or a kc::Array");
    add(field, is_reference ? Kind::Reference : Kind::Pointer);
  }

  void list_view(HostField view, const ArrayType& array) {
    view.element_size = types_.size(array.element);
    view.rank = array.rank;
    if (copies_as_bytes(kernel_.file, array.element)) {
      add(view, Kind::Buffer);
    } else {
      add_opaque(view, sizeof(void*),
                 fmt::format("has elements of '{}', whose copy constructor does more than copy their bytes",
                             types_.name(array.element)));
    }
    add_word(inside(view, ir::view_offset_offset), Kind::Zero);
    for (int i = 0; i < 2 * array.rank; ++i) {
      const bool is_extent = i < array.rank;
      add_word(inside(view, ir::extent_offset(i), fmt::format("{}{}", is_extent ? "extent" : "stride", i % array.rank)),
               Kind::Data, is_extent ? ir::Role::Extent : ir::Role::Stride);
    }
  }

  void list_sequence(HostField field, const Sequence& sequence) {
    field = inside(field, sequence.offset);
    field.element_size = types_.size(sequence.element);
    field.source = sequence.is_vector ? ir::Source::Vector : ir::Source::Span;
    field.length = sequence.length;
    if (types_.is_pointer(sequence.element) || is_heap_container(sequence.element->getAsCXXRecordDecl()) ||
        as_kc_array(sequence.element))
      field.refusal =
          "has elements that lead to more host memory: use one flat vector and a vector of offsets, or a "
          "kc::Array of higher rank";
    if (sequence.element->isFunctionPointerType()) field.refusal = ir::chosen_callee_refusal;
    if (types_.holds_pointers(sequence.element) || !field.refusal.empty())
      field.referent = kernel_.layout_of(sequence.element);
    add(field, Kind::Elements);
    if (sequence.length < 0)
      add_word(inside(field, 8, "size"), sequence.is_vector ? Kind::Count : Kind::Data, ir::Role::Extent);
  }

  /// Both libstdc++ and libc++ keep the value first, and then the flag.
  void list_optional(const HostField& optional, QualType value) {
    const HostField flag = inside(optional, types_.size(value), "has_value");
    HostField content = optional;
    content.flag = flag.offset;
    list(content, value);
    list(flag, context_.BoolTy);
  }

  void list_members(const HostField& object, const CXXRecordDecl* record) {
    if (!record->hasDefinition() || record->isInvalidDecl()) return;
    llvm::DenseMap<const ValueDecl*, FieldDecl*> captures;
    FieldDecl* captured_this = nullptr;
    if (record->isLambda()) record->getCaptureFields(captures, captured_this);
    for (const Member& member : types_.members(record)) {
      // A library's own members mean nothing to the user, and a closure is known by its captures alone.
      const NamedDecl* named = member.field && is_users(member.field) ? member.field : nullptr;
      for (const auto& [variable, field] : captures)
        if (field == member.field) named = variable;
      HostField part = object;
      if (record->isLambda()) part.name.clear();
      part.is_capture |= record->isLambda();
      part = inside(part, member.offset, named ? named->getNameAsString() : "");
      if (named) part.declared = named->getLocation().getRawEncoding();

      if (member.field && member.field->isBitField()) {
        const std::uint64_t first = context_.getFieldOffset(member.field);
        const std::uint64_t last = first + versions::bit_width_of(member.field) - 1;
        add(inside(part, static_cast<std::int64_t>(first / 8)), Kind::Data,
            static_cast<std::int64_t>(last / 8 - first / 8 + 1));
      } else if (member.field && member.field == captured_this && member.type->isPointerType()) {
        add_pointer(part, member.type, true);
      } else {
        list(part, member.type);
      }
    }
  }

  KernelLowering& kernel_;
  const ASTContext& context_;
  const TypeModel& types_;
};

/// Whether a copy constructor's code only moves values from its source to the same places in `this`.
bool only_moves(const ir::Function& code) {
  const ir::Values& parameters = code.body().parameters;
  const auto constant_part = [](const ir::Node* offset) {
    return offset->has_constant(ir::Op::Add) ? offset->operand(1)->integer() : 0;
  };
  return !contains(code.region(), [&](const ir::Node& node) {
    if (node.op != ir::Op::Store) return node.kind() == ir::Kind::Write || node.kind() == ir::Kind::Effect;
    const ir::Node* value = node.operand(2);
    return node.operand(0) != parameters[0] || value->op != ir::Op::Load ||
           value->operand(0) != parameters[ir::pointer_part_count] ||
           constant_part(value->operand(1)) != constant_part(node.operand(1));
  });
}

}  // namespace

QualType referent_type(const KernelLowering& kernel, QualType type) {
  const auto* base = dyn_cast_or_null<ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
  if (!base) return type;
  for (const TemplateArgument& argument : base->getTemplateArgs().asArray()) {
    if (argument.getKind() != TemplateArgument::Type) continue;
    const CXXRecordDecl* derived = argument.getAsType()->getAsCXXRecordDecl();
    if (llvm::is_contained(kernel.downcasts, derived) && starts_with_base(kernel.types, derived, base))
      return referent_type(kernel, argument.getAsType());
  }
  return type;
}

ir::HostLayout describe_layout(KernelLowering& kernel, QualType type) {
  FieldLister lister(kernel);
  lister.list({}, type);
  llvm::stable_sort(lister.fields, [](const HostField& a, const HostField& b) { return a.offset < b.offset; });
  const CXXRecordDecl* base = type->getAsCXXRecordDecl();
  if (base && !base->hasDefinition()) return {.type_name = kernel.types.name(type), .size = 1, .is_incomplete = true};
  const auto is_derived = [&](const CXXRecordDecl* record) { return record->isDerivedFrom(base); };
  return {type->isRecordType() ? kernel.types.name(type) : "", kernel.types.size(type),
          base && llvm::any_of(kernel.downcasts, is_derived), false, std::move(lister.fields)};
}

bool copies_as_bytes(FileLowering& file, QualType type) {
  return !TypeModel(file.context).has_part(type, [&](QualType part) {
    const CXXRecordDecl* record = part->getAsCXXRecordDecl();
    if (!record || !record->hasDefinition() || !record->hasUserDeclaredCopyConstructor()) return false;
    const auto [known, is_new] = file.copies_bytes.try_emplace(record, true);
    if (!is_new) return !known->second;
    const bool does_more = llvm::any_of(record->ctors(), [&](const CXXConstructorDecl* constructor) {
      if (!constructor->isCopyConstructor() || !constructor->isUserProvided() || !constructor->hasBody()) return false;
      KernelLowering lowering(file);
      ir::Function& code = lowering.module.functions[lowering.lower(constructor->getDefinition())];
      transforms::unroll_loops(code);
      return !only_moves(code);
    });
    file.copies_bytes[record] = !does_more;
    return does_more;
  });
}

}  // namespace kc::frontend
