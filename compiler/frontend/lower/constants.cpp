// What Clang can evaluate: literals, constexpr variables and tables.
#include <cstring>

#include "compiler/frontend/lower/lowering.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

using ScalarVisitor = llvm::function_ref<void(std::int64_t offset, const APValue&, QualType, const FieldDecl*)>;

void for_each_scalar(const ASTContext& context, const TypeModel& types, const APValue& value, const Member& place,
                     ScalarVisitor visit) {
  const auto descend = [&](const APValue& inner, const Member& member) {
    for_each_scalar(context, types, inner, {member.type, place.offset + member.offset, member.field}, visit);
  };
  if (value.isArray()) {
    const QualType element = context.getAsArrayType(place.type)->getElementType();
    for (unsigned i = 0; i < value.getArraySize(); ++i)
      descend(i < value.getArrayInitializedElts() ? value.getArrayInitializedElt(i) : value.getArrayFiller(),
              {element, i * types.size(element), nullptr});
  } else if (value.isVector()) {
    const QualType lane = place.type->castAs<VectorType>()->getElementType();
    for (unsigned i = 0; i < value.getVectorLength(); ++i)
      descend(value.getVectorElt(i), {lane, i * types.size(lane), nullptr});
  } else if (value.isStruct()) {
    unsigned base = 0;
    for (const Member& member : types.members(place.type->getAsCXXRecordDecl()))
      descend(member.field ? value.getStructField(member.field->getFieldIndex()) : value.getStructBase(base++), member);
  } else if (value.isUnion()) {
    if (const FieldDecl* field = value.getUnionField()) descend(value.getUnionValue(), {field->getType(), 0, field});
  } else if (value.hasValue()) {
    visit(place.offset, value, place.type, place.field);
  }
}

bool is_immutable(const ASTContext& context, QualType type) {
  const CXXRecordDecl* record = context.getBaseElementType(type)->getAsCXXRecordDecl();
  return type.isConstant(context) && !(record && record->hasMutableFields());
}

}  // namespace

Values FunctionLowering::constant_parts(const APValue& value, QualType type) {
  const ir::Types parts = types_.parts(type);
  const auto words = [&](const llvm::APInt& bits) {
    Values found{b_.constant(parts[0], bits.getRawData()[0])};
    if (bits.getBitWidth() > 64) found.push_back(b_.constant(parts[0], bits.getRawData()[1]));
    return found;
  };
  const auto real = [&](const llvm::APFloat& x) {
    return types_.soft(type) == Soft::Half ? Values{b_.real(parts[0], x.convertToFloat())} : words(x.bitcastToAPInt());
  };
  const Address null{b_.constant(ir::Type::Ptr, 0), b_.i64(0), b_.i64(0), b_.i64(0)};
  if (types_.is_supported(type)) {
    if (value.isInt()) return words(value.getInt().extOrTrunc(64 * parts.size()));
    if (value.isFloat()) return real(value.getFloat());
    if (value.isComplexFloat()) return joined({real(value.getComplexFloatReal()), real(value.getComplexFloatImag())});
  }
  if (value.isMemberPointer() && value.getMemberPointerPath().empty()) {
    const ValueDecl* member = value.getMemberPointerDecl();
    if (type->isMemberFunctionPointerType()) return (member ? global_address(member) : null).parts();
    return {b_.i64(member ? static_cast<std::int64_t>(context_.getFieldOffset(member) / 8) : -1)};
  }
  if (value.isLValue()) {
    const APValue::LValueBase base = value.getLValueBase();
    const std::int64_t offset = value.getLValueOffset().getQuantity();
    if (value.isNullPointer()) return null.parts();
    if (const auto* declaration = base.dyn_cast<const ValueDecl*>())
      return moved(global_address(declaration), offset).parts();
    const auto* source = base.dyn_cast<const Expr*>();
    const auto* made = dyn_cast_or_null<MaterializeTemporaryExpr>(source);
    if (made && made->getStorageDuration() == SD_Static) {
      if (!is_immutable(context_, made->getType()))
        return refuse(made,
                      "this leads to a global temporary that is not const, which a device cannot see: capture a copy",
                      Diagnostic::HostMemory);
      if (const APValue* held = made->getOrCreateValue(true); held->hasValue())
        return moved(constant_object(made, "temporary", *held, made->getType()), offset).parts();
    }
    if (isa_and_nonnull<AddrLabelExpr>(source)) return refuse_unknown(source);
    const bool is_literal = isa_and_nonnull<StringLiteral, PredefinedExpr, CompoundLiteralExpr>(source);
    if (is_literal && is_immutable(context_, source->getType())) return moved(address(source), offset).parts();
  }
  refuse(fmt::format("a kernel cannot use this constant of type '{}'", types_.name(type)));
  return b_.undefined(parts);
}

void FunctionLowering::store_constant(const Address& at, const APValue& value, QualType type) {
  for_each_scalar(context_, types_, value, {type, 0, nullptr},
                  [&](std::int64_t offset, const APValue& scalar, QualType of, const FieldDecl* in) {
                    store(moved(at, offset), of, constant_parts(scalar, of), in);
                  });
}

Address FunctionLowering::global_bytes(const void* identity, const std::string& name,
                                       llvm::function_ref<std::string()> bytes) {
  std::vector<ir::Global>& globals = kernel_.module.globals;
  const auto [entry, is_new] = kernel_.globals.emplace(identity, globals.size());
  if (is_new) globals.push_back({name, bytes()});
  return {b_.function().leaf(Op::Global, ir::Type::Ptr, entry->second), b_.i64(0), b_.i64(0),
          b_.i64(std::ssize(globals[entry->second].bytes))};
}

// A function has one object for each constant, which it shares with the functions inlined in it, so that pointers such
// as begin() and end() can be compared. Each use stores the value again.
Node* FunctionLowering::constant_storage(const std::string& name, std::int64_t size, std::uint64_t alignment) {
  Node*& object = constant_storage_[name];
  if (!object) {
    object = b_.emit_outside(0, Op::Private, ir::Type::Ptr, {b_.i64(size)}, alignment);
    object->name = name;
  }
  return object;
}

Address FunctionLowering::constant_place(const void* identity, QualType type) {
  const std::size_t number = kernel_.constants.emplace(identity, kernel_.constants.size()).first->second;
  const std::int64_t size = types_.size(type);
  Node* object = constant_storage(fmt::format("{}{}", constant_prefix, number), size,
                                  std::min(types_.alignment(type), ir::max_alignment));
  return {object, b_.i64(0), b_.i64(0), b_.i64(size)};
}

// A table is a global. Anything else is rebuilt in private memory, from where it folds into its uses.
Address FunctionLowering::constant_object(const void* identity, const std::string& name, const APValue& value,
                                          QualType type) {
  std::int64_t scalars = 0;
  bool is_plain = true;
  for_each_scalar(
      context_, types_, value, {type, 0, nullptr}, [&](std::int64_t, const APValue&, QualType of, const FieldDecl* in) {
        ++scalars;
        is_plain = is_plain && types_.is_supported(of) && !types_.is_pointer(of) && !(in && in->isBitField());
      });
  const auto is_array = [&](QualType part) {
    const CXXRecordDecl* record = part->getAsCXXRecordDecl();
    return record && llvm::any_of(record->fields(), [](const FieldDecl* f) { return f->getType()->isArrayType(); });
  };
  if (!is_plain || scalars < 2 || !(type->isArrayType() || types_.has_part(type, is_array))) {
    if (const auto cycle = constants_.find(identity); cycle != constants_.end()) return cycle->second;
    const Address at = constants_[identity] = constant_place(identity, type);
    store_constant(at, value, type);
    constants_.erase(identity);
    return at;
  }
  return global_bytes(identity, name, [&] {
    std::string bytes(types_.size(type), '\0');
    for_each_scalar(context_, types_, value, {type, 0, nullptr},
                    [&](std::int64_t at, const APValue& scalar, QualType of, const FieldDecl*) {
                      const Values parts = constant_parts(scalar, of);
                      for (const Node* part : as_stored(parts, of)) {
                        std::memcpy(&bytes[at], &part->immediate, size_of(part->type));
                        at += size_of(parts[0]->type);
                      }
                    });
    return bytes;
  });
}

Address FunctionLowering::string_address(const StringLiteral* e) {
  return global_bytes(e, "text", [&] { return e->getBytes().str() + std::string(e->getCharByteWidth(), '\0'); });
}

// `const double pi = std::acos(-1)` is no constant expression, yet its value depends on nothing. It is built again in
// the kernel if all that remains of its initialiser is to store constants.
std::optional<Address> FunctionLowering::computed_constant(const VarDecl* variable) {
  const QualType type = variable->getType();
  if (types_.holds_pointers(type) || type.isDestructedType() || llvm::is_contained(kernel_.open_constants, variable))
    return std::nullopt;
  ir::Function code(variable->getNameAsString(), types_.parts(context_.VoidPtrTy), {});
  const Values object = code.body().parameters;
  FunctionLowering inner(kernel_, function_, code);
  inner.self_ = Address::from(inner.b_.undefined(ir::types_of(object)));
  kernel_.open_constants.push_back(variable);
  inner.scoped([&] {
    inner.initialise({object[0], inner.b_.i64(0), inner.b_.i64(0), inner.b_.i64(types_.size(type))}, type,
                     variable->getInit());
  });
  kernel_.open_constants.pop_back();
  inner.b_.return_and_finish();
  kernel_.simplify(code);
  transforms::unroll_loops(code);
  const auto is_settled = [&](const Node* node) {
    return node->op == Op::Exit || (node->op == Op::Store && node->operand(0) == code.body().parameters[0] &&
                                    node->operand(1)->is_constant() && node->operand(2)->is_constant());
  };
  if (!llvm::all_of(code.region(), is_settled)) return std::nullopt;
  const Address at = constant_place(variable, type);
  for (const Node* node : llvm::drop_end(code.region()))
    b_.store(at.object, b_.i64(node->operand(1)->integer()),
             b_.constant(node->operand(2)->type, node->operand(2)->immediate));
  return at;
}

Address FunctionLowering::global_address(const ValueDecl* declaration) {
  const std::string name = declaration->getNameAsString();
  const QualType type = declaration->getType();
  if (const auto* function = dyn_cast<FunctionDecl>(declaration)) return function_address(function);
  if (const auto* parameter = dyn_cast<TemplateParamObjectDecl>(declaration))
    return constant_object(parameter, name, parameter->getValue(), type);
  if (const auto* unnamed = dyn_cast<UnnamedGlobalConstantDecl>(declaration))  // Of a std::source_location.
    return constant_object(unnamed, name, unnamed->getValue(), type);
  const auto* variable = isa<ParmVarDecl>(declaration) ? nullptr : dyn_cast<VarDecl>(declaration);
  const CXXRecordDecl* record = context_.getBaseElementType(type)->getAsCXXRecordDecl();
  if (record && record->hasDefinition() && record->isEmpty())
    return constant_place(declaration->getCanonicalDecl(), type);
  const bool is_fixed = type->isReferenceType() || is_immutable(context_, type);
  if (variable && is_fixed && variable->getAnyInitializer(variable) && !variable->getInit()->isValueDependent()) {
    if (const APValue* value = variable->evaluateValue()) {
      if (type->isReferenceType()) return Address::from(constant_parts(*value, type));
      // Only the host's copy of a polymorphic object says which class it is of.
      const auto is_polymorphic = [](QualType part) {
        return part->isRecordType() && part->getAsCXXRecordDecl()->isPolymorphic();
      };
      const bool holds_callees =
          !type->isScalarType() && types_.has_part(type, [](QualType part) { return part->isFunctionPointerType(); });
      kernel_.has_table_of_callees |= holds_callees && variable->hasGlobalStorage();
      const bool is_read_at_launch =
          types_.has_part(type, is_polymorphic) || (holds_callees && kernel_.reads_tables_at_launch);
      if (!variable->hasGlobalStorage() || !is_read_at_launch) return constant_object(variable, name, *value, type);
    }
    if (const std::optional<Address> computed = computed_constant(variable)) return *computed;
  }
  // The host may never have run the declaration of a static variable that the kernel's own code declares.
  const bool is_unbuilt = variable && kernel_.own_statics.contains(variable) && variable->hasInit() &&
                          !variable->hasConstantInitialization();
  if (variable && variable->hasGlobalStorage() && !variable->getTLSKind() && !is_unbuilt && !type->isIncompleteType()) {
    const Address at{b_.function().leaf(Op::Capture, ir::Type::Ptr, kernel_.host_object(variable)), b_.i64(0),
                     b_.i64(0), b_.i64(types_.size(type))};
    return type->isReferenceType() ? Address::from(load(at, type)) : at;
  }
  refuse(
      {Diagnostic::HostMemory,
       fmt::format("'{}' is {}", name,
                   is_unbuilt ? "a static variable, which a device cannot initialise: make it constexpr, or not static"
                   : variable && variable->getTLSKind()
                       ? "a thread-local variable, which a device cannot see: capture a copy of it"
                   : type->isIncompleteType() ? "declared with no size: give the size, or capture a std::span of it"
                                              : "a variable that a device cannot see: capture a copy of it"),
       {{declaration->getLocation(), fmt::format("'{}' is declared here", name)}},
       name});
  return Address::from(b_.undefined(types_.parts(context_.VoidPtrTy)));
}

Values FunctionLowering::place_constant(const APValue& value, QualType type, Destination target) {
  if (!target) return type->isVoidType() ? Values{} : constant_parts(value, type);
  store_constant(*target, value, type);
  return {};
}

// C++ requires no constant here, so std::is_constant_evaluated() is false.
Values FunctionLowering::lower_constant(const Expr* e, Destination target) {
  Expr::EvalResult result;
  if (e->isGLValue() || !e->EvaluateAsRValue(result, context_) || result.HasSideEffects) return refuse_unknown(e);
  return place_constant(result.Val, e->getType(), target);
}

}  // namespace kc::frontend
