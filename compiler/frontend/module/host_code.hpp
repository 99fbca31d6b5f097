// Host code for a module is lowered like a kernel, except that what only the host can do becomes an ir::Service.
#pragma once
#include "compiler/frontend/frontend.hpp"
#include "compiler/frontend/lower/kernel.hpp"
#include "compiler/ir/builder.hpp"

namespace kc::frontend {

struct Packing;

/// The kernels of a file, by their entries.
using LoweredKernels = std::map<const clang::CXXRecordDecl*, const Kernel*>;

/// Requires that every kernel has been lowered, since it changes the AST.
void pack_functions(FileLowering& file, const LoweredKernels& kernels, Packing& packing, Reporter& reporter);

class HostCode {
 public:
  HostCode(clang::ASTContext& context, const LoweredKernels& kernels) : context_(context), kernels_(kernels) {}

  /// Allows host-only calls and throws in everything that `function` may call. Returns whether any of it launches.
  bool prepare(clang::FunctionDecl* function);

  /// Writes the code of a function that stands for a service, if this is one. Adds what it launches to `launched`.
  bool write(KernelLowering& lowering, const clang::FunctionDecl* function, ir::Function& code,
             std::vector<const ir::Module*>& launched) const;

  /// A part of an exception's message.
  enum class MessagePiece : std::uint8_t { Literal, View, Number, Shape };

  struct Throw {
    std::optional<std::size_t> exception;  ///< In ir::throwable_names. Nothing if it cannot be packed.
    std::vector<MessagePiece> pieces;      ///< One for each parameter of the function that stands for the throw.
  };

 private:
  clang::Expr* call_for(clang::CXXThrowExpr* e);

  clang::ASTContext& context_;
  const LoweredKernels& kernels_;
  std::map<const clang::FunctionDecl*, Throw> throws_;
};

/// The offset of a class's field.
std::int64_t field_offset(const TypeModel& types, clang::QualType record, llvm::StringRef name);

/// Stores a zero in each number and pointer of an object.
void store_zeros(ir::Builder& b, const TypeModel& types, ir::Node* object, ir::Node* offset, clang::QualType type);

/// The view_operands of the Array that stands there.
ir::Values load_view(ir::Builder& b, ir::Node* object, ir::Node* offset, int rank);

}  // namespace kc::frontend
