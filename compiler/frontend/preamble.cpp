#include "compiler/frontend/preamble.hpp"

#include <clang/Frontend/PrecompiledPreamble.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "compiler/frontend/diagnose/messages.hpp"

namespace kc::frontend {

using namespace clang;

struct Preamble {
  PrecompiledPreamble precompiled;
  std::vector<std::string> flags;
  std::set<std::string> files;
};

namespace {

using versions::FileSystem;

FileSystem with_unsaved(const Settings& settings) {
  const auto memory = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  for (const auto& [path, text] : settings.unsaved) {
    // A preamble tells that a file has changed by its time.
    const auto time = static_cast<std::time_t>(std::hash<std::string>()(text) % INT32_MAX + 1);
    memory->addFile(path, time, llvm::MemoryBuffer::getMemBufferCopy(text, path));
  }
  const auto both = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(llvm::vfs::getRealFileSystem());
  both->pushOverlay(memory);
  return both;
}

struct FileLister : PreambleCallbacks {
  void AfterExecute(CompilerInstance& compiler) override { files = users_files(compiler.getSourceManager()); }
  std::set<std::string> files;
};

/// Null if the includes have an error, which only a check without a preamble would report.
std::shared_ptr<Preamble> make_preamble(CompilerInstance& compiler, const llvm::MemoryBuffer& main,
                                        PreambleBounds bounds, const FileSystem& files) {
  CompilerInvocation invocation = compiler.getInvocation();
  invocation.getFrontendOpts().DisableFree = false;
  invocation.getLangOpts().PCHInstantiateTemplates = true;
  const auto engine = versions::make_diagnostics(invocation.getDiagnosticOpts(), new IgnoringDiagConsumer);
  FileLister lister;
  auto built = PrecompiledPreamble::Build(invocation, &main, bounds, versions::lend(engine), files,
                                          compiler.getPCHContainerOperations(), true, "", lister);
  if (!built || engine->hasErrorOccurred()) return nullptr;
  return std::make_shared<Preamble>(
      Preamble{std::move(*built), compiler.getInvocation().getCC1CommandLine(), std::move(lister.files)});
}

}  // namespace

std::set<std::string> prepare_files(CompilerInstance& compiler, const Settings& settings) {
  if (settings.unsaved.empty() && !settings.preamble) return {};
  FileSystem files = with_unsaved(settings);
  CompilerInvocation& invocation = compiler.getInvocation();
  std::set<std::string> included;
  if (auto main = files->getBufferForFile(invocation.getFrontendOpts().Inputs[0].getFile());
      main && settings.preamble) {
    std::shared_ptr<Preamble>& preamble = *settings.preamble;
    const PreambleBounds bounds = ComputePreambleBounds(invocation.getLangOpts(), **main, 0);
    if (!preamble || preamble->flags != invocation.getCC1CommandLine() ||
        !preamble->precompiled.CanReuse(invocation, **main, bounds, *files))
      preamble = settings.only_preamble ? make_preamble(compiler, **main, bounds, files) : nullptr;
    if (preamble && !settings.only_preamble) {
      preamble->precompiled.AddImplicitPreamble(invocation, files, main->release());  // The compiler frees it.
      included = preamble->files;
    }
  }
  versions::use_files(compiler, files);
  return included;
}

}  // namespace kc::frontend
