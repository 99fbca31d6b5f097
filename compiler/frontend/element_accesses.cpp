#include "compiler/frontend/element_accesses.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <map>

namespace kc::frontend {
namespace {

using namespace llvm;

constexpr StringLiteral acquire_whole = "_ZN2kc6detail22acquire_around_elementERNS0_7StorageENS0_6AccessEll",
                        acquire_part = "_ZN2kc6detail20acquire_part_on_hostERNS0_7StorageENS0_6AccessEll";

/// Whether the pointer is only read and written through, within the next `size` bytes.
bool stays_within(const Value& pointer, std::uint64_t size, const DataLayout& layout) {
  return all_of(pointer.uses(), [&](const Use& use) {
    const User* user = use.getUser();
    if (isa<LoadInst>(user)) return layout.getTypeStoreSize(user->getType()) <= size;
    if (const auto* store = dyn_cast<StoreInst>(user))
      return use.getOperandNo() == StoreInst::getPointerOperandIndex() &&
             layout.getTypeStoreSize(store->getValueOperand()->getType()) <= size;
    if (const auto* copy = dyn_cast<MemIntrinsic>(user)) {
      const auto* length = dyn_cast<ConstantInt>(copy->getLength());
      return length && length->getZExtValue() <= size;
    }
    const auto* member = dyn_cast<GetElementPtrInst>(user);
    APInt offset(64, 0);
    return member && member->accumulateConstantOffset(layout, offset) && offset.ult(size) &&
           stays_within(*member, size - offset.getZExtValue(), layout);
  });
}

/// Whether it is one of the const members of kernelc's own classes through which a lookup passes.
bool is_lookup(const Function& function) {
  const StringRef name = function.getName();
  return function.getReturnType()->isPointerTy() &&
         (name.starts_with("_ZNK2kc5ArrayI") || name.starts_with("_ZNK2kc6detail"));
}

/// Null if the function does not lead to the acquiring of an element. `done` holds the answers so far.
Function* narrowed(Function* function, std::map<Function*, Function*>& done) {
  if (const auto known = done.find(function); known != done.end()) return known->second;
  if (!function || function->isDeclaration() || !is_lookup(*function)) return nullptr;
  Function*& copy = done[function];
  ValueToValueMapTy copies;
  for (Instruction& instruction : instructions(*function)) {
    auto* call = dyn_cast<CallBase>(&instruction);
    Function* callee = call ? narrowed(call->getCalledFunction(), done) : nullptr;
    if (!callee) continue;
    if (!copy) {
      copy = CloneFunction(function, copies);
      copy->setLinkage(GlobalValue::InternalLinkage);
      copy->setComdat(nullptr);
    }
    cast<CallBase>(copies[call])->setCalledFunction(callee);
  }
  return copy;
}

}  // namespace

void narrow_element_accesses(Module& module) {
  Function* whole = module.getFunction(acquire_whole);
  if (!whole) return;
  std::vector<CallBase*> lookups;
  for (Function& function : module) {
    if (!is_lookup(function)) continue;
    for (User* user : function.users())
      if (auto* call = dyn_cast<CallBase>(user);
          call && call->getCalledFunction() == &function &&
          stays_within(*call, call->getRetDereferenceableBytes(), module.getDataLayout()))
        lookups.push_back(call);
  }
  std::map<Function*, Function*> done;
  done[whole] = cast<Function>(module.getOrInsertFunction(acquire_part, whole->getFunctionType()).getCallee());
  for (CallBase* call : lookups)
    if (Function* callee = narrowed(call->getCalledFunction(), done)) call->setCalledFunction(callee);
}

}  // namespace kc::frontend
