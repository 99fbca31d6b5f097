// The library's one export: from IR text to an image.
#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>

#include "compiler/codegen/cpu/steps.hpp"
#include "compiler/codegen/cpu/vectoriser.hpp"
#include "compiler/codegen/cpu/x86.hpp"
#include "compiler/ir/log_topics.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/transforms/schedule_steps.hpp"
#include "compiler/versions/llvm.hpp"

namespace kc::native {
namespace {

// Much of LLVM takes quadratic time in the instructions of a block, or in the blocks of a function.
constexpr std::size_t longest_block = 1500, piece_of_block = 200, most_blocks = 1500;

/// The pieces of a function that `is_split` count as one.
bool has_many_blocks(const llvm::Module& module, bool is_split) {
  std::size_t blocks = 0;
  for (const llvm::Function& function : module)
    blocks = is_split ? blocks + function.size() : std::max(blocks, function.size());
  return blocks > most_blocks;
}

/// Returns whether there were any.
bool cut_long_blocks(llvm::Module& module) {
  std::vector<llvm::Instruction*> cuts;
  for (llvm::Function& function : module)
    for (llvm::BasicBlock& block :
         llvm::make_filter_range(function, [](const auto& one) { return one.size() > longest_block; }))
      for (const auto [i, instruction] : llvm::enumerate(block))
        if (i % piece_of_block == piece_of_block - 1 && !llvm::isa<llvm::PHINode, llvm::AllocaInst>(instruction))
          cuts.push_back(&instruction);
  for (llvm::Instruction* cut : llvm::reverse(cuts)) cut->getParent()->splitBasicBlock(cut);
  return !cuts.empty();
}

/// Repeats each addition of a constant to an address in the blocks that use it, where it is free. Otherwise each such
/// address would hold a register between them.
void sink_addresses(llvm::Function& function) {
  for (llvm::Instruction& user : llvm::instructions(function)) {
    auto* address = llvm::dyn_cast_or_null<llvm::GetElementPtrInst>(llvm::getLoadStorePointerOperand(&user));
    if (!address || !address->hasAllConstantIndices() || address->getParent() == user.getParent()) continue;
    llvm::Instruction* copy = address->clone();
    copy->insertBefore(user.getIterator());
    user.replaceUsesOfWith(address, copy);
    if (address->use_empty()) address->eraseFromParent();
  }
}

void optimise(llvm::Module& module, llvm::TargetMachine& machine, const VectorPlan& plan, bool is_large) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);
  // Our own passes have inlined, unrolled and widened. What is left is to clean up, and a fraction of -O2 does that.
  const std::string combine = "instcombine<no-verify-fixpoint>";
  const bool is_scalar = plan.index_lanes() == 1 && plan.reason != VectorPlan::Reason::Edge;
  const bool is_short = module.getInstructionCount() <= 2 * longest_block;
  const std::string passes =
      "function(sroa,early-cse<memssa>,simplifycfg," + combine +
      ",aggressive-instcombine,loop-mssa(loop-rotate,licm),loop(indvars)," +
      (plan.along_loops && is_short ? "loop(loop-unroll-full),simplifycfg,sroa,loop-mssa(licm)," : "") + "gvn," +
      (is_scalar ? "reassociate,loop-vectorize," : "") + (is_scalar && is_short ? combine + ",slp-vectorizer," : "") +
      combine + ",dse,adce,simplifycfg)";
  llvm::ModulePassManager pipeline;
  cantFail(builder.parsePassPipeline(pipeline, is_large ? "function(sroa,early-cse,simplifycfg)" : passes));
  // LLVM would make gathers of loads that we have left apart since that is faster.
  const std::string features = features_without_gathers(machine);
  for (llvm::Function& function : module) function.addFnAttr("target-features", features);
  pipeline.run(module, modules);
  for (llvm::Function& function : module) function.removeFnAttr("target-features");
  if (plan.lanes > 1 && plan.vector_bytes < 64)
    for (llvm::Function& function : module) keep_masks_as_words(function, plan.vector_bytes / 4);
}

std::string assembly_of(llvm::Module& module, llvm::TargetMachine& machine, const std::string& symbol) {
  for (llvm::Function& function : module)
    if (!function.isDeclaration())
      function.setName(function.hasLocalLinkage() ? symbol + "." + function.getName().str() : symbol);
  llvm::SmallString<0> text;
  llvm::raw_svector_ostream out(text);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, out, nullptr, llvm::CodeGenFileType::AssemblyFile))
    KC_UNREACHABLE("LLVM cannot write assembly");
  passes.run(module);
  return text.str().str();
}

std::string compile(const CompileRequest& request) {
  const ir::Module body = ir::parse(request.body);
  const std::optional<ir::Module> guard = request.guard ? std::optional(ir::parse(request.guard)) : std::nullopt;
  const std::unique_ptr<llvm::TargetMachine> machine = target_machine();
  const VectorPlan& plan = request.plan;
  // To save registers, LLVM's scheduler finishes a long chain for one vector before it starts the next vector's, and
  // the CPU cannot see far enough ahead to overlap them again.
  versions::PassRemover skipped;
  if (plan.keeps_order) skipped.add("Machine Instruction Scheduler");
  // This one takes quadratic time in a block's stores, and a CPU that runs out of order gains nothing from it.
  skipped.add("Post RA top-down list latency scheduler");
  // This one turns a clamp of loaded values into a branch, which the CPU cannot predict.
  skipped.add("X86 cmov Conversion");
  llvm::LLVMContext context;
  context.setOptPassGate(skipped);
  llvm::Module module("kernel", context);
  module.setDataLayout(machine->createDataLayout());
  versions::set_triple(module, machine->getTargetTriple());
  std::optional<SourceLines> lines;
  if (request.needs_lines && body.location) lines.emplace(module);
  const std::int64_t scratch_size =
      vectorise(body, guard ? &*guard : nullptr, plan, module, lines ? &*lines : nullptr, has_fast_gathers(*machine));
  if (lines) lines->finish();
  std::string problems;
  if (llvm::raw_string_ostream out(problems); llvm::verifyModule(module, &out))
    KC_UNREACHABLE("invalid LLVM IR after widening: " + problems);
  const bool is_split = transforms::count_pieces(body) > 0;
  optimise(module, *machine, plan, has_many_blocks(module, is_split));
  if (cut_long_blocks(module)) {
    skipped.add("CodeGen Prepare");  // It would join them again.
    for (llvm::Function& function : module) sink_addresses(function);
  }
  // This one takes quadratic time in a chain of integer operations, to save a few moves of masks.
  if (module.getInstructionCount() > longest_block) skipped.add("X86 Domain Reassignment Pass");
  if (has_many_blocks(module, is_split)) machine->setOptLevel(llvm::CodeGenOptLevel::None);
  if (ir::logs(ir::Topic::Llvm)) module.print(llvm::errs(), nullptr);
  if (request.assembly_symbol) return assembly_of(module, *machine, request.assembly_symbol);
  std::unique_ptr<llvm::MemoryBuffer> object = or_throw(llvm::orc::SimpleCompiler(*machine)(module));
  const std::string line_table = lines ? line_table_of(*object) : "";
  return link_image(std::move(object), body_symbol,
                    {.scratch_size = scratch_size,
                     .lanes = body.group.empty() ? plan.index_lanes() : 1,
                     .overlaps_tail = plan.overlaps_tail,
                     .cost = plan.cost,
                     .block = plan.block}) +
         line_table;
}

}  // namespace
}  // namespace kc::native

void kernelc_native_compile(const kc::native::CompileRequest* request) {
  try {
    const std::string image = kc::native::compile(*request);
    request->reply(request->context, true, image.data(), image.size());
  } catch (const std::exception& error) {
    request->reply(request->context, false, error.what(), std::strlen(error.what()));
  }
}
