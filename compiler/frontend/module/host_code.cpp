#include "compiler/frontend/module/host_code.hpp"

#include "compiler/ir/host_service.hpp"

namespace kc::frontend {

using namespace clang;
using ir::Node;
using ir::Service;
using ir::Values;
using MessagePiece = HostCode::MessagePiece;

namespace {

std::string name_of(const NamedDecl* declaration) {
  if (!declaration || !declaration->getIdentifier() || !declaration->getDeclContext()->isNamespace()) return "";
  return declaration->isInStdNamespace() ? "std::" + declaration->getNameAsString()
                                         : declaration->getQualifiedNameAsString();
}

/// Array's fill, assign and copy end in one of these. A fill is a copy from one value.
bool copies_elements(const FunctionDecl* function) {
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  if (!method || !method->getIdentifier() || builtin_name(method->getParent()) != "array") return false;
  return method->getName() == "launch_fill" || method->getName() == "launch_copy";
}

std::optional<Service> service_of(const FunctionDecl* function) {
  if (copies_elements(function)) return Service::Copy;
  const std::string name = name_of(function);
  if (name == "kc::detail::allocate") return Service::Allocate;
  if (name == "kc::detail::launch" && function->isTemplateInstantiation()) return Service::Launch;
  if (name == "kc::sync") return Service::Sync;
  if (name == "kc::detail::is_gpu") return Service::IsGpu;
  return std::nullopt;
}

/// Whether it copies or destroys the optional stream of an Options, which in a module is always empty.
bool manages_stream(const FunctionDecl* function) {
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  const auto* holder = method ? dyn_cast<ClassTemplateSpecializationDecl>(method->getParent()) : nullptr;
  if (!holder || !holder->isInStdNamespace()) return false;
  const TemplateArgument& held = holder->getTemplateArgs()[0];
  if (held.getKind() != TemplateArgument::Type || name_of(held.getAsType()->getAsCXXRecordDecl()) != "kc::Stream")
    return false;
  const auto* constructor = dyn_cast<CXXConstructorDecl>(method);
  return isa<CXXDestructorDecl>(method) || method->isCopyAssignmentOperator() || method->isMoveAssignmentOperator() ||
         (constructor && constructor->isCopyOrMoveConstructor());
}

void lift_rules(ASTContext& context, FunctionDecl* function) {
  const llvm::StringRef builtin = builtin_name(function);
  if (builtin == "host" || builtin == "private" || builtin == "in_kernel")
    for (FunctionDecl* declaration : function->redecls()) declaration->dropAttr<AnnotateAttr>();
  if (service_of(function) && !function->hasBody()) function->setBody(CompoundStmt::Create(context, {}, {}, {}, {}));
}

FunctionDecl* function_named_by(Stmt* s) {
  if (auto* construction = dyn_cast<CXXConstructExpr>(s)) return construction->getConstructor();
  if (auto* inherited = dyn_cast<CXXInheritedCtorInitExpr>(s)) return inherited->getConstructor();
  if (auto* member = dyn_cast<MemberExpr>(s)) return dyn_cast<FunctionDecl>(member->getMemberDecl());
  auto* name = dyn_cast<DeclRefExpr>(s);
  return name ? dyn_cast<FunctionDecl>(name->getDecl()) : nullptr;
}

/// What a statement runs that is not among its children.
Stmt* hidden_child(Stmt* s) {
  if (auto* argument = dyn_cast<CXXDefaultArgExpr>(s)) return argument->getExpr();
  if (auto* member = dyn_cast<CXXDefaultInitExpr>(s)) return member->getExpr();
  if (auto* opaque = dyn_cast<OpaqueValueExpr>(s)) return opaque->getSourceExpr();
  auto* list = dyn_cast<InitListExpr>(s);
  return list ? list->getArrayFiller() : nullptr;
}

/// Takes a sum of strings apart. False if it has a term that no service can write.
bool split_message(Expr* e, std::vector<MessagePiece>& pieces, std::vector<Expr*>& values) {
  const auto add = [&](MessagePiece piece, Expr* value) {
    pieces.push_back(piece);
    values.push_back(value);
    return true;
  };
  const QualType type = e->getType();
  if (type->isPointerType())
    return e->isPRValue() && type->getPointeeType()->isCharType() && add(MessagePiece::Literal, e);
  if (name_of(type->getAsCXXRecordDecl()) == "std::basic_string_view") return add(MessagePiece::View, e);
  e = e->IgnoreImplicit()->IgnoreParens();
  if (auto* cast = dyn_cast<CastExpr>(e)) return split_message(cast->getSubExpr(), pieces, values);
  if (auto* made = dyn_cast<CXXConstructExpr>(e))
    return made->getNumArgs() > 0 &&
           llvm::all_of(llvm::drop_begin(made->arguments()), llvm::IsaPred<CXXDefaultArgExpr>) &&
           split_message(made->getArg(0), pieces, values);
  auto* call = dyn_cast<CallExpr>(e);
  const FunctionDecl* callee = call ? call->getDirectCallee() : nullptr;
  if (!callee) return false;
  if (callee->getOverloadedOperator() == OO_Plus && callee->isInStdNamespace())
    return llvm::all_of(call->arguments(), [&](Expr* term) { return split_message(term, pieces, values); });
  if (name_of(callee) == "std::to_string")
    return call->getArg(0)->getType()->isIntegerType() && add(MessagePiece::Number, call->getArg(0));
  return name_of(callee) == "kc::detail::shape_text" && add(MessagePiece::Shape, call->getArg(0));
}

/// Writes one function of those that stand for services.
class ServiceWriter {
 public:
  ServiceWriter(KernelLowering& lowering, const FunctionDecl* function, ir::Function& code)
      : lowering_(lowering), types_(lowering.types), function_(function), b_(code) {}

  void finish(Values results = {}) { b_.return_and_finish(std::move(results)); }

  Values call(Service service, const Values& operands, const ir::Types& results = {}) {
    const std::string name(ir::service_names[static_cast<std::size_t>(service)]);
    return b_.call(ir::Op::Call, lowering_.declare(name, ir::types_of(operands), results), operands, results);
  }

  void allocate() {
    const Place extents = pointer();
    Node *rank = b_.resize(next(), ir::Type::I64, true), *size = next(), *alignment = next(), *zeroed = next();
    Node* array =
        call(Service::Allocate, {extents.object, extents.offset, rank, size, alignment, zeroed}, {ir::Type::Ptr})[0];
    finish({array, b_.i64(0), b_.i64(0), b_.i64(0)});
  }

  void refuse(std::string why) {
    b_.emit(ir::Op::Invalid, ir::Type::Void, {}, lowering_.defer({Diagnostic::Unsupported, std::move(why)}));
  }

  /// Reads the kernel's arguments here, so that a file does not depend on how closures are laid out.
  void launch(const ir::Module& kernel, std::size_t number) {
    std::vector<Place> objects{pointer()};
    const Place shape = pointer(), origin = pointer(), options = pointer();
    const QualType type = function_->getParamDecl(3)->getType().getNonReferenceType();
    const auto option = [&](const char* name) { return moved(options, field_offset(types_, type, name)); };
    Values operands{b_.i64(static_cast<std::int64_t>(number)), load(ir::Type::I1, option("fast_math")),
                    load(ir::Type::I1, option("unchecked"))};
    const auto* name =
        type->getAsCXXRecordDecl()->lookup(&lowering_.context.Idents.get("name")).find_first<FieldDecl>();
    llvm::append_range(operands, sequence(option("name"), name->getType()));
    const auto on_each_axis = [&](const Place& at) {
      Values values;
      for (std::int64_t axis = 0; axis < kernel.rank(); ++axis)
        values.push_back(load(ir::Type::I64, moved(at, 8 * axis)));
      return values;
    };
    llvm::append_range(operands, on_each_axis(shape));
    llvm::append_range(operands, b_.choose(b_.compare(ir::Op::Eq, origin.object, b_.constant(ir::Type::Ptr, 0)),
                                           ir::Types(kernel.rank(), ir::Type::I64), [&](bool is_null) {
                                             return is_null ? Values(kernel.rank(), b_.i64(0)) : on_each_axis(origin);
                                           }));
    for (const ir::HostObject& object : llvm::drop_begin(kernel.objects))
      objects.push_back(follow(moved(objects[object.parent], object.offset)));
    for (const ir::Argument& argument : kernel.arguments) {
      const Place at = moved(objects[argument.object], argument.offset);
      if (argument.source != ir::Source::Bytes) {
        const Values view =
            argument.source == ir::Source::Data ? load_view(b_, at.object, at.offset, 0) : Values{at.object, at.offset};
        operands.push_back(b_.add(b_.emit(ir::Op::Bitcast, ir::Type::I64, {view[0]}), view[1]));
        continue;
      }
      llvm::append_range(operands, argument.role == ir::Role::Buffer
                                       ? load_view(b_, at.object, at.offset, argument.rank)
                                   : argument.role == ir::Role::Table ? Values{at.object, at.offset}
                                                                      : Values{load(argument.type, at)});
    }
    call(Service::Launch, operands);
    finish();
  }

  void copy() {
    const auto array = *as_kc_array(cast<CXXMethodDecl>(function_)->getFunctionObjectParameterType());
    const Place self = pointer();
    Node *size = b_.i64(types_.size(array.element)), *zero = b_.i64(0);
    Values operands = load_view(b_, self.object, self.offset, array.rank), source(operands.size(), zero);
    const Place given = pointer();
    if (function_->getName() == "launch_copy") {
      source = load_view(b_, given.object, given.offset, array.rank);
    } else {
      source[0] = given.object;
      source[1] = given.offset;
    }
    llvm::append_range(operands, source);
    operands.push_back(size);
    call(Service::Copy, operands);
    finish();
  }

  void throw_exception(const HostCode::Throw& thrown) {
    if (!thrown.exception) {
      refuse(
          "a module throws only kernelc's errors and those of <stdexcept>, with a message that adds up literals and "
          "std::to_string of integers");
      return finish();
    }
    for (const auto& [piece, parameter] : llvm::zip(thrown.pieces, function_->parameters())) {
      if (piece == MessagePiece::Number) {
        Node* is_signed = b_.boolean(TypeModel::is_signed(parameter->getType()));
        call(Service::Number, {b_.resize(next(), ir::Type::I64, is_signed->is(1)), is_signed});
      } else if (const Place at = pointer(); piece == MessagePiece::Literal) {
        call(Service::Text, {at.object, at.offset, b_.i64(-1)});
      } else {
        call(piece == MessagePiece::View ? Service::Text : Service::Shape, sequence(at, parameter->getType()));
      }
    }
    call(Service::Throw, {b_.i64(static_cast<std::int64_t>(*thrown.exception))});
    b_.unreachable();
    b_.finish();
  }

  void leave_stream_empty() {
    const Values& all = b_.function().body().parameters;
    if (const auto* constructor = dyn_cast<CXXConstructorDecl>(function_))
      store_zeros(b_, types_, all[0], all[1], versions::type_of(constructor->getParent()));
    finish({all.begin(), all.begin() + std::ssize(b_.function().body().results)});
  }

 private:
  struct Place {
    Node *object, *offset;
  };

  Node* next() { return b_.function().body().parameters[taken_++]; }

  Place pointer() {
    const Place at{next(), next()};
    taken_ += 2;
    return at;
  }

  Place moved(const Place& at, std::int64_t bytes) { return {at.object, b_.add(at.offset, b_.i64(bytes))}; }
  Node* load(ir::Type type, const Place& at) { return b_.load(type, at.object, at.offset); }
  Place follow(const Place& at) { return {load(ir::Type::Ptr, at), b_.load(ir::Type::I64, at.object, at.offset, 1)}; }

  /// The object, the offset and the length of a string_view or a span.
  Values sequence(const Place& at, QualType type) {
    Values found(3);
    for (const Member& member : types_.members(type->getAsCXXRecordDecl())) {
      if (!member.type->isPointerType()) {
        found[2] = load(ir::Type::I64, moved(at, member.offset));
        continue;
      }
      const Place first = follow(moved(at, member.offset));
      found[0] = first.object;
      found[1] = first.offset;
    }
    KC_ASSERT(found[0] && found[2]);
    return found;
  }

  KernelLowering& lowering_;
  const TypeModel& types_;
  const FunctionDecl* function_;
  ir::Builder b_;
  std::size_t taken_ = 0;
};

}  // namespace

std::int64_t field_offset(const TypeModel& types, QualType record, llvm::StringRef name) {
  for (const Member& member : types.members(record->getAsCXXRecordDecl()))
    if (member.field && member.field->getName() == name) return member.offset;
  KC_UNREACHABLE("a field of kernelc's headers is missing");
}

void store_zeros(ir::Builder& b, const TypeModel& types, Node* object, Node* offset, QualType type) {
  if (const CXXRecordDecl* record = type->getAsCXXRecordDecl())
    for (const Member& member : types.members(record))
      store_zeros(b, types, object, b.add(offset, b.i64(member.offset)), member.type);
  int pointer_part = 0;
  for (const ir::Type part : types.parts(type)) b.store(object, offset, b.constant(part, 0), pointer_part++);
}

Values load_view(ir::Builder& b, Node* object, Node* offset, int rank) {
  Values view;
  for (std::size_t i = 0; i < ir::view_operands(rank); ++i)
    view.push_back(b.load(i == 0 ? ir::Type::Ptr : ir::Type::I64, object, b.add(offset, b.i64(8 * std::ssize(view)))));
  return view;
}

// Replaces a throw with a call to a new function, whose arguments are the parts of the message.
Expr* HostCode::call_for(CXXThrowExpr* e) {
  Throw thrown;
  std::vector<Expr*> values;
  if (Expr* exception = e->getSubExpr()) {
    const auto* known = llvm::find(ir::throwable_names, name_of(exception->getType()->getAsCXXRecordDecl()));
    if (known != ir::throwable_names.end() && split_message(exception, thrown.pieces, values))
      thrown.exception = known - ir::throwable_names.begin();
  }
  if (!thrown.exception) values.clear();
  std::vector<QualType> types;
  for (const Expr* value : values) types.push_back(value->getType().getUnqualifiedType());
  const QualType type = context_.getFunctionType(context_.VoidTy, types, {});
  FunctionDecl* function = FunctionDecl::Create(context_, context_.getTranslationUnitDecl(), {}, {},
                                                &context_.Idents.get("throw"), type, nullptr, SC_Static);
  std::vector<ParmVarDecl*> parameters;
  for (const QualType parameter : types)
    parameters.push_back(
        ParmVarDecl::Create(context_, function, {}, {}, nullptr, parameter, nullptr, SC_None, nullptr));
  function->setParams(parameters);
  function->setBody(CompoundStmt::Create(context_, {}, {}, {}, {}));
  throws_[function] = std::move(thrown);
  Expr* name = DeclRefExpr::Create(context_, {}, {}, function, false, e->getThrowLoc(), type, VK_LValue);
  return CallExpr::Create(context_, name, values, context_.VoidTy, VK_PRValue, e->getEndLoc(), {});
}

bool HostCode::prepare(FunctionDecl* function) {
  bool launches = false;
  std::vector<Stmt*> pending;
  llvm::DenseSet<const void*> seen;
  const auto add = [&](Stmt* s) {
    if (s && seen.insert(s).second) pending.push_back(s);
  };
  const auto enter = [&](FunctionDecl* callee) {
    if (!callee || !seen.insert(callee).second) return;
    lift_rules(context_, callee);
    launches = launches || service_of(callee) == Service::Launch;
    if (service_of(callee) || !callee->hasBody()) return;
    add(callee->getBody());
    if (const auto* constructor = dyn_cast<CXXConstructorDecl>(callee->getDefinition()))
      for (const CXXCtorInitializer* initialiser : constructor->inits()) add(initialiser->getInit());
  };
  for (enter(function); !pending.empty();) {
    Stmt* s = pending.back();
    pending.pop_back();
    enter(function_named_by(s));
    if (const auto* made = dyn_cast<CXXConstructExpr>(s)) enter(made->getConstructor()->getParent()->getDestructor());
    add(hidden_child(s));
    for (Stmt*& child : s->children()) {
      if (auto* e = dyn_cast_or_null<CXXThrowExpr>(child); e && !e->isInstantiationDependent()) child = call_for(e);
      add(child);
    }
  }
  return launches;
}

bool HostCode::write(KernelLowering& lowering, const FunctionDecl* function, ir::Function& code,
                     std::vector<const ir::Module*>& launched) const {
  const std::optional<Service> service = service_of(function);
  const auto thrown = throws_.find(function);
  if (!service && thrown == throws_.end() && !manages_stream(function)) return false;
  ServiceWriter writer(lowering, function, code);
  if (thrown != throws_.end()) {
    writer.throw_exception(thrown->second);
  } else if (!service) {
    writer.leave_stream_empty();
  } else if (service == Service::Allocate) {
    writer.allocate();
  } else if (service == Service::Copy) {
    writer.copy();
  } else if (service == Service::Launch) {
    const auto kernel =
        kernels_.find(function->getTemplateSpecializationArgs()->get(0).getAsType()->getAsCXXRecordDecl());
    KC_ASSERT(kernel != kernels_.end());
    const auto is_followed = [](const ir::HostObject& object) {
      return object.path == ir::HostObject::Path::Reference;
    };
    const auto is_read = [](const ir::Argument& argument) {
      return llvm::is_contained({ir::Source::Bytes, ir::Source::Address, ir::Source::Data}, argument.source);
    };
    if (kernel->second->is_open || !llvm::all_of(kernel->second->objects, is_followed) ||
        !llvm::all_of(kernel->second->arguments, is_read))
      writer.refuse(
          "its kernel cannot use vectors, spans, host pointers, global variables or callees that a launch links: pass "
          "Arrays and numbers");
    launched.push_back(kernel->second);
    writer.launch(*kernel->second, launched.size() - 1);
  } else {
    writer.finish(writer.call(*service, {}, ir::types_of(code.body().results)));
  }
  return true;
}

}  // namespace kc::frontend
