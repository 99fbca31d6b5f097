#include <llvm/ExecutionEngine/JITLink/JITLink.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include "compiler/codegen/cpu/steps.hpp"
#include "compiler/codegen/cpu/x86.hpp"
#include "compiler/versions/llvm.hpp"

namespace kc::native {
namespace {

namespace orc = llvm::orc;
namespace jitlink = llvm::jitlink;

/// Puts every import far away, so that the linker reaches each through a pointer that the loader can set.
class DistantImports : public orc::DefinitionGenerator {
  llvm::Error tryToGenerate(orc::LookupState&, orc::LookupKind, orc::JITDylib& library, orc::JITDylibLookupFlags,
                            const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap symbols;
    for (const auto& [name, flags] : wanted)
      symbols[name] = {orc::ExecutorAddr(std::uint64_t{1} << 62), llvm::JITSymbolFlags::Exported};
    return library.define(orc::absoluteSymbols(std::move(symbols)));
  }
};

struct Linked {
  orc::ExecutorAddr start{UINT64_MAX};
  std::string code;
  std::vector<Relocation> relocations;
};

/// Copies the code once it is fixed up. All of it is in one mapping, so only its absolute pointers depend on where.
class Copier : public orc::ObjectLinkingLayer::Plugin {
 public:
  explicit Copier(Linked& linked) : linked_(linked) {}

 private:
  void modifyPassConfig(orc::MaterializationResponsibility&, jitlink::LinkGraph&,
                        jitlink::PassConfiguration& passes) override {
    passes.PostFixupPasses.emplace_back([this](jitlink::LinkGraph& graph) {
      copy(graph);
      return llvm::Error::success();
    });
  }

  void copy(jitlink::LinkGraph& graph) {
    constexpr std::uint64_t page = 4096;
    for (const jitlink::Block* block : graph.blocks())
      linked_.start = std::min(linked_.start, orc::ExecutorAddr(block->getAddress().getValue() / page * page));
    for (const jitlink::Block* block : graph.blocks()) {
      const std::uint64_t offset = block->getAddress() - linked_.start;
      linked_.code.resize(std::max<std::size_t>(linked_.code.size(), offset + block->getSize()));
      if (!block->isZeroFill()) llvm::copy(block->getContent(), &linked_.code[offset]);
      for (const jitlink::Edge& edge : block->edges()) {
        if (!is_absolute_address(edge.getKind())) continue;
        const jitlink::Symbol& target = edge.getTarget();
        Relocation& relocation = linked_.relocations.emplace_back(
            Relocation{offset + edge.getOffset(), static_cast<std::uint64_t>(edge.getAddend()), {}});
        if (target.isDefined()) relocation.addend += target.getAddress() - linked_.start;
        if (!target.isDefined())
          llvm::copy(versions::name_of(target).take_front(relocation.symbol.size() - 1), relocation.symbol.begin());
      }
    }
  }

  llvm::Error notifyFailed(orc::MaterializationResponsibility&) override { return llvm::Error::success(); }
  llvm::Error notifyRemovingResources(orc::JITDylib&, orc::ResourceKey) override { return llvm::Error::success(); }
  void notifyTransferringResources(orc::JITDylib&, orc::ResourceKey, orc::ResourceKey) override {}

  Linked& linked_;
};

}  // namespace

std::string link_image(std::unique_ptr<llvm::MemoryBuffer> object, const char* entry, ImageHeader header) {
  Linked linked;
  orc::ExecutionSession session(
      cantFail(orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>())));
  orc::ObjectLinkingLayer layer(session);
  layer.addPlugin(std::make_unique<Copier>(linked));
  orc::JITDylib& library = session.createBareJITDylib("kernel");
  library.addGenerator(std::make_unique<DistantImports>());
  llvm::Error added = layer.add(library, std::move(object));
  auto symbol = session.lookup({&library}, entry);
  if (symbol) header.entry = symbol->getAddress() - linked.start;
  if (llvm::Error error = joinErrors(joinErrors(std::move(added), symbol.takeError()), session.endSession()))
    KC_UNREACHABLE(toString(std::move(error)));

  header.code_size = linked.code.size();
  header.relocations = linked.relocations.size();
  std::string image(reinterpret_cast<const char*>(&header), sizeof header);
  image.append(reinterpret_cast<const char*>(linked.relocations.data()),
               linked.relocations.size() * sizeof(Relocation));
  return image + linked.code;
}

}  // namespace kc::native
