#include "compiler/codegen/cpu/x86.hpp"

#include <fmt/core.h>
#include <llvm/ExecutionEngine/JITLink/x86_64.h>
#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Support/TargetSelect.h>

namespace kc::native {

std::unique_ptr<llvm::TargetMachine> target_machine() {
  [[maybe_unused]] static const bool initialised =
      !llvm::InitializeNativeTarget() && !llvm::InitializeNativeTargetAsmPrinter();
  llvm::orc::JITTargetMachineBuilder builder = or_throw(llvm::orc::JITTargetMachineBuilder::detectHost());
  if (const char* level = std::getenv("KERNELC_CPU"); level && *level) {
    if (!llvm::is_contained<std::initializer_list<llvm::StringRef>>({"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"},
                                                                    level))
      throw std::runtime_error("KERNELC_CPU is x86-64, x86-64-v2, x86-64-v3 or x86-64-v4");
    builder.setCPU(level).setFeatures("");
  }
  builder.setRelocationModel(llvm::Reloc::PIC_)
      .setCodeModel(llvm::CodeModel::Small)
      .setCodeGenOptLevel(llvm::CodeGenOptLevel::Default);
  builder.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return or_throw(builder.createTargetMachine());
}

bool has_fast_gathers(const llvm::TargetMachine& machine) {
  const llvm::MCSubtargetInfo& cpu = *machine.getMCSubtargetInfo();
  return cpu.checkFeatures("+avx512f") || cpu.checkFeatures("+avx2,+fast-gather");
}

std::string features_without_gathers(const llvm::TargetMachine& machine) {
  return machine.getTargetFeatureString().str() + ",+prefer-no-gather";
}

llvm::Value* shift_out_of_words(llvm::IRBuilder<>& b, llvm::Value* words, llvm::Value* offsets, llvm::Type* element) {
  llvm::Value* shifted = b.CreateLShr(words, b.CreateShl(b.CreateAnd(offsets, 3), 3));
  return b.CreateBitCast(b.CreateTrunc(shifted, words->getType()->getWithNewBitWidth(element->getScalarSizeInBits())),
                         words->getType()->getWithNewType(element));
}

llvm::Value* permute(llvm::IRBuilder<>& b, llvm::Value* elements, llvm::Value* offsets) {
  const unsigned count = elements->getType()->getPrimitiveSizeInBits() / 32;
  const unsigned parts = elements->getType()->getScalarSizeInBits() / 32;
  if (parts == 0) {
    llvm::Value* words = permute(b, b.CreateBitCast(elements, offsets->getType()), offsets);
    return shift_out_of_words(b, words, offsets, elements->getType()->getScalarType());
  }
  llvm::SmallVector<int> owners;
  llvm::SmallVector<std::uint32_t> places;
  for (unsigned word = 0; word < count; ++word) {
    owners.push_back(static_cast<int>(word / parts));
    places.push_back(word % parts);
  }
  llvm::Value* indices = b.CreateAdd(b.CreateShuffleVector(b.CreateLShr(offsets, 2), owners),
                                     llvm::ConstantDataVector::get(b.getContext(), places));
  const auto id = count == 8 ? llvm::Intrinsic::x86_avx2_permd : llvm::Intrinsic::x86_avx512_permvar_si_512;
  return b.CreateBitCast(b.CreateIntrinsic(id, {}, {b.CreateBitCast(elements, indices->getType()), indices}),
                         elements->getType());
}

llvm::Value* sums_of_products(llvm::IRBuilder<>& b, llvm::Value* x, llvm::Value* y) {
  using namespace llvm::Intrinsic;
  const unsigned bits = x->getType()->getPrimitiveSizeInBits();
  return b.CreateIntrinsic(bits == 128   ? x86_sse2_pmadd_wd
                           : bits == 256 ? x86_avx2_pmadd_wd
                                         : x86_avx512_pmaddw_d_512,
                           {}, {x, y});
}

llvm::Value* sums_of_distances(llvm::IRBuilder<>& b, llvm::Value* x, llvm::Value* y) {
  using namespace llvm::Intrinsic;
  const unsigned bits = x->getType()->getPrimitiveSizeInBits();
  llvm::Value* sums = b.CreateIntrinsic(bits == 128   ? x86_sse2_psad_bw
                                        : bits == 256 ? x86_avx2_psad_bw
                                                      : x86_avx512_psad_bw_512,
                                        {}, {x, y});
  return b.CreateBitCast(sums, llvm::FixedVectorType::get(b.getInt32Ty(), bits / 32));
}

llvm::Value* estimate_inverse_root(llvm::IRBuilder<>& b, llvm::Value* x) {
  switch (llvm::cast<llvm::FixedVectorType>(x->getType())->getNumElements()) {
    case 4: return b.CreateIntrinsic(llvm::Intrinsic::x86_sse_rsqrt_ps, {}, {x});
    case 8: return b.CreateIntrinsic(llvm::Intrinsic::x86_avx_rsqrt_ps_256, {}, {x});
    default: return b.CreateIntrinsic(llvm::Intrinsic::x86_avx512_rsqrt14_ps_512, {}, {x, x, b.getInt16(0xFFFF)});
  }
}

std::string vector_function_name(std::string_view name, std::size_t arity, unsigned count, int vector_bytes) {
  const char instruction_set = vector_bytes == 64 ? 'e' : vector_bytes == 32 ? 'd' : 'b';
  return fmt::format("_ZGV{}N{}{}_{}", instruction_set, count, std::string(arity, 'v'), name);
}

bool is_absolute_address(std::uint8_t edge_kind) { return edge_kind == llvm::jitlink::x86_64::Pointer64; }

}  // namespace kc::native
