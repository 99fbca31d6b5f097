#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/codegen/cpu/steps.hpp"

namespace kc::native {
namespace {

using namespace llvm;
using Words = SmallVector<Value*, 4>;

class MaskRewriter {
 public:
  MaskRewriter(LLVMContext& context, unsigned width)
      : b_(context), width_(width), word_type_(FixedVectorType::get(b_.getInt32Ty(), width)) {}

  void run(Function& function) {
    std::vector<Instruction*> masks;
    for (BasicBlock* block : ReversePostOrderTraversal(&function))
      for (Instruction& instruction : *block)
        if (registers_of(&instruction) > 0) masks.push_back(&instruction);
    if (none_of(masks, [&](const Instruction* mask) { return isa<PHINode>(mask); })) return;

    std::vector<Use*> uses;
    for (Instruction* mask : masks)
      for (Use& use : mask->uses())
        if (!is_logic(use.getUser())) uses.push_back(&use);
    for (Instruction* mask : masks) {
      b_.SetInsertPoint(isa<PHINode>(mask) ? mask : mask->getNextNode());
      for (unsigned i = 0; i < registers_of(mask); ++i) {
        Value* word = define(*mask, i);
        words_[mask].push_back(word);
      }
    }
    for (Instruction* mask : masks)
      if (auto* phi = dyn_cast<PHINode>(mask)) fill(*phi);
    for (Use* use : uses) serve(*use);

    for (Instruction* mask : masks)
      if (is_logic(mask)) {
        mask->replaceAllUsesWith(PoisonValue::get(mask->getType()));
        mask->eraseFromParent();
      }
  }

 private:
  /// 0 for anything but a mask.
  unsigned registers_of(const Value* value) const {
    const auto* type = dyn_cast<FixedVectorType>(value->getType());
    return type && type->getElementType()->isIntegerTy(1) && type->getNumElements() % width_ == 0
               ? type->getNumElements() / width_
               : 0;
  }

  /// Whether it makes a mask of masks.
  bool is_logic(const Value* value) const {
    const auto* instruction = cast<Instruction>(value);
    return registers_of(value) > 0 &&
           (isa<PHINode, SelectInst, FreezeInst>(instruction) || instruction->isBitwiseLogicOp());
  }

  Value* piece(Value* whole, unsigned i) {
    if (cast<FixedVectorType>(whole->getType())->getNumElements() == width_) return whole;
    return b_.CreateShuffleVector(whole, createSequentialMask(i * width_, width_, 0));
  }

  Value* word(Value* mask, unsigned i) {
    return isa<Constant>(mask) ? b_.CreateSExt(piece(mask, i), word_type_) : words_.at(mask)[i];
  }

  Value* define(Instruction& mask, unsigned i) {
    if (const auto* phi = dyn_cast<PHINode>(&mask)) return b_.CreatePHI(word_type_, phi->getNumIncomingValues());
    if (auto* comparison = dyn_cast<CmpInst>(&mask))
      return b_.CreateSExt(
          b_.CreateCmp(comparison->getPredicate(), piece(mask.getOperand(0), i), piece(mask.getOperand(1), i)),
          word_type_);
    if (!is_logic(&mask)) {
      Value* same = getSplatValue(&mask);
      return same ? b_.CreateVectorSplat(width_, b_.CreateSExt(same, b_.getInt32Ty()))
                  : b_.CreateSExt(piece(&mask, i), word_type_);
    }
    const auto operand = [&](unsigned n) { return word(mask.getOperand(n), i); };
    if (isa<FreezeInst>(mask)) return b_.CreateFreeze(operand(0));
    if (!isa<SelectInst>(mask)) return b_.CreateBinOp(cast<BinaryOperator>(mask).getOpcode(), operand(0), operand(1));
    if (registers_of(mask.getOperand(0)) == 0) return b_.CreateSelect(mask.getOperand(0), operand(1), operand(2));
    return b_.CreateOr(b_.CreateAnd(operand(0), b_.CreateFreeze(operand(1))),
                       b_.CreateAnd(b_.CreateNot(operand(0)), b_.CreateFreeze(operand(2))));
  }

  void fill(PHINode& phi) {
    for (const auto [i, copy] : enumerate(words_.at(&phi)))
      for (unsigned edge = 0; edge < phi.getNumIncomingValues(); ++edge)
        cast<PHINode>(copy)->addIncoming(word(phi.getIncomingValue(edge), i), phi.getIncomingBlock(edge));
  }

  /// Rewrites a use of a mask by an instruction that is not logic on masks.
  void serve(Use& use) {
    auto* user = cast<Instruction>(use.getUser());
    if (isa<CmpInst>(use) && cast<Instruction>(use)->getParent() == user->getParent()) return;
    b_.SetInsertPoint(user);
    const Words& words = words_.at(use.get());
    const auto joined = [&](auto make) {
      Words pieces;
      for (unsigned i = 0; i < words.size(); ++i) pieces.push_back(make(b_.CreateIsNeg(words[i]), i));
      return pieces.size() == 1 ? pieces[0] : concatenateVectors(b_, pieces);
    };
    if (isa<SelectInst>(user)) {
      user->replaceAllUsesWith(joined([&](Value* bits, unsigned i) {
        return b_.CreateSelect(bits, piece(user->getOperand(1), i), piece(user->getOperand(2), i));
      }));
    } else if (isa<BitCastInst>(user) && all_of(user->users(), is_test_for_zero)) {
      Value* any = words[0];
      for (Value* other : drop_begin(words)) any = b_.CreateOr(any, other);
      user->replaceAllUsesWith(
          b_.CreateZExt(b_.CreateBitCast(b_.CreateIsNeg(any), b_.getIntNTy(width_)), user->getType()));
    } else {
      use.set(joined([](Value* bits, unsigned) { return bits; }));
    }
  }

  static bool is_test_for_zero(const User* user) {
    const auto* test = dyn_cast<ICmpInst>(user);
    return test && test->isEquality() && PatternMatch::match(test->getOperand(1), PatternMatch::m_Zero());
  }

  IRBuilder<> b_;
  unsigned width_;
  Type* word_type_;
  DenseMap<const Value*, Words> words_;
};

}  // namespace

void keep_masks_as_words(llvm::Function& function, unsigned width) {
  if (!function.isDeclaration()) MaskRewriter(function.getContext(), width).run(function);
}

}  // namespace kc::native
