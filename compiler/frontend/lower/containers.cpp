// The parts of the standard library that kernels do not run from its own source.
#include <clang/Sema/Sema.h>

#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

/// Whether a method of a vector leaves its size and its storage as they are.
bool keeps_size(const CXXMethodDecl* method) {
  return method->isConst() || method->isStatic() ||
         llvm::is_contained({"operator[]", "at", "data", "begin", "end", "rbegin", "rend", "front", "back"},
                            method->getNameAsString());
}

}  // namespace

bool FunctionLowering::refuse_container(const CXXMethodDecl* method, const Expr* object) {
  const CXXRecordDecl* record = method->getParent();
  const bool is_vector = as_sequence(types_, record).has_value();
  if (!is_heap_container(record) || (is_vector && keeps_size(method))) return false;
  const std::string name = subject_text(object), subject = name.empty() ? "this" : fmt::format("'{}'", name);
  if (isa<CXXConstructorDecl>(method)) {
    refuse({Diagnostic::HostMemory,
            fmt::format("a kernel cannot make or copy a std::{}: pass it by reference, or use kc::local or std::array",
                        record->getNameAsString())});
  } else if (is_vector) {
    refuse({Diagnostic::SharedWrite,
            fmt::format("a kernel cannot change the size or the storage of {}: resize it before the launch, and write "
                        "its elements",
                        name.empty() ? "a std::vector" : subject),
            {},
            name});
  } else {
    refuse({Diagnostic::HostMemory, fmt::format("{} {}", subject, heap_container_refusal(record)), {}, name});
  }
  return true;
}

/// A vector keeps its count in a pointer part, so that one inside an array's element is refused like any pointer there.
Node* FunctionLowering::count_of(const Address& pointer, const Sequence& sequence) {
  if (sequence.length >= 0) return b_.i64(sequence.length);
  return b_.load(ir::Type::I64, pointer.object, moved(pointer, sizeof(void*)).offset, sequence.is_vector ? 1 : 0);
}

std::optional<Values> FunctionLowering::lower_sequence_method(const CXXMethodDecl* method, const Values& arguments,
                                                              bool is_addressed) {
  const std::optional<Sequence> sequence = as_sequence(types_, method->getParent());
  const bool is_lookup = method->getOverloadedOperator() == OO_Subscript;
  if (!sequence || (!is_lookup && method->getNameAsString() != "size")) return std::nullopt;
  const Address place = moved(Address::from(arguments), sequence->offset);
  Node* count = count_of(place, *sequence);
  if (!is_lookup) return Values{count};
  Node* index = is_addressed ? arguments.back() : b_.emit(Op::CheckIndex, ir::Type::I64, {arguments.back(), count});
  const Address element =
      moved(Address::from(load(place, context_.VoidPtrTy)), b_.mul(index, b_.i64(types_.size(sequence->element))));
  return (sequence->is_vector || is_addressed ? element : checked(element, sequence->element))
      .parts();  // A span may have been made too long.
}

std::optional<Address> FunctionLowering::vector_end(const Address& object, const FieldDecl* field) {
  if (field->getName() == "_M_end_of_storage")
    refuse({Diagnostic::HostMemory, "a vector has a capacity only on the host: use size()"});
  if (field->getName() != "_M_finish" || field->getParent()->getName() != "_Vector_impl_data") return std::nullopt;
  const QualType type = field->getType();
  Node* bytes = b_.mul(count_of(object, {type->getPointeeType(), true, 0, -1}), size_in_bytes(type->getPointeeType()));
  const Address end = allocate(type);
  store(end, type, moved(Address::from(load(object, type)), bytes).parts());
  return end;
}

const FunctionDecl* FunctionLowering::replacement_of(const FunctionDecl* callee) const {
  if (!callee->getPrimaryTemplate() || !callee->getIdentifier() || !callee->isInStdNamespace()) return nullptr;
  auto* pattern =
      look_up(context_, {"kc", "detail", "replacements"}, callee->getName()).find_first<FunctionTemplateDecl>();
  const TemplateArgumentList* arguments = callee->getTemplateSpecializationArgs();
  if (!pattern || pattern->getTemplateParameters()->size() != arguments->size() ||
      pattern->getTemplatedDecl()->getNumParams() != callee->getNumParams())
    return nullptr;
  Sema& sema = kernel_.file.sema;
  FunctionDecl* instance = sema.InstantiateFunctionDeclaration(pattern, arguments, callee->getPointOfInstantiation());
  const auto are_alike = [&](const ParmVarDecl* a, const ParmVarDecl* b) {
    return sema.Context.hasSameUnqualifiedType(a->getType(), b->getType());
  };
  if (!instance || !std::ranges::equal(instance->parameters(), callee->parameters(), are_alike)) return nullptr;
  if (!instance->hasBody()) sema.InstantiateFunctionDefinition(callee->getPointOfInstantiation(), instance, true);
  return instance->hasBody() ? instance : nullptr;
}

}  // namespace kc::frontend
