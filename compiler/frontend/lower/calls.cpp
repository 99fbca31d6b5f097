#include <clang/Basic/Builtins.h>

#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

/// The call operator that a captureless lambda's function pointer stands for.
const FunctionDecl* invoked_operator(const CXXMethodDecl* invoker) {
  CXXMethodDecl* call = invoker->getParent()->getLambdaCallOperator();
  FunctionTemplateDecl* pattern = call->getDescribedFunctionTemplate();
  void* position = nullptr;
  return pattern ? pattern->findSpecialization(invoker->getTemplateSpecializationArgs()->asArray(), position) : call;
}

bool is_plain_assignment(const CXXMethodDecl* method) {
  if (!method || !(method->isCopyAssignmentOperator() || method->isMoveAssignmentOperator())) return false;
  return method->isTrivial() || is_view_class(method->getParent());
}

/// Whether all that it does is to return an element by reference, as `return data[i]` does.
bool is_accessor(const FunctionDecl* function) {
  const auto* body = dyn_cast_or_null<CompoundStmt>(function->getBody());
  const auto* result = body && body->size() == 1 ? dyn_cast<ReturnStmt>(body->body_back()) : nullptr;
  if (!result || !function->getReturnType()->isLValueReferenceType() || !builtin_name(function).empty()) return false;
  const Expr* e = result->getRetValue()->IgnoreParenImpCasts();
  return isa<ArraySubscriptExpr>(e) || (isa<UnaryOperator>(e) && cast<UnaryOperator>(e)->getOpcode() == UO_Deref);
}

bool reads_extra_arguments(const Stmt* s) {
  const auto* call = dyn_cast_or_null<CallExpr>(s);
  return s && ((call && call->getBuiltinCallee() == Builtin::BI__builtin_va_start) ||
               llvm::any_of(s->children(), reads_extra_arguments));
}

}  // namespace

const MemberExpr* member_access(const Expr* callee) {
  callee = callee->IgnoreParenImpCasts();
  const auto* unary = dyn_cast<UnaryOperator>(callee);
  return unary ? member_access(unary->getSubExpr()) : dyn_cast<MemberExpr>(callee);
}

bool FunctionLowering::is_imported(const FunctionDecl* callee) const {
  return kernel_.file.links_files && !callee->hasBody() && !callee->isVariadic() && !callee->isPureVirtual() &&
         is_users(callee);
}

bool FunctionLowering::refuse_callee(const FunctionDecl* callee, const Expr* object) {
  if (callee->isInvalidDecl() || callee->hasAttr<UnavailableAttr>()) return kernel_.met_compile_error = true;
  const auto* method = dyn_cast<CXXMethodDecl>(callee);
  const std::string name =
      isa<CXXConstructorDecl>(callee) ? method->getParent()->getNameAsString() : callee->getNameAsString();
  if (method && refuse_container(method, object)) return true;
  // With optimisation, glibc gives some functions bodies, whose insides would mean nothing to the user.
  const auto is_refused = [](const Node& node) { return node.op == Op::Invalid; };
  const bool lacks_body =
      !callee->hasBody() ||
      (callee->isExternC() && callee->getDefinition()->hasAttr<GNUInlineAttr>() &&
       contains(kernel_.module.functions[kernel_.lower(callee->getDefinition())].region(), is_refused));
  if (isa<CXXConstructorDecl>(callee) && name == "function" && method->getParent()->isInStdNamespace()) {
    refuse("a kernel cannot make a std::function: keep the lambda's own type, with auto");
  } else if (builtin_name(callee) == "host") {
    refuse({Diagnostic::HostCall,
            isa<CXXConstructorDecl>(callee)
                ? "a kernel cannot allocate an Array: use kc::local, or make it before the launch"
                : fmt::format("'{}' works only on the host{}", name,
                              name == "sum" || name == "reduce" ? ": in a kernel, write a loop" : "")});
  } else if (callee->isReplaceableGlobalAllocationFunction()) {
    refuse("a kernel cannot allocate or free memory");
  } else if (name.starts_with("__builtin_")) {
    refuse(fmt::format("this needs '{}', which kernels lack", llvm::StringRef(name).split("builtin_").second.str()));
  } else if (lacks_body && !is_imported(callee)) {
    const bool is_own = is_users(callee);
    const bool prints =
        name.ends_with("printf") || name.ends_with("puts") || callee->getOverloadedOperator() == OO_LessLess;
    const char* advice = is_own   ? ": build both files with -fkernel-link, or define it in a header"
                         : prints ? ": use kc::print or printf"
                         : name.ends_with("rand") || name == "random" || name.ends_with("rand48") ? ": use kc::Rng"
                                                                                                  : "";
    Mistake mistake{
        Diagnostic::HostCall,
        fmt::format("a kernel cannot call '{}', whose body is not in this translation unit{}", name, advice)};
    if (is_own) mistake.notes.push_back({callee->getLocation(), fmt::format("'{}' is declared here", name)});
    refuse(std::move(mistake));
  } else if (callee->isVariadic() && reads_extra_arguments(callee->getBody())) {
    refuse(fmt::format("a kernel cannot call '{}', which takes '...': use a parameter pack", name));
  } else {
    return false;
  }
  return true;
}

const FunctionDecl* FunctionLowering::support_function(llvm::StringRef name, const char* space) const {
  return look_up(context_, {"kc", "detail", space}, name).find_first<FunctionDecl>();
}

// What a pointer or a vtable leads to, if that has no body here.
void FunctionLowering::lower_without_body() {
  const Values& parameters = b_.function().body().parameters;
  const ir::Types results = ir::types_of(b_.function().body().results);
  const bool is_c = function_->isExternC() && !is_users(function_);
  const bool takes_reals =
      results.size() == 1 && is_float(results[0]) && !parameters.empty() && parameters[0]->type == results[0];
  Node* value =
      is_c && takes_reals ? emit_maths(b_, function_->getName(), [&] { return parameters; }, results[0]) : nullptr;
  const FunctionDecl* callee =
      is_c && support_function(function_->getName()) ? support_function(function_->getName()) : function_;
  b_.exit(&b_.function().body(), value                            ? Values{value}
                                 : refuse_callee(callee, nullptr) ? b_.undefined(results)
                                                                  : invoke(callee, parameters));
}

// A pointer to a function takes what a call takes. For a lambda's, a thunk supplies the closure that is not there.
// The pointer's offset holds the function's signature, which no cast changes.
Address FunctionLowering::function_address(const FunctionDecl* function) {
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  const bool is_invoker = method && method->isLambdaStaticInvoker();
  if (method && method->isVirtual()) refuse("a kernel cannot point to a virtual function");
  const bool is_maths =
      !function->hasBody() && function->getBuiltinID() && function->getReturnType()->isRealFloatingType();
  Node* code = b_.undefined(ir::Type::Ptr);
  if (!is_invoker && !is_maths && !function->hasBody() && function->getBuiltinID()) {
    refuse(fmt::format("a kernel cannot point to '{}': call it from a lambda", function->getNameAsString()));
  } else if (is_maths || !refuse_callee(is_invoker ? invoked_operator(method) : function, nullptr)) {
    code = b_.function().leaf(Op::FunctionRef, ir::Type::Ptr,
                              kernel_.lower(is_invoker || !function->hasBody() ? function : function->getDefinition()));
  }
  return {code, b_.i64(signature_of(context_, function->getType())), b_.i64(0), b_.i64(0)};
}

void FunctionLowering::lower_invoker(const CXXMethodDecl* invoker) {
  Values passed = b_.function().body().parameters;
  const Values closure = allocate(versions::type_of(invoker->getParent())).parts();
  passed.insert(passed.begin() + (types_.is_aggregate(invoker->getReturnType()) ? std::ssize(closure) : 0),
                closure.begin(), closure.end());
  b_.exit(&b_.function().body(), invoke(invoked_operator(invoker), passed));
}

Values FunctionLowering::arguments(llvm::ArrayRef<const Expr*> expressions) {
  Values values;
  for (const Expr* e : expressions) {
    // A callee cannot change a std::function that it takes by value, so it may have the original.
    const auto* copy = dyn_cast<CXXConstructExpr>(e->IgnoreImplicit());
    if (copy && copy->getConstructor()->isCopyConstructor() && is_std(copy->getConstructor()->getParent(), "function"))
      e = copy->getArg(0);
    llvm::append_range(values, types_.is_aggregate(e->getType()) ? address(e).parts() : evaluate(e));
  }
  return values;
}

const std::vector<Values>& FunctionLowering::operands(BuiltinCall& call) {
  if (!call.operands) {
    call.operands.emplace();
    for (const Expr* argument : call.e->arguments()) call.operands->push_back(arguments(argument));
  }
  return *call.operands;
}

// Puts the caller's object for each constant in place of the callee's.
Values FunctionLowering::write_inline(const ir::Function& code, const Values& arguments) {
  const SaveAndRestore location(b_.location);
  const auto own_object = [&](ir::Rewriter& r, const Node& node) {
    if (!holds_constant(node)) return r.copy_node(node);
    r.bind(&node, constant_storage(node.name, node.operand(0)->integer(), node.immediate));
  };
  return ir::Rewriter(code, b_, own_object).write_inline(arguments);
}

// `&at(n)` touches nothing, and may point past the end, just as `&p[n]` may. The pointer is checked when it is used.
Values FunctionLowering::invoke_for_address(const FunctionDecl* accessor, const Values& arguments) {
  ir::Function code = declare_function(types_, accessor);
  FunctionLowering lowering(kernel_, accessor, code);
  lowering.returns_address_ = true;
  lowering.lower();
  return write_inline(code, arguments);
}

Values FunctionLowering::invoke(const FunctionDecl* callee, Values arguments, Destination target) {
  const ir::Types results = types_.parts(callee->getReturnType());
  if (!b_.reachable()) return b_.undefined(results);
  if (target) arguments = joined({target->parts(), arguments});
  if (is_imported(callee)) {
    Node* function = b_.function().leaf(Op::Capture, ir::Type::Ptr, kernel_.host_object(callee));
    return b_.call(Op::CallPointer, 0, joined({{function}, arguments}), results);
  }
  if (const FunctionDecl* replacement = replacement_of(callee)) callee = replacement;
  const std::size_t number = kernel_.lower(callee->getDefinition());
  const ir::Function& code = kernel_.module.functions[number];
  if (callee->isVariadic()) arguments.resize(code.body().parameters.size());
  if (ir::types_of(arguments) != ir::types_of(code.body().parameters)) {
    KC_ASSERT(kernel_.met_compile_error);
    return b_.undefined(results);
  }
  const bool folds = builtin_name(callee) == "routine" && llvm::all_of(arguments, std::mem_fn(&Node::is_constant));
  if (!kernel_.is_inlined(number) && !folds) return b_.call(Op::Call, number, std::move(arguments), results);
  return write_inline(code, arguments);
}

Values FunctionLowering::lower_indirect_call(const CallExpr* e, Destination target) {
  const Expr* callee = e->getCallee()->IgnoreParens();
  if (const auto* pseudo = dyn_cast<CXXPseudoDestructorExpr>(callee)) {
    discard(pseudo->getBase());
    return Values{};
  }
  Values object;
  if (const auto* bound = dyn_cast<BinaryOperator>(callee); bound && bound->isPtrMemOp()) {
    object = (bound->getOpcode() == BO_PtrMemI ? dereference(bound->getLHS()) : address(bound->getLHS())).parts();
    callee = bound->getRHS();
  }
  if (!callee->getType()->isFunctionPointerType() && !callee->getType()->isMemberFunctionPointerType()) {
    refuse_unknown(callee);
    return b_.undefined(parts_of(e));
  }
  const Address function = Address::from(evaluate(callee));
  const QualType type = callee->getType()->getPointeeType();
  const llvm::ArrayRef<const Expr*> given(e->getArgs(), e->getNumArgs());
  const std::size_t named = type->castAs<FunctionProtoType>()->getNumParams();
  Values passed =
      joined({{function.object}, target ? target->parts() : Values{}, object, arguments(given.take_front(named))});
  arguments(given.drop_front(named));
  Node* fits = b_.compare(Op::Eq, function.offset, b_.i64(signature_of(context_, type)));
  kernel_.file.called_signatures.insert(signature_of(context_, type));
  Node* is_null = b_.compare(Op::Eq, function.object, b_.constant(ir::Type::Ptr, 0));  // Reported separately.
  b_.emit(Op::Require, ir::Type::Void, {b_.binary(Op::Or, fits, is_null)},
          static_cast<std::uint64_t>(ir::Fault::Unreached), std::string(miscast_call));
  return b_.call(Op::CallPointer, 0, std::move(passed), parts_of(e));
}

Values FunctionLowering::lower_call(const CallExpr* e, Destination target) {
  const bool is_addressed = e == addressed_;
  const auto* member_call = dyn_cast<CXXMemberCallExpr>(e);
  const auto* operator_call = dyn_cast<CXXOperatorCallExpr>(e);
  const FunctionDecl* callee = e->getDirectCallee();
  const auto* method = dyn_cast_or_null<CXXMethodDecl>(callee);
  llvm::ArrayRef<const Expr*> rest(e->getArgs(), e->getNumArgs());
  const Expr* object = member_call ? member_call->getImplicitObjectArgument() : nullptr;
  if (operator_call && method && !method->isExplicitObjectMemberFunction()) {
    object = rest.front();
    rest = rest.drop_front();
  }
  locate(operator_call && (operator_call->getOperator() == OO_Subscript || operator_call->getOperator() == OO_Call)
             ? e->getBeginLoc()
             : e->getExprLoc(),
         object);
  if (!callee) return lower_indirect_call(e, target);
  if (lower_error_path(e)) return b_.undefined(parts_of(e));
  BuiltinCall call{e};
  std::optional<Values> builtin = lower_kc_builtin(call, callee, target);
  if (!builtin) builtin = lower_library_builtin(call, callee, target);
  if (builtin) {
    operands(call);
    return *builtin;
  }

  const MemberExpr* access = member_access(e->getCallee());
  const bool is_virtual = is_virtual_call(e, object), is_destructor = isa<CXXDestructorDecl>(callee);
  if (is_virtual && is_destructor) return refuse(e, "a kernel cannot call a virtual destructor");
  if (!is_virtual && !is_plain_assignment(method) && !is_destructor && refuse_callee(callee, object))
    return b_.undefined(parts_of(e));

  // An overloaded assignment evaluates its right side first, like the built-in one.
  const bool reversed = operator_call && operator_call->isAssignmentOp();
  const Values last = reversed ? arguments(rest.take_back()) : Values{};
  Values passed;
  if (object) passed = (object->getType()->isPointerType() ? dereference(object) : address(object)).parts();
  if (access && !object) discard(access->getBase());
  if (method && method->isStatic()) passed.clear();
  passed = joined({passed, call.operands ? all_operands(call) : arguments(reversed ? rest.drop_back() : rest), last});

  if (is_destructor) {
    destroy(Address::from(passed), versions::type_of(method->getParent()));
    return Values{};
  }
  if (is_virtual) return invoke_virtual(method, passed, target);
  if (auto values = method ? lower_sequence_method(method, passed, is_addressed) : std::nullopt) return *values;
  if (is_addressed && is_accessor(callee) && b_.reachable()) return invoke_for_address(callee->getDefinition(), passed);
  if (!is_plain_assignment(method)) return invoke(callee, std::move(passed), target);
  const Address self = Address::from(passed);
  copy(self, Address::from({passed.begin() + 4, passed.end()}), versions::type_of(method->getParent()));
  return self.parts();
}

}  // namespace kc::frontend
