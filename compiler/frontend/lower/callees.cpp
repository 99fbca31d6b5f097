// Callees that a call does not name: virtual functions, and functions that a launch links into its kernel.
#include <clang/AST/VTableBuilder.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Support/xxhash.h>

#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

ItaniumVTableContext& vtables_of(ASTContext& context) {
  return *cast<ItaniumVTableContext>(context.getVTableContext());
}

/// What a std::function's invoker finds in its first parameter: a small callable itself, or else a pointer to it.
QualType stored_callable(const ASTContext& context, const CXXMethodDecl* invoker) {
  const QualType callable =
      cast<ClassTemplateSpecializationDecl>(invoker->getParent())->getTemplateArgs()[1].getAsType();
  const QualType storage = invoker->getParamDecl(0)->getType().getNonReferenceType();
  const bool fits = callable.isTriviallyCopyableType(context) &&
                    context.getTypeSize(callable) <= context.getTypeSize(storage) &&
                    context.getTypeAlign(callable) <= context.getTypeAlign(storage);
  return fits ? callable : context.getPointerType(callable);
}

/// The name of the stores by which a constructor says of which class its object is.
constexpr std::string_view tag_name = "class";

/// By an object and an offset.
using ClassTags = std::map<std::pair<const Node*, const Node*>, std::size_t>;

/// Visits the virtual calls on objects whose class is certain.
void for_each_tagged_call(const ir::Region& region, ClassTags tags,
                          llvm::function_ref<void(const Node&, std::size_t)> visit) {
  const auto place_of = [](const Node& node) { return std::pair(node.operand(0), node.operand(1)); };
  const auto is_tag = [](const Node& node) { return node.op == Op::Store && node.name == tag_name; };
  for (const Node* node : region) {
    if (is_tag(*node)) tags[place_of(*node)] = node->operand(2)->immediate;
    if (node->op == Op::Virtual && tags.contains(place_of(*node))) visit(*node, tags[place_of(*node)]);
    for (const ir::Region& inner : node->regions)
      walk(inner, [&](const Node& other) {
        if (is_tag(other)) tags.erase(place_of(other));
      });
    for (const ir::Region& inner : node->regions) for_each_tagged_call(inner, tags, visit);
  }
}

}  // namespace

// All pointers and references are passed alike, so a callback for a void* may take a pointer to its own type.
std::int64_t signature_of(const ASTContext& context, QualType function) {
  const auto passed = [&](QualType type) {
    return type->isPointerType() || type->isReferenceType() ? context.VoidPtrTy : type.getUnqualifiedType();
  };
  const auto* prototype = function->castAs<FunctionProtoType>();
  const auto parameters = llvm::map_to_vector(prototype->getParamTypes(), passed);
  const QualType plain = context.getFunctionType(passed(prototype->getReturnType()), parameters, {});
  PrintingPolicy policy = context.getPrintingPolicy();
  policy.SuppressTagKeyword = true;
  return static_cast<std::int64_t>(llvm::xxHash64(plain.getCanonicalType().getAsString(policy)) >> 33) + 1;
}

bool is_function_invoker(const FunctionDecl* function) {
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  return method && is_std(method->getParent(), "_Function_handler") && method->getNameAsString() == "_M_invoke";
}

std::map<std::int64_t, std::int64_t> KernelLowering::class_tags(const CXXRecordDecl* record) {
  const VTableLayout& layout = vtables_of(context).getVTableLayout(record);
  std::map<std::int64_t, std::size_t> places;
  for (const auto& [base, point] : layout.getAddressPoints())
    places[base.getBaseOffset().getQuantity()] = layout.getVTableOffset(point.VTableIndex) + point.AddressPointIndex;
  std::map<std::int64_t, std::int64_t> tags;
  for (const auto& [offset, place] : places)
    tags[offset] = static_cast<std::int64_t>(ir::find_or_append(tags_, {record, place})) + 1;
  return tags;
}

bool KernelLowering::devirtualise(ir::Function& function) {
  if (tags_.empty() || entries_.empty()) return false;
  std::map<const Node*, std::size_t> overriders;
  for_each_tagged_call(function.region(), {}, [&](const Node& node, std::size_t tag) {
    const auto [record, first] = tags_.at(tag - 1);
    const VTableLayout& layout = vtables_of(context).getVTableLayout(record);
    const std::size_t place = first + node.immediate;
    if (place >= layout.vtable_components().size() || !layout.vtable_components()[place].isUsedFunctionPointerKind())
      return;
    ThunkInfo thunk;
    for (const auto& [at, info] : layout.vtable_thunks())
      if (at == place) thunk = info;
    if (thunk.Return.isEmpty())
      overriders[&node] = lower_thunk(layout.vtable_components()[place].getFunctionDecl(), thunk.This.NonVirtual);
  });
  if (overriders.empty()) return false;
  ir::rewrite_with(function, [&](ir::Rewriter& r, const Node& node) {
    if (!overriders.contains(&node)) return r.copy_node(node);
    r.bind(&node, r.builder().function().leaf(Op::FunctionRef, ir::Type::Ptr, overriders.at(&node)));
  });
  return true;
}

std::size_t KernelLowering::lower_thunk(const FunctionDecl* function, std::int64_t adjustment, QualType view) {
  const std::size_t callee = lower(function->hasBody() ? function->getDefinition() : function);
  if (adjustment == 0 && view.isNull()) return callee;
  ir::Function& code = module.functions.emplace_back(declare_function(types, function));
  entries_.push_back({.is_done = true});
  ir::Builder b(code);
  Values passed = code.body().parameters;
  const auto first = passed.begin() + (types.is_aggregate(function->getReturnType()) ? ir::pointer_part_count : 0);
  Address self = Address::from({first, first + ir::pointer_part_count});
  self.offset = b.add(self.offset, b.i64(adjustment));
  if (!view.isNull()) {
    const QualType whole = referent_type(*this, view);
    self = {b.emit(Op::View, ir::Type::Ptr, {self.object, self.offset}, layout_of(whole)), b.i64(0), b.i64(0),
            b.i64(types.size(whole))};
  }
  llvm::copy(self.parts(), first);
  b.exit(&code.body(), b.call(Op::Call, callee, passed, ir::types_of(code.body().results)));
  return module.functions.size() - 1;
}

LoweredCallee lower_callee(FileLowering& file, const FunctionDecl* function, std::optional<std::int64_t> adjustment) {
  KernelLowering kernel(file);
  ir::Module& module = kernel.module;
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  const QualType view = !adjustment                     ? QualType()
                        : is_function_invoker(function) ? stored_callable(file.context, method)
                                                        : versions::type_of(method->getParent());
  module.name = is_function_invoker(function) ? "std::function" : function->getQualifiedNameAsString();
  kernel.declare(module.name, {}, {});  // Keeps the first place.
  const std::size_t callee = kernel.lower_thunk(function, adjustment.value_or(0), view);

  ir::Function code = declare_function(kernel.types, function);
  ir::Builder b(code);
  for (const auto& [where, mistake] : kernel.found) {
    b.location = where;
    b.emit(Op::Invalid, ir::Type::Void, {}, kernel.defer(mistake));
  }
  b.location = nullptr;
  b.exit(&code.body(), ir::Rewriter(module.functions[callee], b).write_inline(code.body().parameters));
  module.entry() = std::move(code);
  kernel.simplify(module.entry());
  kernel.finish_lowering();
  const bool can_run = !contains(module, [](const Node& node) {
    return node.op == Op::Invalid || (node.kind() == ir::Kind::Write && node.operand(0)->op == Op::Capture);
  });
  return {open_code(kernel, signature_of(file.context, function->getType())), symbols_in(module), can_run};
}

bool FunctionLowering::is_virtual_call(const CallExpr* e, const Expr* object) const {
  const auto* method = dyn_cast_or_null<CXXMethodDecl>(e->getDirectCallee());
  const MemberExpr* access = member_access(e->getCallee());
  if (!method || !method->isVirtual() || (access && access->hasQualifier())) return false;
  // An element of a vector or a span has exactly the type of the elements.
  const auto* lookup = dyn_cast<CXXOperatorCallExpr>(object->IgnoreParenImpCasts());
  if (lookup && lookup->getType()->isRecordType() &&
      as_sequence(types_, lookup->getArg(0)->getType()->getAsCXXRecordDecl()))
    return method->getCorrespondingMethodInClass(lookup->getType()->getAsCXXRecordDecl()) != method;
  const CXXMethodDecl* known = method->getDevirtualizedMethod(object, false);
  return !known || known->getParent() != method->getParent();
}

// A host object's vtable is read at the launch. The kernel's own objects have a class tag in its place.
Values FunctionLowering::invoke_virtual(const CXXMethodDecl* method, const Values& arguments, Destination target) {
  kernel_.file.called_virtuals.insert(method->getCanonicalDecl());
  const Address self = Address::from(arguments);
  Node* function = b_.emit(Op::Virtual, ir::Type::Ptr, {self.object, self.offset},
                           vtables_of(context_).getMethodVTableIndex(method->getCanonicalDecl()));
  return b_.call(Op::CallPointer, 0, joined({{function}, target ? target->parts() : Values{}, arguments}),
                 types_.parts(method->getReturnType()));
}

void FunctionLowering::store_class_tags(const CXXRecordDecl* record) {
  if (!record->isPolymorphic() || record->getNumVBases() > 0) return;
  for (const auto& [offset, tag] : kernel_.class_tags(record))
    b_.emit(Op::Store, ir::Type::Void, {self_->object, moved(*self_, offset).offset, b_.i64(tag)}, 0,
            std::string(tag_name));
}

}  // namespace kc::frontend
