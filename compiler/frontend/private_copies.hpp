// g++ and Clang lay a closure out differently. If both compile an inline function that makes or takes a launched
// closure, the linker may keep g++'s copy, and the kernel would read its captures from the wrong places.
#pragma once
#include <llvm/IR/Module.h>

#include <set>

#include "compiler/frontend/clang.hpp"

namespace kc::frontend {

class PrivateCopies {
 public:
  /// Notes the closures that `type` is, holds or refers to.
  void add_launched(clang::ASTContext& context, clang::QualType type);

  /// Gives internal linkage to the inline functions that make such a closure, to those with a closure in their names,
  /// and to the inline functions that call any of these.
  void apply(llvm::Module& module) const;

 private:
  std::set<const clang::CXXRecordDecl*> seen_;
  std::set<std::string> makers_;
  bool shares_closures_ = false;
};

}  // namespace kc::frontend
