#include <clang/AST/StmtOpenMP.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

bool takes_this(const FunctionDecl* function) {
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  return method && method->isImplicitObjectMemberFunction();
}

/// Whether it is a library's static variable that only keeps what its first use computed, as a constant or as plain
/// data. A kernel may as well compute that each time.
bool is_cache(const VarDecl* variable, const FunctionDecl* function) {
  const ASTContext& context = variable->getASTContext();
  if (is_users(variable) || !variable->hasInit() || variable->hasConstantInitialization() ||
      TypeModel::is_pointer(function->getReturnType()))
    return false;
  const CXXRecordDecl* record = variable->getType()->getAsCXXRecordDecl();
  const auto only_builds = [](const CXXMethodDecl* method) {
    return method->isImplicit() || isa<CXXConstructorDecl>(method);
  };
  return variable->getType().isConstant(context) ||
         (record && record->getNumBases() == 0 && llvm::all_of(record->methods(), only_builds));
}

/// The statements from one label of a switch up to the next.
struct Section {
  std::vector<const SwitchCase*> labels;
  std::vector<const Stmt*> statements;
};

/// The values of a `case` label, which may be a range, and the number of its section.
struct Case {
  llvm::APSInt first, last;
  std::size_t section;
};

/// The label that a statement starts with, past any such attribute as [[likely]].
const SwitchCase* label_of(const Stmt* s) {
  const auto* attributed = dyn_cast<AttributedStmt>(s);
  return attributed ? label_of(attributed->getSubStmt()) : dyn_cast<SwitchCase>(s);
}

std::vector<Section> sections_of(const SwitchStmt* s) {
  const Stmt* body = s->getBody();
  const auto* compound = dyn_cast<CompoundStmt>(body);
  std::vector<Section> sections(1);  // Nothing leads to the first, but it may declare variables.
  for (const Stmt* item : compound ? llvm::ArrayRef<const Stmt*>(compound->body_begin(), compound->size()) : body) {
    if (label_of(item)) sections.emplace_back();
    while (const SwitchCase* label = label_of(item)) {
      sections.back().labels.push_back(label);
      item = label->getSubStmt();
    }
    sections.back().statements.push_back(item);
  }
  return sections;
}

}  // namespace

ir::Function declare_function(const TypeModel& types, const FunctionDecl* function) {
  ir::Types parameters;
  const auto add = [&](QualType type) {
    llvm::append_range(parameters, types.parts(types.is_aggregate(type) ? function->getASTContext().VoidPtrTy : type));
  };
  if (types.is_aggregate(function->getReturnType())) add(function->getReturnType());
  if (takes_this(function)) add(function->getASTContext().VoidPtrTy);
  for (const ParmVarDecl* parameter : function->parameters()) add(parameter->getType());
  return {function->getNameAsString(), parameters, types.parts(function->getReturnType())};
}

void FunctionLowering::bind_parameters() {
  llvm::ArrayRef<Node*> rest = b_.function().body().parameters;
  const auto take = [&](std::size_t count) {
    return std::exchange(rest, rest.drop_front(count)).take_front(count).vec();
  };
  if (types_.is_aggregate(function_->getReturnType())) result_ = Address::from(take(4));
  if (takes_this(function_)) self_ = Address::from(take(4));
  for (const ParmVarDecl* parameter : function_->parameters()) {
    const QualType type = parameter->getType();
    if (types_.is_aggregate(type) || type->isReferenceType()) {
      variables_[parameter] = Address::from(take(4));
    } else {
      const Address slot = variables_[parameter] = allocate(type, parameter->getNameAsString());
      store(slot, type, take(types_.parts(type).size()));
    }
  }
  if (const auto* method = dyn_cast<CXXMethodDecl>(function_); method && method->getParent()->isLambda()) {
    method->getParent()->getCaptureFields(captures_, captured_this_);
    if (method->isExplicitObjectMemberFunction()) {
      self_ = variables_[method->getParamDecl(0)];
      const CXXRecordDecl* record = method->getParamDecl(0)->getType().getNonReferenceType()->getAsCXXRecordDecl();
      for (const CXXBaseSpecifier* step : context_.LambdaCastPaths.lookup(method)) {  // The closure may be a base.
        const CXXRecordDecl* base = step->getType()->getAsCXXRecordDecl();
        self_ = moved(*self_, types_.offset(record, base));
        record = base;
      }
    }
    for (const FieldDecl* field : method->getParent()->fields())
      if (field->hasCapturedVLAType())
        bounds_[field->getCapturedVLAType()->getSizeExpr()] = field_address(*self_, field);
  }
}

void FunctionLowering::lower() {
  if (const auto* method = dyn_cast<CXXMethodDecl>(function_); method && method->isLambdaStaticInvoker())
    return lower_invoker(method);
  if (!function_->hasBody()) return lower_without_body();
  locate(function_->getLocation());
  bind_parameters();
  const QualType result = function_->getReturnType();
  const Values values = b_.block(types_.parts(result), [&](Node* label) {
    return_ = label;
    storage_depth_ = b_.depth();
    for (const ParmVarDecl* parameter : function_->parameters()) evaluate_parameter_bounds(parameter);
    if (const auto* constructor = dyn_cast<CXXConstructorDecl>(function_)) lower_member_initialisers(constructor);
    if (const auto* destructor = dyn_cast<CXXDestructorDecl>(function_)) store_class_tags(destructor->getParent());
    statement(function_->getBody());
    if (result->isVoidType()) return b_.exit(label);
    locate(function_->getEndLoc());
    fail(ir::Fault::Unreached, fmt::format("control reached the end of '{}' without a return", b_.function().name()));
  });
  if (const auto* destructor = dyn_cast<CXXDestructorDecl>(function_)) destroy_members(*self_, destructor->getParent());
  b_.return_and_finish(values);
}

void FunctionLowering::lower_as_fault(const std::string& text) {
  fail(ir::Fault::Unreached, text);
  b_.finish();
}

void FunctionLowering::run_cleanups(std::size_t down_to, const Node* spared) {
  for (std::size_t i = cleanups_.size(); i-- > down_to;) {
    const Cleanup cleanup = cleanups_[i];
    if (cleanup.object.object == spared) continue;
    b_.when(cleanup.flag ? b_.load(ir::Type::I1, cleanup.flag, b_.i64(0)) : b_.boolean(true), [&] {
      destroy(cleanup.object, cleanup.type);
      // The loop that builds an array's elements comes here again without passing where the flag was cleared.
      if (cleanup.flag) b_.store(cleanup.flag, b_.i64(0), b_.boolean(false));
    });
  }
}

void FunctionLowering::scoped(llvm::function_ref<void()> body) {
  const SaveAndRestore depth(storage_depth_, b_.depth());
  const SaveAndRestore unconditional(condition_depth_, 0);
  const std::size_t outer = cleanups_.size();
  body();
  run_cleanups(outer);
  cleanups_.resize(outer);
}

void FunctionLowering::jump(const Jump& to) {
  if (!to.label) return refuse("a kernel cannot use 'continue' in a loop's test or step");
  run_cleanups(to.cleanups);
  b_.exit(to.label);
}

void FunctionLowering::lower_declaration(const Decl* declaration) {
  if (const auto* variable = dyn_cast<VarDecl>(declaration)) return declare(variable);
  if (const auto* alias = dyn_cast<TypedefNameDecl>(declaration)) return evaluate_bounds(alias->getUnderlyingType());
  if (!isa<TagDecl, FunctionDecl, BaseUsingDecl, UsingPackDecl, UsingShadowDecl, UsingDirectiveDecl, NamespaceAliasDecl,
           StaticAssertDecl, LabelDecl, EmptyDecl>(declaration))
    refuse(fmt::format("a kernel cannot use this kind of declaration ({})", declaration->getDeclKindName()));
}

// Only the first call runs a static variable's initialiser. No index of a launch is the first, so the initialiser
// must do nothing but give a value. Each use of the variable is judged by itself.
void FunctionLowering::declare_static(const VarDecl* variable) {
  const Expr* initialiser = variable->getInit();
  if (initialiser && initialiser->HasSideEffects(context_) && !variable->evaluateValue() &&
      !computed_constant(variable)) {
    const std::string name = variable->getNameAsString();
    refuse({Diagnostic::HostMemory,
            fmt::format("'{}' is a static variable, which a device cannot initialise: make it constexpr, or not static",
                        name),
            {},
            name});
  }
}

void FunctionLowering::declare(const VarDecl* variable) {
  kernel_.met_compile_error |= variable->isInvalidDecl();
  if (variable->isInvalidDecl()) return;
  locate(variable->getLocation());
  const QualType type = variable->getType();
  const std::string name = variable->isImplicit() ? "" : variable->getNameAsString();
  const Expr* initialiser = variable->getInit();
  evaluate_bounds(type);
  if (variable->hasExternalStorage()) return;
  if (variable->hasGlobalStorage()) kernel_.own_statics.insert(variable);
  if (variable->hasGlobalStorage() && !is_cache(variable, function_)) return declare_static(variable);
  if (type->isVariableArrayType()) {
    variables_[variable] = allocate(context_.CharTy);
    return refuse(fmt::format("the size of '{}' is not a constant: use kc::local, sized by a kc::Const", name));
  }
  if (is_heap_container(type->getAsCXXRecordDecl())) {
    variables_[variable] = allocate(type);
    return refuse(
        {Diagnostic::HostMemory,
         fmt::format("'{}' is a {}, which needs the host's heap: use kc::local or std::array", name, types_.name(type)),
         {},
         name});
  }
  if (variable->hasAttr<CleanupAttr>()) refuse("a kernel cannot use the attribute 'cleanup': use a destructor");
  // Constant evaluation may give another value than the same code does when it runs: for one, it fuses no product.
  const APValue* known = variable->isUsableInConstantExpressions(context_) ? variable->evaluateValue() : nullptr;
  const bool is_result = variable->isNRVOVariable() && result_;
  const CXXRecordDecl* record = context_.getBaseElementType(type)->getAsCXXRecordDecl();
  const bool is_const_long_double = initialiser && type.isConstQualified() && types_.soft(type) == Soft::Extended;
  if (type->isReferenceType()) {
    const Address referent = known ? Address::from(constant_parts(*known, type)) : address(initialiser);
    variables_[variable] = referent;
  } else if (known && (is_result || (record && record->hasMutableFields()))) {
    const Address at = variables_[variable] = is_result ? *result_ : allocate(type, name);
    store_constant(at, *known, type);
  } else if (known && types_.is_aggregate(type)) {
    const Address at = global_address(variable);
    variables_[variable] = at;
  } else if (known ? types_.is_supported(type) : is_const_long_double) {
    const Address at = variables_[variable] = allocate(type, name);
    const Values value = known ? constant_parts(*known, type) : evaluate(initialiser);
    store(at, type, fixed_[variable] = value);
  } else {
    const Address at = variables_[variable] = is_result ? *result_ : allocate(type, name);
    if (initialiser) initialise(at, type, initialiser);
    if (types_.needs_destructor(type)) cleanups_.push_back({at, type});
  }
  if (const auto* decomposition = dyn_cast<DecompositionDecl>(variable))
    for (const BindingDecl* binding : decomposition->bindings())
      if (const VarDecl* holder = binding->getHoldingVar()) declare(holder);
}

void FunctionLowering::lower_if(const IfStmt* s) {
  if (s->isConsteval()) return statement(s->isNegatedConsteval() ? s->getThen() : s->getElse());
  statement(s->getInit());
  statement(s->getConditionVariableDeclStmt());
  b_.choose(scalar(s->getCond()), {}, [&](bool taken) {
    scoped([&] { statement(taken ? s->getThen() : s->getElse()); });
    return Values{};
  });
}

void FunctionLowering::lower_loop(const VarDecl* variable, const Expr* test, llvm::function_ref<void()> body,
                                  const Expr* step, const Expr* test_after) {
  b_.loop({}, {}, [&](Node* loop) {
    const SaveAndRestore leave(break_, Jump{loop, cleanups_.size()});
    const SaveAndRestore no_trip(continue_, Jump{});
    const auto leave_unless = [&](const Expr* condition) {
      if (condition) b_.branch(scalar(condition), {}, [&](Node* self) { b_.exit(self); }, [&](Node*) { jump(break_); });
    };
    scoped([&] {
      if (variable) declare(variable);
      leave_unless(test);
      b_.block({}, [&](Node* trip) {
        const SaveAndRestore skip(continue_, Jump{trip, cleanups_.size()});
        scoped(body);
        b_.exit(trip);
      });
      if (step) discard(step);
      leave_unless(test_after);
    });
    b_.next({});
  });
}

// One binary search finds the section's number, and a second goes there. So neither the depth of the code nor the time
// to reach a case grows with more than the logarithm of their number.
void FunctionLowering::lower_switch(const SwitchStmt* s) {
  statement(s->getInit());
  statement(s->getConditionVariableDeclStmt());
  const Values value = evaluate(s->getCond());
  const std::vector<Section> sections = sections_of(s);
  std::size_t labels = 0;
  for (const SwitchCase* label = s->getSwitchCaseList(); label; label = label->getNextSwitchCase()) ++labels;
  for (const Section& section : sections) labels -= section.labels.size();
  if (labels != 0) return refuse("a kernel cannot have a case label inside another statement");

  // Only a variable that needs no initialisation can be seen from a later section.
  for (const Section& section : sections)
    for (const Stmt* item : section.statements)
      if (const auto* declarations = dyn_cast<DeclStmt>(item))
        for (const Decl* declaration : declarations->decls())
          if (const auto* variable = dyn_cast<VarDecl>(declaration); variable && variable->hasLocalStorage())
            variables_[variable] = allocate(variable->getType(), variable->getNameAsString());

  std::vector<Case> cases;
  std::size_t otherwise = sections.size();
  for (const auto [number, section] : llvm::enumerate(sections)) {
    for (const SwitchCase* label : section.labels) {
      const auto* tested = dyn_cast<CaseStmt>(label);
      if (!tested) {
        otherwise = number;
        continue;
      }
      const llvm::APSInt first = tested->getLHS()->EvaluateKnownConstInt(context_),
                         last = tested->getRHS() ? tested->getRHS()->EvaluateKnownConstInt(context_) : first;
      if (first <= last) cases.push_back({first, last, number});
    }
  }
  std::ranges::sort(cases, std::less(), &Case::first);

  const auto holds = [&](BinaryOperatorKind test, const llvm::APSInt& bound) {
    const QualType type = s->getCond()->getType();
    return operate(test, value, type, constant_parts(APValue(bound), type), type)[0];
  };
  const auto numbered = [&](std::size_t section) { return b_.constant(ir::Type::I32, section); };
  const std::function<Node*(llvm::ArrayRef<Case>)> find = [&](llvm::ArrayRef<Case> among) {
    if (const std::size_t half = among.size() / 2; half > 2)
      return b_.choose(holds(BO_LT, among[half].first), {ir::Type::I32}, [&](bool is_less) {
        return Values{find(is_less ? among.take_front(half) : among.drop_front(half))};
      })[0];
    Node* found = numbered(otherwise);
    for (const auto& [first, last, section] : among)
      found = b_.select(first == last ? holds(BO_EQ, first) : b_.both(holds(BO_GE, first), holds(BO_LE, last)),
                        numbered(section), found);
    return found;
  };
  Node* const chosen = find(cases);

  const std::size_t outer_depth = b_.depth();
  // Runs the sections from `chosen`, or from `first` if that is later, up to `end`.
  const std::function<void(std::size_t, std::size_t)> run = [&](std::size_t first, std::size_t end) {
    if (end - first > 1) {
      const std::size_t middle = (first + end) / 2;
      b_.when(b_.compare(Op::ULt, chosen, numbered(middle)), [&] { run(first, middle); });
      return run(middle, end);
    }
    if (first == sections.size()) return;
    scoped([&] {
      storage_depth_ = outer_depth;
      statements(sections[first].statements);
    });
  };
  b_.block({}, [&](Node* end) {
    const SaveAndRestore leave(break_, Jump{end, cleanups_.size()});
    run(1, std::max(sections.size(), otherwise + 1));  // Without a default, one more section does nothing.
    b_.exit(end);
  });
}

void FunctionLowering::lower_return(const ReturnStmt* s) {
  if (returns_address_) return b_.exit(return_, address_of(s->getRetValue()->IgnoreParenNoopCasts(context_)).parts());
  const VarDecl* named = s->getNRVOCandidate();
  const bool in_place = result_ && named && named->isNRVOVariable();
  const Values values =
      s->getRetValue() && !in_place ? evaluate(s->getRetValue(), result_ ? &*result_ : nullptr) : Values{};
  run_cleanups(0, in_place ? result_->object : nullptr);
  locate(s->getReturnLoc());
  b_.exit(return_, return_->results.empty() ? Values{} : values);
}

// Libraries use assembly with no instruction to mark their code, or to hide a value from the optimiser.
void FunctionLowering::lower_assembly(const GCCAsmStmt* s) {
  const std::string text = s->generateAsmString(context_);
  if (llvm::StringRef(text).contains("cpuid") && !b_.location) {  // A device tells a library nothing about itself.
    for (unsigned i = 0; i < s->getNumOutputs(); ++i)
      zero(address(s->getOutputExpr(i)), s->getOutputExpr(i)->getType());
    return;
  }
  if (lower_simd_instruction(s, text)) return;
  const auto is_empty = [](llvm::StringRef line) { return line.trim().empty() || line.trim().starts_with("#"); };
  bool does_nothing = llvm::all_of(llvm::split(text, '\n'), is_empty) && !s->isAsmGoto();
  for (unsigned i = 0; i < s->getNumOutputs(); ++i) does_nothing = does_nothing && s->isOutputPlusConstraint(i);
  if (!does_nothing) return refuse("a kernel cannot use inline assembly");
  for (const Stmt* operand : s->children()) keep_effects(cast<Expr>(operand));
}

void FunctionLowering::statement(const Stmt* s) {
  if (!s || !b_.reachable()) return;
  const SaveAndRestore location(b_.location);
  locate(s->getBeginLoc());
  const SaveAndRestore nesting(kernel_.nesting, kernel_.nesting + 1);
  if (kernel_.nesting > max_nesting) return refuse(nested_too_deeply());
  if (const auto* e = dyn_cast<Expr>(s)) {
    discarded_ = e->IgnoreParenCasts();
    full_expression(e, nullptr);
    return;
  }
  const auto unsupported = [&](const char* what) { refuse(fmt::format("a kernel cannot use {}", what)); };
  switch (s->getStmtClass()) {
    case Stmt::NullStmtClass: return;
    case Stmt::CompoundStmtClass:
      for (const Stmt* item : s->children())
        if (isa<DeclStmt>(item) && s != function_->getBody())
          lifetimes_.push_back({item->getSourceRange(), s->getEndLoc()});
      return scoped([&, block = cast<CompoundStmt>(s)] { statements({block->body_begin(), block->size()}); });
    case Stmt::DeclStmtClass:
      for (const Decl* declaration : cast<DeclStmt>(s)->decls()) lower_declaration(declaration);
      return;
    case Stmt::AttributedStmtClass: return statement(cast<AttributedStmt>(s)->getSubStmt());
    case Stmt::LabelStmtClass: return statement(cast<LabelStmt>(s)->getSubStmt());
    case Stmt::IfStmtClass: return scoped([&] { lower_if(cast<IfStmt>(s)); });
    case Stmt::SwitchStmtClass: return scoped([&] { lower_switch(cast<SwitchStmt>(s)); });
    case Stmt::WhileStmtClass: {
      const auto* loop = cast<WhileStmt>(s);
      return lower_loop(loop->getConditionVariable(), loop->getCond(), [&] { statement(loop->getBody()); }, nullptr);
    }
    case Stmt::DoStmtClass: {
      const auto* loop = cast<DoStmt>(s);
      return lower_loop(nullptr, nullptr, [&] { statement(loop->getBody()); }, nullptr, loop->getCond());
    }
    case Stmt::ForStmtClass:
      return scoped([&, loop = cast<ForStmt>(s)] {
        statement(loop->getInit());
        lower_loop(loop->getConditionVariable(), loop->getCond(), [&] { statement(loop->getBody()); }, loop->getInc());
      });
    case Stmt::CXXForRangeStmtClass:
      return scoped([&, loop = cast<CXXForRangeStmt>(s)] {
        for (const Stmt* part : std::initializer_list<const Stmt*>{loop->getInit(), loop->getRangeStmt(),
                                                                   loop->getBeginStmt(), loop->getEndStmt()})
          statement(part);
        const auto body = [&] {
          statement(loop->getLoopVarStmt());
          statement(loop->getBody());
        };
        lower_loop(nullptr, loop->getCond(), body, loop->getInc());
      });
    case Stmt::BreakStmtClass: return jump(break_);
    case Stmt::ContinueStmtClass: return jump(continue_);
    case Stmt::ReturnStmtClass: return lower_return(cast<ReturnStmt>(s));
    case Stmt::CXXTryStmtClass:
      // Nothing in a kernel throws, so the library's handlers never run. The user's would expect to catch faults.
      if (b_.location) unsupported("'try': catch its faults around the launch");
      return statement(cast<CXXTryStmt>(s)->getTryBlock());
    case Stmt::GotoStmtClass:
    case Stmt::IndirectGotoStmtClass: return unsupported("'goto'");
    case Stmt::GCCAsmStmtClass: return lower_assembly(cast<GCCAsmStmt>(s));
    case Stmt::CoroutineBodyStmtClass: return unsupported("coroutines");
    case Stmt::OMPSimdDirectiveClass: return statement(cast<OMPSimdDirective>(s)->getRawStmt());
    case Stmt::OMPAtomicDirectiveClass: return unsupported("'omp atomic': use kc::atomic_add and its kin");
    default:
      return unsupported(isa<OMPExecutableDirective>(s) ? "OpenMP: its launch is the parallel loop"
                                                        : "this kind of statement");
  }
}

}  // namespace kc::frontend
