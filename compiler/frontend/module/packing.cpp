// Finds the functions to pack, and gives each an entry that takes its arguments as a module passes them.
#include "compiler/frontend/module/packing.hpp"

#include "compiler/frontend/module/host_code.hpp"
#include "compiler/ir/host_service.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/ir/verify.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::frontend {
namespace {

using namespace clang;
using ir::Node;
using ir::Values;
using Kind = kc::Module::Element::Kind;

void list_functions(const DeclContext* scope, std::vector<FunctionDecl*>& functions) {
  for (Decl* declaration : scope->decls()) {
    if (!is_users(declaration)) continue;
    if (isa<NamespaceDecl, LinkageSpecDecl>(declaration)) list_functions(cast<DeclContext>(declaration), functions);
    auto* function = dyn_cast<FunctionDecl>(declaration);
    if (function && function->getIdentifier() && !isa<CXXMethodDecl>(function) && !function->isMain() &&
        function->getTemplatedKind() == FunctionDecl::TK_NonTemplate && function->doesThisDeclarationHaveABody())
      functions.push_back(function);
  }
}

bool is_named(QualType type, llvm::StringRef name) {
  const CXXRecordDecl* record = type.getNonReferenceType()->getAsCXXRecordDecl();
  return record && record->getQualifiedNameAsString() == name;
}

QualType first_argument(QualType type) {
  return cast<ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl())->getTemplateArgs()[0].getAsType();
}

/// As Module::Element::of.
Kind kind_of(const TypeModel& types, QualType type) {
  if (const auto* enumeration = type->getAs<EnumType>())
    return kind_of(types, enumeration->getDecl()->getIntegerType());
  if (type->isBooleanType()) return Kind::Bool;
  if (type->isIntegerType() && types.size(type) <= 8) return TypeModel::is_signed(type) ? Kind::Signed : Kind::Unsigned;
  if (type->isRealFloatingType() && types.soft(type) == Soft::No && types.is_supported(type)) return Kind::Float;
  if (is_named(type, "kc::detail::Float16"))
    return is_named(first_argument(type), "kc::detail::Binary16") ? Kind::Float : Kind::BFloat;
  const bool is_complex = is_named(type, "std::complex") && kind_of(types, first_argument(type)) == Kind::Float;
  return is_complex && types.size(type) >= 8 ? Kind::Complex : Kind::Struct;
}

/// Nothing if a module cannot pass it.
std::optional<kc::Module::Type> type_of(const TypeModel& types, QualType type) {
  const auto element = [&](QualType plain) {
    return kc::Module::Element{kind_of(types, plain), static_cast<std::size_t>(types.size(plain))};
  };
  if (type->isVoidType()) return kc::Module::Type{};
  if (type->isIncompleteType()) return std::nullopt;
  if (const auto array = as_kc_array(type))
    return kc::Module::Type{element(array->element), array->rank, array->element.isConstQualified()};
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (builtin_name(record) == "const") return type_of(types, first_argument(type));
  const bool is_plain =
      record ? !record->hasNonTrivialCopyConstructor() && record->hasTrivialDestructor() && !types.holds_pointers(type)
             : element(type).kind != Kind::Struct;
  return is_plain ? std::optional(kc::Module::Type{element(type)}) : std::nullopt;
}

class Packer {
 public:
  Packer(FileLowering& file, const FunctionDecl* function, const HostCode& host, Reporter& reporter)
      : function_(function), lowering_(file), types_(lowering_.types), reporter_(reporter) {
    packed_.signature.name = function->getQualifiedNameAsString();
    lowering_.stand_in = [this, &host](const FunctionDecl* callee, ir::Function& code) {
      return host.write(lowering_, callee, code, launched_);
    };
  }

  std::optional<PackedFunction> pack() {
    if (!read_signature()) return std::nullopt;
    ir::Module& module = lowering_.module;
    module.name = packed_.signature.name;
    module.location = lowering_.locate(function_->getLocation());
    lowering_.declare(module.name, {}, {});  // Keeps the first place for the entry.
    module.entry() = entry();
    lowering_.simplify(module.entry());
    lowering_.finish_lowering();
    if (!has_only_what_runs()) return std::nullopt;
    for (ir::Function& function : module.functions)
      transforms::unroll_loops(function);  // Those over axes hide constants.
    ir::verify(module, "packing");
    packed_.host = std::move(module);
    for (const ir::Module* kernel : launched_) packed_.kernels.push_back(ir::print(*kernel));
    return std::move(packed_);
  }

 private:
  bool refuse(SourceLocation at, const std::string& why) {
    reporter_.report({Diagnostic::Unsupported,
                      fmt::format("cannot pack '{}': {}", packed_.signature.name, why),
                      at,
                      {},
                      {{function_->getLocation(), "a function that is static stays out of the module"}}});
    return false;
  }

  bool read_signature() {
    const QualType result = function_->getReturnType();
    const auto returned = result->isReferenceType() ? std::nullopt : type_of(types_, result);
    if (!returned)
      return refuse(function_->getLocation(), "it must return an Array, a number, a plain struct or nothing");
    if (function_->isVariadic()) return refuse(function_->getLocation(), "it takes '...'");
    packed_.signature.result = *returned;
    for (const ParmVarDecl* parameter : function_->parameters()) {
      const QualType type = parameter->getType().getNonReferenceType();
      if (is_named(type, "kc::Options") && !std::exchange(packed_.takes_options, true)) continue;
      const auto passed = type_of(types_, type);
      if (!passed)
        return refuse(parameter->getLocation(),
                      fmt::format("a parameter is an Array, a number, a plain struct, a Const or the Options, not '{}'",
                                  types_.name(type)));
      if (passed->rank == 0 && parameter->getType()->isLValueReferenceType() && !type.isConstQualified())
        return refuse(parameter->getLocation(), "a change to this parameter would not reach the caller: return it");
      packed_.signature.parameters.push_back(
          {parameter->getNameAsString(), *passed, builtin_name(type->getAsCXXRecordDecl()) == "const"});
    }
    return true;
  }

  ir::Function entry() {
    const auto parts = [](int rank) {
      ir::Types types(rank ? ir::view_operands(rank) : 1, ir::Type::I64);
      types[0] = ir::Type::Ptr;
      return types;
    };
    ir::Types parameters{ir::Type::Ptr, ir::Type::I1, ir::Type::I1};
    for (const kc::Module::Parameter& parameter : packed_.signature.parameters)
      llvm::append_range(parameters, parts(parameter.type.rank));
    const int rank = packed_.signature.result.rank;
    ir::Function code(packed_.signature.name, parameters, rank ? parts(rank) : ir::Types{});
    ir::Builder b(code);
    const Values& given = code.body().parameters;
    Node* zero = b.i64(0);
    const auto make = [&](QualType type) {
      return b.emit(ir::Op::Private, ir::Type::Ptr, {b.i64(types_.size(type))}, ir::max_alignment);
    };
    Values passed;
    const auto pass = [&](Node* object, QualType type) {
      llvm::append_range(passed, Values{object, zero, zero, b.i64(types_.size(type))});
    };

    const QualType result = function_->getReturnType();
    Node* returned = rank ? make(result) : given[0];
    if (TypeModel::is_aggregate(result)) pass(returned, result);
    std::vector<std::tuple<const ParmVarDecl*, Node*, llvm::ArrayRef<Node*>>> references;
    auto rest = llvm::ArrayRef(given).drop_front(ir::entry_prefix);
    for (const ParmVarDecl* parameter : function_->parameters()) {
      const QualType type = parameter->getType().getNonReferenceType();
      if (const auto array = as_kc_array(type)) {
        const auto view = rest.take_front(ir::view_operands(array->rank));
        rest = rest.drop_front(view.size());
        Node* object = make(type);
        for (std::int64_t i = 0; i < std::ssize(view); ++i) b.store(object, b.i64(8 * i), view[i]);
        if (parameter->getType()->isLValueReferenceType()) references.emplace_back(parameter, object, view);
        pass(object, type);
      } else if (is_named(type, "kc::Options")) {
        Node* object = make(type);
        store_zeros(b, types_, object, zero, type);
        b.store(object, b.i64(field_offset(types_, type, "fast_math")), given[1]);
        b.store(object, b.i64(field_offset(types_, type, "unchecked")), given[2]);
        pass(object, type);
      } else {
        Node* bytes = std::exchange(rest, rest.drop_front())[0];
        const bool by_address = TypeModel::is_aggregate(type) || parameter->getType()->isReferenceType();
        if (by_address) {
          pass(bytes, type);
        } else {
          passed.push_back(b.load(types_.scalar(type), bytes, zero));
        }
      }
    }
    const Values values = b.call(ir::Op::Call, lowering_.lower(function_), passed, types_.parts(result));
    if (!values.empty()) b.store(returned, zero, values[0]);
    for (const auto& [parameter, object, before] : references) {
      Node* same = b.boolean(true);
      for (const auto& [now, then] :
           llvm::zip(load_view(b, object, zero, as_kc_array(parameter->getType())->rank), before))
        same = b.binary(ir::Op::And, same, b.compare(ir::Op::Eq, now, then));
      b.location = lowering_.locate(parameter->getLocation());
      b.emit(
          ir::Op::Require, ir::Type::Void, {same}, static_cast<std::uint64_t>(ir::Fault::Unreached),
          fmt::format("'{}' was rebound, which a module cannot pass back to its caller", parameter->getNameAsString()));
    }
    b.return_and_finish(rank ? load_view(b, returned, zero, rank) : Values{});
    return code;
  }

  /// Reports what cannot be packed. The messages were written for kernels, so "a kernel" becomes "a module".
  bool has_only_what_runs() {
    std::vector<std::pair<ir::Location, Mistake>>& found = lowering_.found;
    ir::walk(lowering_.module, [&](const Node& node) {
      if (node.op == ir::Op::Invalid) found.emplace_back(node.location, lowering_.deferred[node.immediate]);
      for (const Node* operand : node.operands)
        if (operand->op == ir::Op::Capture)
          found.emplace_back(
              node.location,
              Mistake{
                  Diagnostic::HostMemory,
                  fmt::format("'{}' is a global variable or a function of another file, which a module does not hold",
                              lowering_.host.objects[operand->immediate].name)});
    });
    for (auto& [where, mistake] : found) {
      constexpr std::string_view kernel = "a kernel";
      if (const std::size_t at = mistake.message.find(kernel); at != std::string::npos)
        mistake.message.replace(at, kernel.size(), "a module");
      mistake.message = fmt::format("cannot pack '{}': {}", packed_.signature.name, mistake.message);
    }
    if (!found.empty()) report_findings(lowering_, function_->getLocation(), "in the function packed here", reporter_);
    return found.empty();
  }

  const FunctionDecl* function_;
  KernelLowering lowering_;
  const TypeModel& types_;
  Reporter& reporter_;
  PackedFunction packed_;
  std::vector<const ir::Module*> launched_;
};

}  // namespace

void pack_functions(FileLowering& file, const LoweredKernels& kernels, Packing& packing, Reporter& reporter) {
  ASTContext& context = file.context;
  std::vector<FunctionDecl*> functions;
  list_functions(context.getTranslationUnitDecl(), functions);
  HostCode host(context, kernels);
  for (FunctionDecl* function : functions) {
    const std::string name = function->getQualifiedNameAsString();
    const bool is_offered = function->isExternallyVisible() && !function->isInlined();
    if (packing.wanted.empty() ? !is_offered : !packing.wanted.contains(name)) continue;
    if (!host.prepare(function) && packing.wanted.empty()) continue;
    if (llvm::any_of(packing.functions, [&](const PackedFunction& other) { return other.signature.name == name; })) {
      reporter.report({Diagnostic::Unsupported,
                       fmt::format("cannot pack a second '{}': a module finds a function by its name alone", name),
                       function->getLocation()});
      continue;
    }
    try {
      if (auto packed = Packer(file, function, host, reporter).pack()) packing.functions.push_back(std::move(*packed));
    } catch (const ir::InternalError& error) {
      reporter.report_internal_error(function->getLocation(), error.what());
    }
  }
}

}  // namespace kc::frontend
