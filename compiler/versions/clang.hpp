// What differs between Clang 19 and 22. Nothing outside this folder asks which it is.
#pragma once
#include <clang/AST/ASTContext.h>
#include <clang/Frontend/CompilerInstance.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Support/VirtualFileSystem.h>

namespace kc::versions {

using FileSystem = llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem>;

#if LLVM_VERSION_MAJOR >= 22

inline clang::QualType type_of(const clang::RecordDecl* record) {
  return record->getASTContext().getCanonicalTagType(record);
}
inline unsigned bit_width_of(const clang::FieldDecl* field) { return field->getBitWidthValue(); }

/// `options` as Clang's classes take them. They must outlive those.
inline clang::DiagnosticOptions& lend(clang::DiagnosticOptions& options) { return options; }

inline auto make_diagnostics(clang::DiagnosticOptions& options, clang::DiagnosticConsumer* client) {
  return clang::CompilerInstance::createDiagnostics(*llvm::vfs::getRealFileSystem(), options, client);
}

inline void start_diagnostics(clang::CompilerInstance& compiler, clang::DiagnosticConsumer* client) {
  compiler.createVirtualFileSystem();
  compiler.createDiagnostics(client);
}

inline void use_files(clang::CompilerInstance& compiler, FileSystem files) {
  compiler.setVirtualFileSystem(std::move(files));
  compiler.createFileManager();
}

/// An engine as PrecompiledPreamble::Build takes it.
inline auto lend(const llvm::IntrusiveRefCntPtr<clang::DiagnosticsEngine>& engine) { return engine; }

#else

inline clang::QualType type_of(const clang::RecordDecl* record) {
  return record->getASTContext().getRecordType(record);
}
inline unsigned bit_width_of(const clang::FieldDecl* field) { return field->getBitWidthValue(field->getASTContext()); }

/// The borrower counts references to the copy.
inline clang::DiagnosticOptions* lend(clang::DiagnosticOptions& options) {
  return new clang::DiagnosticOptions(options);
}

inline auto make_diagnostics(clang::DiagnosticOptions& options, clang::DiagnosticConsumer* client) {
  return clang::CompilerInstance::createDiagnostics(lend(options), client);
}

inline void start_diagnostics(clang::CompilerInstance& compiler, clang::DiagnosticConsumer* client) {
  compiler.createDiagnostics(client);
}

inline void use_files(clang::CompilerInstance& compiler, FileSystem files) {
  compiler.createFileManager(std::move(files));
}

inline clang::DiagnosticsEngine& lend(const llvm::IntrusiveRefCntPtr<clang::DiagnosticsEngine>& engine) {
  return *engine;
}

#endif

}  // namespace kc::versions
