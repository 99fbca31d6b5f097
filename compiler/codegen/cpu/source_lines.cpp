#include "compiler/codegen/cpu/source_lines.hpp"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/IR/Module.h>

#include "compiler/ir/bytes.hpp"

namespace kc::native {

SourceLines::SourceLines(llvm::Module& module) : builder_(module) {
  module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
  builder_.createCompileUnit(llvm::dwarf::DW_LANG_C_plus_plus, builder_.createFile("kernel", ""), "kernelc", true, "",
                             0, "", llvm::DICompileUnit::LineTablesOnly);
}

llvm::DILocation* SourceLines::locate(llvm::Function& function, const ir::SourcePlace& place) {
  llvm::DIFile* file = builder_.createFile(place.file, "");
  if (!function.getSubprogram())
    function.setSubprogram(builder_.createFunction(
        file, "kernel", "", file, place.line, builder_.createSubroutineType(builder_.getOrCreateTypeArray({})),
        place.line, llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition));
  return llvm::DILocation::get(function.getContext(), place.line, place.column,
                               builder_.createLexicalBlockFile(function.getSubprogram(), file));
}

std::string line_table_of(llvm::MemoryBufferRef object) {
  const auto file = cantFail(llvm::object::ObjectFile::createObjectFile(object));
  const auto dwarf = llvm::DWARFContext::create(*file);
  ir::ByteWriter out;
  for (const auto& unit : dwarf->compile_units()) {
    const llvm::DWARFDebugLine::LineTable* table = dwarf->getLineTableForUnit(unit.get());
    for (const llvm::DWARFDebugLine::Row& row : table->Rows) {
      std::string name;
      table->getFileNameByIndex(row.File, "", llvm::DILineInfoSpecifier::FileLineInfoKind::RelativeFilePath, name);
      if (row.Line == 0 && !row.EndSequence) continue;  // An instruction that LLVM made from several lines.
      out.number(row.Address.Address);
      out.number(row.Line);
      out.text(name);
    }
  }
  return std::move(out.bytes);
}

}  // namespace kc::native
