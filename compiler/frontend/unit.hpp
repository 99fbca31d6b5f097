// The table through which a file's kernels find its variables and functions at run time. See detail::Unit.
#pragma once
#include "compiler/frontend/lower/kernel.hpp"

namespace clang {
class CodeGenerator;
}

namespace llvm {
class Constant;
class Function;
class Module;
}  // namespace llvm

namespace kc::frontend {

class UnitWriter {
 public:
  UnitWriter(FileLowering& file, clang::CodeGenerator* generator) : file_(file), generator_(generator) {}

  /// Returns the text to embed for the kernel. Call it before Clang finishes the file's code.
  std::string add_kernel(const LoweredKernel& kernel);

  /// Lowers the callees that launches may need, and adds the table to Clang's code.
  void write(llvm::Module& module);

 private:
  struct Entry {
    llvm::Constant* address = nullptr;
    std::string code = {};
  };

  void note_calls(const std::string& caller, const std::vector<std::string>& symbols);
  void add_callees(llvm::Module& module);
  void add_function(llvm::Function& code, const clang::FunctionDecl* function);
  void add_overrider(llvm::Module& module, const clang::CXXMethodDecl* method);
  bool add_code(const std::string& name, const clang::FunctionDecl* function, std::optional<std::int64_t> adjustment);
  void add_references(llvm::Module& module);

  FileLowering& file_;
  clang::CodeGenerator* generator_;  ///< Null if no code is generated.
  std::map<std::string, Entry> entries_;
  std::map<std::string, bool>
      references_;  ///< The symbols that code uses, and whether the program cannot link without them.
  std::map<std::string, const llvm::Function*> exports_;
  std::string calls_;  ///< See calls_section.
  bool has_open_kernel_ = false;
};

}  // namespace kc::frontend
