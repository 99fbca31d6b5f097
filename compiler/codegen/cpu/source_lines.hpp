// The source line of each instruction, for profilers.
#pragma once
#include <llvm/IR/DIBuilder.h>
#include <llvm/Support/MemoryBufferRef.h>

#include "compiler/ir/function.hpp"

namespace kc::native {

/// Adds debug information to a module while it is written.
class SourceLines {
 public:
  explicit SourceLines(llvm::Module& module);

  llvm::DILocation* locate(llvm::Function& function, const ir::SourcePlace& place);
  void finish() { builder_.finalize(); }

 private:
  llvm::DIBuilder builder_;
};

/// The line table that ends an image, from the object's debug information.
std::string line_table_of(llvm::MemoryBufferRef object);

}  // namespace kc::native
