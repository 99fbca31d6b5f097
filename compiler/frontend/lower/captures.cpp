// A read of the closure at a constant offset becomes an argument, and one at a computed offset becomes a read of a
// table. What is left, such as a computed choice among captured views, reads a private copy made of those two kinds.
#include "compiler/analysis/constant_range.hpp"
#include "compiler/analysis/provenance.hpp"
#include "compiler/frontend/lower/kernel.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::frontend {
namespace {

using namespace ir;
using analysis::Interval;

/// Only references that form a cycle need more rounds than this.
constexpr int max_copy_rounds = 8;

/// A part of a host object that the kernel may read.
struct HostField {
  enum class Category : std::uint8_t {
    Data,        ///< A number, or an array or union of plain data.
    ViewOffset,  ///< A handle's offset, which a launch folds into the buffer's address.
    Buffer,
    Reference,  ///< Or a captured `this`: followed at each launch.
    Pointer,    ///< Leads to memory of unknown extent, which no launch can copy.
  };

  Category category;
  Role role;
  std::string name;
  clang::QualType type;  ///< For a buffer, its Array.
  Interval bytes;
  clang::SourceLocation declared;
  std::optional<std::int64_t> flag{};  ///< See ir::Argument.
};

using Category = HostField::Category;

std::string member_name(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : outer + "." + inner;
}

clang::QualType optional_value(const clang::CXXRecordDecl* record) {
  const auto* instance = llvm::dyn_cast_or_null<clang::ClassTemplateSpecializationDecl>(record);
  return instance && instance->isInStdNamespace() && instance->getName() == "optional"
             ? instance->getTemplateArgs()[0].getAsType()
             : clang::QualType();
}

class FieldLister {
 public:
  FieldLister(const clang::ASTContext& context, const TypeModel& types) : context_(context), types_(types) {}

  /// `field` has all but its category and its last byte.
  void list(HostField field) {
    const clang::QualType type = field.type;
    const clang::CXXRecordDecl* record = type->getAsCXXRecordDecl();
    if (const auto array = as_kc_array(type); array && record) return list_view(field, array->rank);
    if (type->isReferenceType()) return add(field, Category::Reference, sizeof(void*));
    if (types_.is_pointer(type) && !type->isNullPtrType()) return add(field, Category::Pointer, types_.size(type));
    if (builtin_name(record) == "const") field.role = Role::Constant;
    const auto is_special = [&](clang::QualType part) {
      return types_.is_pointer(part) || builtin_name(part->getAsCXXRecordDecl()) == "const";
    };
    if (const clang::ConstantArrayType* array = context_.getAsConstantArrayType(type);
        array && types_.has_part(type, is_special)) {
      for (std::int64_t i = 0; i < array->getSExtSize(); ++i)
        list(inside(field, array->getElementType(), i * types_.size(array->getElementType()),
                    fmt::format("{}[{}]", field.name, i)));
    } else if (const clang::QualType value = optional_value(record);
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
  static HostField inside(HostField outer, clang::QualType type, std::int64_t offset, std::string name) {
    outer.type = type;
    outer.bytes.low += offset;
    outer.name = std::move(name);
    return outer;
  }

  void add(HostField field, Category category, std::int64_t size) {
    // A reference inside an optional cannot be followed, since the optional may be empty.
    field.category = category == Category::Reference && field.flag ? Category::Pointer : category;
    field.bytes.high = field.bytes.low + size - 1;
    fields.push_back(std::move(field));
  }

  void list_view(const HostField& view, int rank) {
    add(view, Category::Buffer, sizeof(void*));
    add(inside(view, context_.LongTy, view_offset_offset, view.name), Category::ViewOffset, 8);
    for (std::int64_t i = 0; i < std::int64_t{2} * rank; ++i) {
      HostField part = inside(view, context_.LongTy, extent_offset(i),
                              fmt::format("{}.{}{}", view.name, i < rank ? "extent" : "stride", i % rank));
      part.role = i < rank ? Role::Extent : Role::Stride;
      add(part, Category::Data, 8);
    }
  }

  /// Both libstdc++ and libc++ keep the value first, and then the flag.
  void list_optional(const HostField& optional, clang::QualType value) {
    const HostField flag =
        inside(optional, context_.BoolTy, types_.size(value), member_name(optional.name, "has_value"));
    HostField content = inside(optional, value, 0, optional.name);
    content.flag = flag.bytes.low;
    list(content);
    list(flag);
  }

  void list_members(const HostField& object, const clang::CXXRecordDecl* record) {
    llvm::DenseMap<const clang::ValueDecl*, clang::FieldDecl*> captures;
    clang::FieldDecl* captured_this = nullptr;
    if (record->isLambda()) record->getCaptureFields(captures, captured_this);
    for (const Member& member : types_.members(record)) {
      // A library's own members mean nothing to the user, and a closure is known by its captures alone.
      const clang::NamedDecl* named =
          member.field && is_users(context_.getSourceManager(), member.field->getLocation()) ? member.field : nullptr;
      for (const auto& [variable, field] : captures)
        if (field == member.field) named = variable;
      HostField part =
          inside(object, member.type, member.offset,
                 member_name(record->isLambda() ? "" : object.name, named ? named->getNameAsString() : ""));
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

  const clang::ASTContext& context_;
  const TypeModel& types_;
};

bool starts_with_base(const TypeModel& types, const clang::CXXRecordDecl* record, const clang::CXXRecordDecl* base) {
  return llvm::any_of(types.members(record), [&](const Member& member) {
    if (member.field || member.offset != 0) return false;
    const clang::CXXRecordDecl* first = member.type->getAsCXXRecordDecl();
    return clang::declaresSameEntity(first, base) || starts_with_base(types, first, base);
  });
}

/// What a reference to `type` leads to. A Base<Derived> that the kernel casts down is the start of a Derived.
clang::QualType referent_type(const KernelLowering& kernel, clang::QualType type) {
  const auto* base = llvm::dyn_cast_or_null<clang::ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
  if (!base) return type;
  for (const clang::TemplateArgument& argument : base->getTemplateArgs().asArray()) {
    if (argument.getKind() != clang::TemplateArgument::Type) continue;
    const clang::CXXRecordDecl* derived = argument.getAsType()->getAsCXXRecordDecl();
    if (llvm::is_contained(kernel.downcasts, derived) && starts_with_base(kernel.types, derived, base))
      return referent_type(kernel, argument.getAsType());
  }
  return type;
}

class HostObjects {
 public:
  HostObjects(KernelLowering& kernel, clang::QualType entry) : kernel_(kernel) { add(entry, ""); }

  clang::QualType type_of(std::size_t object) const { return objects_[object].type; }
  std::int64_t size(std::size_t object) const { return kernel_.types.size(type_of(object)); }

  std::vector<const HostField*> fields_in(std::size_t object, Interval bytes) const {
    std::vector<const HostField*> found;
    for (const HostField& field : objects_[object].fields)
      if (field.bytes.overlaps(bytes)) found.push_back(&field);
    return found;
  }

  bool is_data(std::size_t object, Interval bytes) const {
    return llvm::all_of(fields_in(object, bytes),
                        [](const HostField* field) { return field->category == Category::Data; });
  }

  /// Whether the bytes belong to a class derived from the object's, which the host's object may or may not be.
  bool is_derived_part(std::size_t object, Interval bytes) const {
    const clang::CXXRecordDecl* base = type_of(object)->getAsCXXRecordDecl();
    const auto is_derived = [&](const clang::CXXRecordDecl* record) { return record->isDerivedFrom(base); };
    return base && llvm::any_of(kernel_.downcasts, is_derived) && fields_in(object, bytes).empty();
  }

  /// The pointer that a load of a pointer's part would read, if that is host memory.
  const HostField* host_pointer(std::size_t object, const Node& load) const {
    for (const HostField* field : fields_in(object, analysis::touched_bytes(load)))
      if (field->category == Category::Pointer ||
          (field->category == Category::Data && (load.type == Type::Ptr || load.immediate) &&
           load.operand(1)->is_constant()))
        return field;
    return nullptr;
  }

  /// The value of a load at a constant offset.
  Node* value_at(Builder& b, std::size_t object, std::int64_t offset, Type type, std::uint64_t pointer_part) {
    const auto fields = fields_in(object, {offset, offset});
    if (fields.empty()) return b.undefined(type);  // Padding.
    const HostField& field = *fields[0];
    switch (field.category) {
      case Category::ViewOffset: return b.constant(type, 0);
      case Category::Buffer: {
        const auto array = *as_kc_array(field.type);
        return argument(b, {field.name, Role::Buffer, Type::Ptr, object, offset, kernel_.types.size(array.element),
                            array.rank, field.flag});
      }
      case Category::Reference: {
        const std::size_t referent = follow(object, field);
        return pointer_part == 0 ? b.function().leaf(Op::Capture, Type::Ptr, referent)
                                 : b.i64(pointer_part == 3 ? size(referent) : 0);
      }
      default: {
        const bool is_part = field.bytes.high - field.bytes.low >= size_of(type);
        const std::string name =
            is_part ? fmt::format("{}.{}", field.name, (offset - field.bytes.low) / size_of(type)) : field.name;
        return argument(b, {name, field.role, type, object, offset, 0, 0, field.flag});
      }
    }
  }

  /// `first` must be aligned.
  Node* table(Builder& b, std::size_t object, std::int64_t first, Interval used) {
    const auto fields = fields_in(object, used);
    const std::int64_t end = std::clamp<std::int64_t>(used.high, first, size(object) - 1) + 1;
    return argument(b,
                    {fields.empty() ? "table" : fields[0]->name, Role::Table, Type::Ptr, object, first, end - first});
  }

 private:
  struct Object {
    std::vector<HostField> fields;
    clang::QualType type;
  };

  void add(clang::QualType type, const std::string& name) {
    FieldLister lister(kernel_.context, kernel_.types);
    lister.list({Category::Data, Role::Scalar, name, type, {0, 0}, {}});
    llvm::sort(lister.fields, [](const HostField& a, const HostField& b) { return a.bytes.low < b.bytes.low; });
    objects_.push_back({std::move(lister.fields), type});
  }

  std::size_t follow(std::size_t parent, const HostField& reference) {
    std::vector<HostObject>& objects = kernel_.module.objects;
    for (std::size_t i = 1; i < objects.size(); ++i)
      if (objects[i].parent == parent && objects[i].offset == reference.bytes.low) return i;
    objects.push_back({parent, reference.bytes.low});
    add(referent_type(kernel_, reference.type->getPointeeType()), reference.name);
    return objects.size() - 1;
  }

  Node* argument(Builder& b, const Argument& wanted) {
    std::vector<Argument>& arguments = kernel_.module.arguments;
    const auto number = static_cast<std::size_t>(std::ranges::find(arguments, wanted) - arguments.begin());
    if (number == arguments.size()) arguments.push_back(wanted);
    return b.function().leaf(Op::Argument, wanted.type, number);
  }

  KernelLowering& kernel_;
  std::deque<Object> objects_;
};

bool can_resolve(const HostObjects& objects, const Node& node) {
  if (node.op != Op::Load || node.operand(0)->op != Op::Capture) return false;
  const std::size_t object = node.operand(0)->immediate;
  if (objects.is_derived_part(object, analysis::touched_bytes(node))) return false;
  if (node.operand(1)->is_constant()) return !objects.host_pointer(object, node);
  return node.type != Type::Ptr && node.immediate == 0 && objects.is_data(object, analysis::touched_bytes(node));
}

class LoadResolver : public Rewriter {
 public:
  LoadResolver(const Function& source, Builder& builder, HostObjects& objects)
      : Rewriter(source, builder), objects_(objects) {}

 private:
  void rewrite(const Node& node) override {
    if (!can_resolve(objects_, node)) return Rewriter::rewrite(node);
    Builder& b = builder();
    const std::size_t object = node.operand(0)->immediate;
    const Node* offset = node.operand(1);
    if (offset->is_constant())
      return bind(&node, objects_.value_at(b, object, offset->integer(), node.type, node.immediate));
    const Interval used = analysis::touched_bytes(node);
    const std::int64_t first =
        std::clamp<std::int64_t>(used.low, 0, objects_.size(object) - 1) / max_alignment * max_alignment;
    bind(&node, b.load(node.type, objects_.table(b, object, first, used), b.sub(mapped(offset), b.i64(first))));
  }

  HostObjects& objects_;
};

/// For each host object that is still in use, the bytes that may be read.
using Reads = std::map<std::size_t, std::vector<Interval>>;

class ObjectCopier : public Rewriter {
 public:
  ObjectCopier(const Function& source, Builder& builder, HostObjects& objects, const Reads& reads,
               const TypeModel& types)
      : Rewriter(source, builder), objects_(objects), types_(types) {
    for (const auto& [object, ranges] : reads) copies_[object] = stand_in(object, ranges);
  }

 private:
  Node* rewrite_leaf(const Node& leaf) override {
    return leaf.op == Op::Capture ? copies_.at(leaf.immediate) : Rewriter::rewrite_leaf(leaf);
  }

  Node* stand_in(std::size_t object, const std::vector<Interval>& ranges) {
    Builder& b = builder();
    std::map<std::int64_t, const HostField*> fields;
    for (const Interval& range : ranges)
      for (const HostField* field : objects_.fields_in(object, range)) fields[field->bytes.low] = field;
    const auto is_variable = [](const auto& entry) {
      return entry.second->category == Category::Data && entry.second->role == Role::Scalar;
    };
    if (!fields.empty() && llvm::all_of(fields, is_variable))
      return objects_.table(b, object, 0, {fields.begin()->first, fields.rbegin()->second->bytes.high});
    Node* copy = b.emit(Op::Private, Type::Ptr, {b.i64(objects_.size(object))}, max_alignment);
    for (const auto& [offset, field] : fields)
      copy_field(copy, b.function().leaf(Op::Capture, Type::Ptr, object), *field);
    return copy;
  }

  void copy_field(Node* to, Node* from, const HostField& field) {
    Builder& b = builder();
    Node* offset = b.i64(field.bytes.low);
    const auto move = [&](Type type, Node* at, int pointer_part) {
      b.store(to, at, b.load(type, from, at, pointer_part), pointer_part);
    };
    const std::int64_t size = field.bytes.high - field.bytes.low + 1;
    if (field.category == Category::Buffer || field.category == Category::Reference) {
      for (int pointer_part = 0; pointer_part < (field.category == Category::Buffer ? 1 : pointer_part_count);
           ++pointer_part)
        move(pointer_part == 0 ? Type::Ptr : Type::I64, offset, pointer_part);
    } else if (field.category == Category::Pointer) {
      for (int pointer_part = 0; pointer_part < pointer_part_count; ++pointer_part)
        b.store(to, offset, b.constant(pointer_part == 0 ? Type::Ptr : Type::I64, 0), pointer_part);
    } else if (const Types parts = types_.parts(field.type); parts.size() == 1 && size_of(parts[0]) == size) {
      move(parts[0], offset, 0);
    } else {
      const std::int64_t word = std::min<std::int64_t>(types_.alignment(field.type), 8);
      b.repeat(b.i64(size / word), [&](Node* i) {
        Node* index = b.emit(Op::AssumeIndex, Type::I64, {i, b.i64(size / word)});
        move(integer_of_size(word), b.add(b.mul(index, b.i64(word)), offset), 0);
      });
    }
  }

  HostObjects& objects_;
  const TypeModel& types_;
  std::map<std::size_t, Node*> copies_;
};

Mistake mistake_about(Diagnostic diagnostic, const HostField* field, std::string_view rest) {
  const bool named = field && !field->name.empty();
  const std::string subject = named ? fmt::format("'{}'", field->name) : "a capture";
  Mistake mistake{diagnostic, fmt::format("{} {}", subject, rest), {}, named ? field->name : ""};
  if (named && field->declared.isValid()) mistake.notes.push_back({field->declared, subject + " is declared here"});
  return mistake;
}

/// Reports the writes to host objects and the uses of host pointers, and returns all other reads.
Reads remaining_reads(KernelLowering& kernel, const HostObjects& objects) {
  Reads reads;
  const analysis::Provenance provenance(kernel.module, kernel.module.entry());
  walk(kernel.module, [&](const Node& node) {
    for (const Node* operand : node.operands)
      if (operand->op == Op::Capture) reads[operand->immediate];
    if (!node.accesses_memory()) return;
    for (const analysis::Origin& origin : provenance.origins(node.operand(0))) {
      if (origin.op != Op::Capture) continue;
      const Interval bytes = analysis::touched_bytes(node);
      if (node.op != Op::Load) {
        const auto fields = objects.fields_in(origin.number, bytes);
        Mistake mistake = mistake_about(Diagnostic::SharedWrite, fields.empty() ? nullptr : fields[0],
                                        "is shared by every index of the launch, so a kernel cannot write to it: use "
                                        "kc::sum, or an atomic on an array");
        mistake.topic.clear();
        kernel.report(node.location, std::move(mistake));
      } else if (objects.is_derived_part(origin.number, bytes)) {
        const std::string base = kernel.types.name(objects.type_of(origin.number));
        kernel.report(node.location,
                      {Diagnostic::HostMemory,
                       fmt::format("this reads a derived class's member, but the object is captured as a '{}', and a "
                                   "launch copies no more: cast it before the launch, and capture the result",
                                   base),
                       {},
                       base});
      } else if (const HostField* pointer = objects.host_pointer(origin.number, node);
                 pointer && (node.type == Type::Ptr || node.immediate)) {
        kernel.report(
            node.location,
            mistake_about(Diagnostic::HostMemory, pointer,
                          pointer->category == Category::Data
                              ? "is a union that may hold a view or a pointer, and a launch "
                                "cannot tell whether it does: use one std::optional, or an Array that may be empty"
                          : pointer->type->isFunctionPointerType()
                              ? "points to a host function: capture a lambda, or call the function by name"
                              : "points to host memory, which a device cannot see: use a kc::Array, "
                                "from kc::array or kc::wrap"));
      } else {
        reads[origin.number].push_back(bytes);
      }
    }
  });
  return reads;
}

/// Drops the arguments and objects that folding has left unused. The rest go by name, so that the order in which a
/// lambda happens to mention its captures does not show in the code.
void renumber_arguments(Module& module) {
  std::set<std::size_t> used;
  walk(module, [&](const Node& node) {
    for (const Node* operand : node.operands)
      if (operand->op == Op::Argument) used.insert(operand->immediate);
  });
  std::vector<std::size_t> order(used.begin(), used.end());
  llvm::stable_sort(order,
                    [&](std::size_t a, std::size_t b) { return module.arguments[a].name < module.arguments[b].name; });

  const std::vector<HostObject> objects = std::exchange(module.objects, {{}});
  std::map<std::size_t, std::size_t> object_numbers{{0, 0}};
  const std::function<std::size_t(std::size_t)> keep = [&](std::size_t object) {
    if (!object_numbers.contains(object)) {
      const std::size_t parent = keep(objects[object].parent);
      object_numbers[object] = module.objects.size();
      module.objects.push_back({parent, objects[object].offset});
    }
    return object_numbers[object];
  };
  const std::vector<Argument> arguments = std::exchange(module.arguments, {});
  std::vector<std::size_t> numbers(arguments.size());
  for (const std::size_t old : order) {
    numbers[old] = module.arguments.size();
    module.arguments.emplace_back(arguments[old]).object = keep(arguments[old].object);
  }
  walk(module.entry().region(), [&](Node& node) {
    for (Node*& operand : node.operands)
      if (operand->op == Op::Argument)
        operand = module.entry().leaf(Op::Argument, operand->type, numbers[operand->immediate]);
  });
}

}  // namespace

void resolve_captures(KernelLowering& kernel, clang::QualType entry) {
  HostObjects objects(kernel, entry);
  Module& module = kernel.module;
  for (int round = 0;; ++round) {
    kernel.simplify(module.entry());
    while (contains(module.entry().region(), [&](const Node& node) { return can_resolve(objects, node); })) {
      rewrite_with<LoadResolver>(module.entry(), objects);
      kernel.simplify(module.entry());
    }
    if (round == 0) {
      kernel.finish_lowering();
      if (transforms::promote_arguments(module)) {
        --round;
        continue;
      }
    }
    const std::size_t known_mistakes = kernel.found.size();
    const Reads reads = remaining_reads(kernel, objects);
    if (reads.empty() || kernel.found.size() > known_mistakes) break;
    if (round == max_copy_rounds)
      return kernel.report(nullptr,
                           {Diagnostic::HostMemory, "the kernel follows a chain of references in host memory"});
    rewrite_with<ObjectCopier>(module.entry(), objects, reads, kernel.types);
  }
  renumber_arguments(module);
}

}  // namespace kc::frontend
