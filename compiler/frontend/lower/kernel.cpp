#include "compiler/frontend/lower/kernel.hpp"

#include "compiler/analysis/kernel_rules.hpp"
#include "compiler/frontend/lower/lowering.hpp"
#include "compiler/ir/verify.hpp"
#include "compiler/transforms/captures.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

/// A larger function stays a function, so that helpers which each call the next twice cannot blow up.
constexpr std::size_t inline_budget = 20000;

/// The same for a library's function in long double. Its operations are calls anyway, so inlining gains little.
constexpr std::size_t long_double_budget = 300;

/// A library's function of real numbers calls itself only to move its argument to where a series converges, as in
/// Ei(-x) = -E1(x). No constant shows that this ends, so it is written out so many times, and more is a fault.
constexpr int max_formula_depth = 2;

bool is_formula(const FunctionDecl* function) {
  const auto counts = [](const ParmVarDecl* p) {
    return p->getType().getNonReferenceType()->isIntegerType() && !p->getType()->isBooleanType();
  };
  const auto is_real = [](const ParmVarDecl* p) { return p->getType().getNonReferenceType()->isRealFloatingType(); };
  return function->getReturnType()->isRealFloatingType() && llvm::any_of(function->parameters(), is_real) &&
         llvm::none_of(function->parameters(), counts) && !is_users(function);
}

std::string kernel_name(QualType launched) {
  for (const DeclContext* scope = launched->getAsCXXRecordDecl(); scope; scope = scope->getParent()) {
    const auto* named = dyn_cast<NamedDecl>(scope);
    if (named && named->getIdentifier() && !scope->isNamespace()) return named->getNameAsString();
  }
  return "kernel";
}

SourceLocation origin_of(const ir::Location& place) { return SourceLocation::getFromRawEncoding(place->origin); }

void name_group_extents(ir::Module& module) {
  for (const ir::Node* node : module.entry().region())
    for (std::size_t axis = 0; node->op == ir::Op::GroupShape && axis < node->operands.size(); ++axis)
      if (const ir::Node* extent = node->operand(axis); extent->op == ir::Op::Argument)
        module.arguments[extent->immediate].name = module.rank() == 1 ? "group" : fmt::format("group.{}", axis);
}

Mistake mistake_of(const ir::Problem& problem) {
  constexpr std::array diagnostics{Diagnostic::HostMemory, Diagnostic::SharedWrite, Diagnostic::Unsupported,
                                   Diagnostic::ViewEscape, Diagnostic::Recursion,   Diagnostic::DivergentSync};
  Mistake mistake{diagnostics[static_cast<std::size_t>(problem.kind)], problem.message, {}, problem.topic};
  if (problem.note_at) mistake.notes.push_back({SourceLocation::getFromRawEncoding(problem.note_at), problem.note});
  return mistake;
}

/// A library's function that was not inlined has no place in the user's source. Its mistakes get that of a call to it.
void give_library_code_places(ir::Module& module) {
  std::vector<ir::Location> places(module.functions.size());
  for (std::size_t i = 0; i < places.size(); ++i) {  // Each function comes after its first caller.
    walk(module.functions[i].region(), [&](ir::Node& node) {
      if (node.op == ir::Op::Call && !places[node.immediate])
        places[node.immediate] = node.location ? node.location : places[i];
      if (node.op == ir::Op::Invalid && !node.location) node.location = places[i];
    });
  }
}

/// A library may have a path for large or dynamic sizes that only unrolling shows to be dead. A mistake on such a path
/// becomes a fault, which never happens.
void excuse_dead_library_paths(KernelLowering& kernel) {
  const auto is_doubtful = [&](const ir::Node& node) {
    return node.op == ir::Op::Invalid && kernel.deferred[node.immediate].is_in_library;
  };
  if (!contains(kernel.module, is_doubtful)) return;
  ir::Module unrolled = copy_of(kernel.module);
  try {
    transforms::specialise_calls(unrolled);
  } catch (const transforms::Refusal&) {
    return;
  }
  std::set<std::size_t> alive;
  walk(unrolled, [&](const ir::Node& node) {
    if (is_doubtful(node)) alive.insert(node.immediate);
  });
  for (ir::Function& function : kernel.module.functions) {
    walk(function.region(), [&](ir::Node& node) {
      if (!is_doubtful(node) || alive.contains(node.immediate)) return;
      node.op = ir::Op::Require;
      node.name = kernel.deferred[node.immediate].message;
      node.immediate = static_cast<std::uint64_t>(ir::Fault::Unreached);
      node.operands = {function.constant(ir::Type::I1, 0)};
    });
    kernel.simplify(function);
  }
  transforms::remove_dead_functions(kernel.module);
}

/// Reports what is left in a finished kernel that no device can run, and the problems with its captures.
void check_kernel(KernelLowering& kernel, std::vector<ir::Problem> problems) {
  ir::Module& module = kernel.module;
  for (ir::Function& function : module.functions) function = copy_of(function);  // Puts the ids in program order.
  const analysis::Provenance provenance(module, module.entry());
  std::vector<std::pair<ir::Location, Mistake>> refused;
  give_library_code_places(module);
  walk(module, [&](const ir::Node& node) {
    if (node.op == ir::Op::Invalid) refused.emplace_back(node.location, kernel.deferred[node.immediate]);
    if (node.op == ir::Op::Require && node.name == miscast_call && node.operand(0)->is(0))
      refused.emplace_back(node.location,
                           Mistake{Diagnostic::Unsupported, node.name + ": cast it back before the call"});
    if (node.op == ir::Op::Loop) check_trips(kernel, provenance, node);
  });
  // Code that lowering refused goes first, since the other mistakes may only be its consequences.
  kernel.found.insert(kernel.found.begin(), refused.begin(), refused.end());
  analysis::check_rules(module, !kernel.found.empty(), problems);
  for (const ir::Problem& problem : problems) kernel.report(problem.where, mistake_of(problem));
}

}  // namespace

void report_findings(const KernelLowering& kernel, SourceLocation root, const char* note, Reporter& reporter) {
  std::set<std::string> seen;
  const bool warns = kernel.found.empty();
  for (const auto& [where, mistake] : warns ? kernel.warnings : kernel.found) {
    if (!seen.insert(where ? fmt::format("{}:{}", where->file, where->line) : "").second) continue;
    if (!mistake.topic.empty() && !seen.insert(mistake.topic).second) continue;
    Finding finding{mistake.diagnostic, mistake.message, where ? origin_of(where) : root, {}, mistake.notes};
    for (ir::Location call = where ? where->caller : nullptr; call; call = call->caller)
      finding.notes.push_back({origin_of(call), "called from here"});
    if (where) finding.notes.push_back({root, note});
    reporter.report(finding, warns ? DiagnosticsEngine::Warning : DiagnosticsEngine::Error);
  }
}

Mistake nested_too_deeply() {
  return {
      Diagnostic::Unsupported,
      fmt::format("expressions, statements and calls nest more than {} deep here: use a loop or a table", max_nesting),
      {},
      "too deep"};
}

KernelLowering::KernelLowering(FileLowering& shared) : file(shared), context(shared.context), types(shared.context) {
  host.describe = [this](std::size_t number) { return describe_layout(*this, layout_types_[number]); };
  host.objects.push_back({layout_of(context.CharTy)});
}

std::size_t KernelLowering::lower(const FunctionDecl* function, int depth) {
  const auto [known, is_new] = numbers_.emplace(std::pair(function->getCanonicalDecl(), depth), entries_.size());
  const std::size_t number = known->second;
  if (!is_new && !entries_[number].is_done && is_formula(function)) return lower(function, depth + 1);
  if (!is_new) {
    entries_[number].stays |= !entries_[number].is_done;
    return number;
  }
  entries_.push_back({.stays = builtin_name(function) == "routine" || depth > 0});
  ir::Function& code = module.functions.emplace_back(declare_function(types, function));
  code.set_routine(builtin_name(function) == "routine");
  FunctionLowering lowering(*this, function, code);
  if (depth > max_formula_depth) {
    lowering.lower_as_fault(
        fmt::format("the library's '{}' recursed more than {} times", code.name(), max_formula_depth));
  } else if (!stand_in || !stand_in(function, code)) {
    lowering.lower();
  }
  if (is_users(function)) {
    simplify(code, [&] { check_lifetimes(*this, code, lowering.lifetimes()); });
    check_escapes(*this, code);
  } else {
    simplify(code);
  }
  entries_[number].is_done = true;
  entries_[number].size = count_nodes(code.region());
  entries_[number].stays |= entries_[number].size > long_double_budget &&
                            types.soft(function->getReturnType()) == Soft::Extended && !is_users(function);
  return number;
}

std::size_t KernelLowering::declare(const std::string& name, const ir::Types& parameters, const ir::Types& results) {
  entries_.push_back({.is_done = true, .stays = true});
  ir::Builder builder(module.functions.emplace_back(name, parameters, results));
  builder.exit(&builder.function().body(), builder.undefined(results));
  return entries_.size() - 1;
}

bool KernelLowering::is_inlined(std::size_t function) const {
  if (function >= entries_.size()) return false;
  const LoweredFunction& entry = entries_[function];
  return entry.is_done && !entry.stays && entry.size <= inline_budget;
}

void KernelLowering::simplify(ir::Function& function, const std::function<void()>& inspect) {
  // Functions can also recurse through pointers, which shows only as inlining that never ends.
  int rounds_left = 16;
  do transforms::simplify_watched(function, inspect);
  while (rounds_left-- > 0 &&
         (devirtualise(function) || transforms::inline_calls(function, module, [&](const ir::Node& call) {
            return is_inlined(call.immediate);
          })));
}

void KernelLowering::finish_lowering() {
  transforms::remove_dead_functions(module);
  entries_.clear();
}

std::size_t KernelLowering::defer(Mistake mistake) {
  deferred.push_back(std::move(mistake));
  return deferred.size() - 1;
}

std::size_t KernelLowering::host_object(const ValueDecl* declaration) {
  using Path = ir::HostObject::Path;
  const bool is_function = isa<FunctionDecl>(declaration);
  const ir::HostObject path{.path = is_function ? Path::Function : Path::Global,
                            .symbol = file.names.getName(declaration)};
  file.symbols.emplace(path.symbol, declaration);
  return transforms::HostObjects(module, host)
      .find(path, {layout_of(is_function ? context.CharTy : declaration->getType()), declaration->getNameAsString(),
                   declaration->getLocation().getRawEncoding()});
}

std::size_t KernelLowering::layout_of(QualType type) {
  type = type.getCanonicalType().getUnqualifiedType();
  const auto number = static_cast<std::size_t>(llvm::find(layout_types_, type) - layout_types_.begin());
  if (number == layout_types_.size()) {
    layout_types_.push_back(type);
    host.layouts.emplace_back();
  }
  return number;
}

std::vector<std::string> symbols_in(const ir::Module& module) {
  std::set<std::string> symbols;
  const auto add = [&](std::size_t object) {
    while (module.objects[object].parent != 0) object = module.objects[object].parent;
    if (!module.objects[object].symbol.empty()) symbols.insert(module.objects[object].symbol);
  };
  walk(module, [&](const ir::Node& node) {
    for (const ir::Node* operand : node.operands) {
      if (operand->op == ir::Op::Capture) add(operand->immediate);
      if (operand->op == ir::Op::Argument) add(module.arguments[operand->immediate].object);
    }
  });
  return {symbols.begin(), symbols.end()};
}

std::string open_code(KernelLowering& kernel, std::int64_t signature) {
  std::vector<std::string> mistakes(kernel.deferred.size());
  walk(kernel.module, [&](const ir::Node& node) {
    if (node.op == ir::Op::Invalid) mistakes[node.immediate] = kernel.deferred[node.immediate].message;
  });
  return ir::to_bytes(kernel.module, kernel.host, mistakes, signature);
}

ir::Location KernelLowering::locate(SourceLocation at, std::string subject) const {
  const SourceManager& sources = context.getSourceManager();
  if (!is_users(sources, at)) return nullptr;
  const PresumedLoc place = sources.getPresumedLoc(sources.getFileLoc(at));
  return std::make_shared<const ir::SourcePlace>(ir::SourcePlace{
      place.getFilename(), place.getLine(), place.getColumn(), std::move(subject), {}, at.getRawEncoding()});
}

QualType launched_type(const CXXRecordDecl* entry) { return entry->field_begin()->getType().getNonReferenceType(); }

std::optional<LoweredKernel> lower_kernel(FileLowering& file, const CXXRecordDecl* entry, SourceLocation launch,
                                          Reporter& reporter, bool reads_tables_at_launch) {
  ASTContext& context = entry->getASTContext();
  const auto* run = entry->lookup(&context.Idents.get("run")).find_first<CXXMethodDecl>();
  const auto* rank = entry->lookup(&context.Idents.get("rank")).find_first<VarDecl>();
  if (!run || !run->hasBody() || run->isInvalidDecl() || !rank || !rank->getInit()) return std::nullopt;

  KernelLowering kernel(file);
  kernel.reads_tables_at_launch = reads_tables_at_launch;
  ir::Module& module = kernel.module;
  module.name = kernel_name(launched_type(entry));
  module.location = kernel.locate(launch);
  module.index_limits.assign(rank->getInit()->EvaluateKnownConstInt(context).getZExtValue(), INT64_MAX);

  const std::size_t number = kernel.lower(run->getDefinition());
  if (kernel.met_compile_error) return std::nullopt;
  const QualType type = versions::type_of(entry);
  ir::Function start(module.name, {}, {});
  ir::Builder builder(start);
  ir::Node* zero = builder.i64(0);
  ir::Rewriter(module.functions[number], builder)
      .write_inline({start.leaf(ir::Op::Capture, ir::Type::Ptr), zero, zero, builder.i64(kernel.types.size(type))});
  builder.exit(&start.body());
  module.entry() = std::move(start);

  kernel.host.objects[0] = {kernel.layout_of(type)};
  transforms::CaptureResolver resolver(module, kernel.host, [&](ir::Function& function) { kernel.simplify(function); });
  resolver.resolve(module.entry());
  kernel.finish_lowering();
  do resolver.resolve_all();
  while (transforms::promote_arguments(module));
  excuse_dead_library_paths(kernel);
  name_group_extents(module);

  LoweredKernel lowered;
  if (resolver.is_open()) {
    lowered.open_code = open_code(kernel);
    lowered.symbols = symbols_in(module);
    // The rest of the kernel is checked now, as if those calls did nothing and their files defined its incomplete
    // classes.
    for (std::size_t i = 0; i < kernel.host.layouts.size(); ++i)
      if (kernel.host.layout(i).is_incomplete) kernel.host.follow_pointers_to(i);
    resolver.find_callee = [](const transforms::CalleeSite&) { return transforms::Callee(); };
    resolver.find_value = [](const ir::Node&) { return std::nullopt; };
    resolver.resolve_all();
  }
  std::vector<ir::Problem> problems = resolver.finish();
  name_group_extents(module);
  check_kernel(kernel, std::move(problems));
  if (!kernel.found.empty() && kernel.has_table_of_callees && !reads_tables_at_launch)
    return lower_kernel(file, entry, launch, reporter, true);
  if (kernel.found.empty()) {
    ir::verify(module, "lowering");
    check_launch_limits(kernel);
    check_derivatives(kernel);
  }
  report_findings(kernel, launch, "in the kernel launched here", reporter);
  if (!kernel.found.empty()) return std::nullopt;
  if (lowered.open_code.empty()) lowered.symbols = symbols_in(module);
  lowered.module = std::move(module);
  return lowered;
}

}  // namespace kc::frontend
