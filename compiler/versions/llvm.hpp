// What differs between LLVM 19 and 22. Nothing outside this folder asks which it is.
#pragma once
#include <llvm/ADT/StringSet.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/JITLink/JITLink.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>

#if LLVM_VERSION_MAJOR >= 22
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>
#else
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#endif

namespace kc::versions {

/// Switches off the passes of some names, in the contexts that are given it.
class PassRemover : public llvm::OptPassGate {
 public:
  void add(llvm::StringRef name) { names_.insert(name); }

 private:
  bool isEnabled() const override { return true; }
#if LLVM_VERSION_MAJOR >= 22
  bool shouldRunPass(llvm::StringRef pass, llvm::StringRef) const override { return !names_.contains(pass); }
#else
  bool shouldRunPass(llvm::StringRef pass, llvm::StringRef) override { return !names_.contains(pass); }
#endif

  llvm::StringSet<> names_;
};

#if LLVM_VERSION_MAJOR >= 22
inline void set_triple(llvm::Module& module, const llvm::Triple& triple) { module.setTargetTriple(triple); }
inline llvm::StringRef name_of(const llvm::jitlink::Symbol& symbol) { return *symbol.getName(); }
#else
inline void set_triple(llvm::Module& module, const llvm::Triple& triple) { module.setTargetTriple(triple.str()); }
inline llvm::StringRef name_of(const llvm::jitlink::Symbol& symbol) { return symbol.getName(); }
#endif

}  // namespace kc::versions
