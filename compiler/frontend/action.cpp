// Clang's own action, with our consumer in front of it.
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/FrontendTool/Utils.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>

#include "compiler/frontend/diagnose/lookups.hpp"
#include "compiler/frontend/diagnose/messages.hpp"
#include "compiler/frontend/element_accesses.hpp"
#include "compiler/frontend/frontend.hpp"
#include "compiler/frontend/module/host_code.hpp"
#include "compiler/frontend/preamble.hpp"
#include "compiler/frontend/private_copies.hpp"
#include "compiler/frontend/unit.hpp"
#include "compiler/ir/release.hpp"

namespace kc::frontend {
namespace {

using namespace clang;

/// Each launch instantiates kc::detail::kernel_source. Asking the template also finds those in a precompiled header.
std::vector<FunctionDecl*> kernel_sources(ASTContext& context) {
  const auto* pattern = look_up(context, {"kc", "detail"}, "kernel_source").find_first<FunctionTemplateDecl>();
  std::vector<FunctionDecl*> sources;
  if (pattern && builtin_name(pattern->getTemplatedDecl()).empty()) {
    DiagnosticsEngine& engine = context.getDiagnostics();
    engine.Report(engine.getCustomDiagID(
        DiagnosticsEngine::Fatal, "another compiler precompiled kernelc's headers: make that header with kernelc"));
    return sources;
  }
  if (pattern)
    llvm::copy_if(pattern->specializations(), std::back_inserter(sources),
                  [](const FunctionDecl* f) { return f->hasBody(); });
  return sources;
}

void embed(ASTContext& context, FunctionDecl* source, const std::string& text) {
  const SourceLocation at = source->getLocation();
  const QualType type = context.getStringLiteralArrayType(context.CharTy, text.size());
  Expr* literal = StringLiteral::Create(context, text, StringLiteralKind::Ordinary, false, type, at);
  Expr* pointer = ImplicitCastExpr::Create(context, source->getReturnType(), CK_ArrayToPointerDecay, literal, nullptr,
                                           VK_PRValue, {});
  Stmt* statement = ReturnStmt::Create(context, at, pointer, nullptr);
  source->setBody(CompoundStmt::Create(context, statement, {}, at, at));
}

/// A lambda that does not compile also gets kc-launch-shape at its launch. This drops that second error, the echo.
void drop_echoes(const SourceManager& sources, const Survey& survey, HeldDiagnostics& held) {
  const auto is_echo = [](const DiagnosticGroup& group) {
    return std::string_view(group.id()) == id_of(Diagnostic::LaunchShape);
  };
  std::vector<const LambdaExpr*> broken;
  llvm::copy_if(survey.lambdas, std::back_inserter(broken), [&](const LambdaExpr* lambda) {
    return llvm::any_of(held.groups, [&](const DiagnosticGroup& group) {
      return group.is_error() && !is_echo(group) && group.main.getLocation().isValid() &&
             sources.isPointWithin(group.main.getLocation(), lambda->getBeginLoc(), lambda->getEndLoc());
    });
  });
  llvm::erase_if(held.groups, [&](const DiagnosticGroup& group) {
    // The echo has no line of the user's if the lambda's own error has just printed the same instantiation notes.
    if (is_echo(group) && !broken.empty() && !is_users(sources, group.main.getLocation())) return true;
    return is_echo(group) && llvm::any_of(broken, [&](const LambdaExpr* lambda) {
             const unsigned start = sources.getExpansionLineNumber(lambda->getBeginLoc());
             const bool is_named =
                 !survey.launches.contains(lambda->getLambdaClass()) || lambda->getCallOperator()->isInvalidDecl();
             const auto passes_it = [&](const StoredDiagnostic& at) {
               const unsigned launch = at.getLocation().getExpansionLineNumber();
               return start <= launch + 1 && (start >= launch || is_named);
             };
             return passes_it(group.main) || llvm::any_of(group.notes, passes_it);  // Or a wrapper launches it.
           });
  });
}

/// What is still to be done to the host's code, once Clang has generated it.
struct HostCodeEdits {
  CodeGenAction* generation = nullptr;  ///< Null if Clang only checks the file.
  std::optional<FileLowering> file = {};
  std::optional<UnitWriter> unit = {};
  PrivateCopies private_copies = {};
};

class KernelConsumer : public ASTConsumer {
 public:
  KernelConsumer(CompilerInstance& compiler, const Settings& settings, HeldDiagnostics& held, Outcome& outcome,
                 HostCodeEdits& edits)
      : compiler_(compiler), settings_(settings), held_(held), outcome_(outcome), edits_(edits) {}

  void HandleTranslationUnit(ASTContext& context) override {
    DiagnosticsEngine& engine = context.getDiagnostics();
    if (!engine.hasFatalErrorOccurred()) {
      Reporter reporter(engine);
      edits_.file.emplace(context, compiler_.getSema(), compiler_.getPreprocessor().isMacroDefined("KERNELC_LINK"));
      edits_.unit.emplace(*edits_.file, edits_.generation ? edits_.generation->getCodeGenerator() : nullptr);
      const Survey survey = survey_users_code(context);
      explain_lookups(context, survey, held_, reporter);
      warn_of_idle_rebinding(context, survey, reporter);
      if (settings_.collects) add_lookup_hovers(context, survey, outcome_.hovers);
      for (DiagnosticGroup& group : held_.groups) explain_mixed_arguments(group);
      held_.move_to_users_lines(engine);
      drop_echoes(context.getSourceManager(), survey, held_);
      for (FunctionDecl* source : kernel_sources(context)) lower(context, survey, source, reporter);
      if (settings_.packing && !engine.hasErrorOccurred()) pack(reporter);
    }
    held_.release(engine);
  }

 private:
  void lower(ASTContext& context, const Survey& survey, FunctionDecl* source, Reporter& reporter) {
    const CXXRecordDecl* entry = source->getTemplateSpecializationArgs()->get(0).getAsType()->getAsCXXRecordDecl();
    const CXXRecordDecl* launched = launched_type(entry)->getAsCXXRecordDecl();
    const SourceLocation launch =
        ir::find_or(survey.launches, launched, launched ? launched->getLocation() : source->getLocation());
    const bool had_errors = context.getDiagnostics().hasErrorOccurred();
    try {
      std::optional<LoweredKernel> kernel = lower_kernel(*edits_.file, entry, launch, reporter);
      if (!kernel) return;
      if (settings_.collects) outcome_.hovers.push_back(launch_hover(context, launch, kernel->module));
      embed(context, source,
            fmt::format("{}{}\n{}", ir::release_prefix, ir::release(), edits_.unit->add_kernel(*kernel)));
      edits_.private_copies.add_launched(context, versions::type_of(entry));
      outcome_.kernels.push_back({std::move(kernel->module), !kernel->open_code.empty()});
      entries_.push_back(entry);
    } catch (const ir::InternalError& error) {
      if (!had_errors) reporter.report_internal_error(launch, error.what());
    }
  }

  void pack(Reporter& reporter) {
    LoweredKernels kernels;
    for (const auto& [entry, kernel] : llvm::zip(entries_, outcome_.kernels)) kernels[entry] = &kernel;
    pack_functions(*edits_.file, kernels, *settings_.packing, reporter);
  }

  CompilerInstance& compiler_;
  const Settings& settings_;
  HeldDiagnostics& held_;
  Outcome& outcome_;
  HostCodeEdits& edits_;
  std::vector<const CXXRecordDecl*> entries_;  ///< Of the outcome's kernels.
};

class KernelAction : public WrapperFrontendAction {
 public:
  KernelAction(std::unique_ptr<FrontendAction> own, const KernelConsumer& kernels)
      : WrapperFrontendAction(std::move(own)), kernels_(kernels) {}

 private:
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler, llvm::StringRef file) override {
    std::unique_ptr<ASTConsumer> own = WrapperFrontendAction::CreateASTConsumer(compiler, file);
    if (!own || compiler.getFrontendOpts().ProgramAction == clang::frontend::GeneratePCH) return own;
    std::vector<std::unique_ptr<ASTConsumer>> both;
    both.push_back(std::make_unique<KernelConsumer>(kernels_));
    both.push_back(std::move(own));
    return std::make_unique<MultiplexConsumer>(std::move(both));
  }

  KernelConsumer kernels_;
};

struct HostCodePass : llvm::PassInfoMixin<HostCodePass> {
  HostCodeEdits* edits;

  llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager&) const {
    edits->private_copies.apply(module);
    narrow_element_accesses(module);
    if (edits->unit) edits->unit->write(module);
    return llvm::PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

/// g++ 12's ThreadSanitizer lacks Clang's names for memcpy and its kin. Both libraries watch the plain functions.
struct PlainCopiesPass : llvm::PassInfoMixin<PlainCopiesPass> {
  static llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager&) {
    for (const std::string name : {"memcpy", "memmove", "memset"})
      if (llvm::Function* own = module.getFunction("__tsan_" + name))
        own->replaceAllUsesWith(module.getOrInsertFunction(name, own->getFunctionType()).getCallee());
    return llvm::PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

}  // namespace

Outcome run(std::span<const char* const> arguments, const Settings& settings) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetAsmParser();
  Outcome outcome;
  CompilerInstance compiler;
  DiagnosticOptions plain;
  const auto early = versions::make_diagnostics(plain, nullptr);
  if (!CompilerInvocation::CreateFromArgs(compiler.getInvocation(), {arguments.data(), arguments.size()}, *early))
    return {};

  compiler.getDiagnosticOpts().ShowCarets &= !settings.collects;  // Which also silences the count at the end.
  auto* held = new HeldDiagnostics(settings.collects ? collect_into(outcome.messages)
                                                     : std::make_unique<TextDiagnosticPrinter>(
                                                           llvm::errs(), versions::lend(compiler.getDiagnosticOpts())));
  versions::start_diagnostics(compiler, held);
  if (compiler.getCodeGenOpts().getDebugInfo() > llvm::codegenoptions::LocTrackingOnly)
    compiler.getPreprocessorOpts().addMacroDef("__KERNELC_DEBUG__");
  outcome.files = prepare_files(compiler, settings);
  if (settings.only_preamble) return {};
  HostCodeEdits edits;
  compiler.getCodeGenOpts().ClearASTBeforeBackend = false;  // The unit lowers callees from it.
  compiler.getCodeGenOpts().PassBuilderCallbacks.emplace_back([&](llvm::PassBuilder& passes) {
    passes.registerPipelineStartEPCallback([&](llvm::ModulePassManager& pipeline, llvm::OptimizationLevel) {
      pipeline.addPass(HostCodePass{{}, &edits});
      if (compiler.getLangOpts().Sanitize.has(SanitizerKind::Thread))  // Registered only now, it follows the sanitizer.
        passes.registerOptimizerLastEPCallback(
            [](llvm::ModulePassManager& last, auto...) { last.addPass(PlainCopiesPass()); });
    });
  });
  std::unique_ptr<FrontendAction> own = CreateFrontendAction(compiler);
  if (!own) return {};
  using namespace clang::frontend;
  if (llvm::is_contained({EmitAssembly, EmitBC, EmitLLVM, EmitLLVMOnly, EmitCodeGenOnly, EmitObj},
                         compiler.getFrontendOpts().ProgramAction))
    edits.generation = static_cast<CodeGenAction*>(own.get());
  KernelAction action(std::move(own), {compiler, settings, *held, outcome, edits});
  outcome.succeeded = compiler.ExecuteAction(action);
  if (settings.collects && compiler.hasSourceManager()) outcome.files.merge(users_files(compiler.getSourceManager()));
  llvm::stable_sort(outcome.kernels, [](const Kernel& a, const Kernel& b) {
    return (a.location ? a.location->line : 0) < (b.location ? b.location->line : 0);
  });
  return outcome;
}

}  // namespace kc::frontend
