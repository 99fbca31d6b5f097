#include "compiler/frontend/unit.hpp"

#include <clang/AST/VTableBuilder.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "compiler/frontend/frontend.hpp"
#include "compiler/ir/text.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

/// A file that is built with -fkernel-link defines this for each function that a kernel can run. It points to the
/// file's unit. The linker shows the name if it is missing.
std::string marker_of(const std::string& symbol) {
  return fmt::format("kernel code of {} [from a file built with -fkernel-link]", llvm::demangle(symbol));
}

/// What the module calls so, or else a declaration that is null unless another file defines it.
llvm::GlobalValue* find_or_declare(llvm::Module& module, const std::string& name) {
  if (llvm::GlobalValue* known = module.getNamedValue(name)) return known;
  return new llvm::GlobalVariable(module, llvm::Type::getInt8Ty(module.getContext()), true,
                                  llvm::GlobalValue::ExternalWeakLinkage, nullptr, name);
}

llvm::GlobalVariable* add_constant(llvm::Module& module, llvm::Constant* value) {
  return new llvm::GlobalVariable(module, value->getType(), true, llvm::GlobalValue::PrivateLinkage, value,
                                  "kernelc.unit");
}

/// A function that passes the unit to the runtime's function of this mangled name.
llvm::Function* add_caller(llvm::Module& module, const char* callee, llvm::Constant* unit) {
  llvm::IRBuilder<> b(module.getContext());
  auto* caller = llvm::Function::Create(llvm::FunctionType::get(b.getVoidTy(), false),
                                        llvm::GlobalValue::InternalLinkage, "kernelc.register", module);
  b.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", caller));
  b.CreateCall(module.getOrInsertFunction(callee, b.getVoidTy(), b.getPtrTy()), {unit});
  b.CreateRetVoid();
  return caller;
}

bool overrides_any(const CXXMethodDecl* method, const std::set<const CXXMethodDecl*>& called) {
  return called.contains(method->getCanonicalDecl()) ||
         llvm::any_of(method->overridden_methods(),
                      [&](const CXXMethodDecl* base) { return overrides_any(base, called); });
}

std::vector<const CXXMethodDecl*> virtual_functions(const ASTContext& context) {
  std::vector<const CXXMethodDecl*> found;
  for (const clang::Type* type : context.getTypes()) {
    const CXXRecordDecl* record =
        isa<RecordType>(type) && type->isCanonicalUnqualified() ? type->getAsCXXRecordDecl() : nullptr;
    if (!record || !record->hasDefinition() || record->isDependentContext() || !record->isPolymorphic()) continue;
    llvm::copy_if(record->methods(), std::back_inserter(found), [](const CXXMethodDecl* method) {
      return method->isVirtual() && !method->isPureVirtual() && !method->isDeleted() && !isa<CXXDestructorDecl>(method);
    });
  }
  return found;
}

}  // namespace

std::string UnitWriter::add_kernel(const LoweredKernel& kernel) {
  for (const std::string& symbol : kernel.symbols) {
    references_[symbol] = true;
    // Clang emits only what the host's code uses. A static variable comes with its function.
    const auto* variable = dyn_cast<VarDecl>(file_.symbols.at(symbol));
    if (!variable || !generator_) continue;
    const auto* owner = dyn_cast_or_null<FunctionDecl>(variable->getParentFunctionOrMethod());
    if (!variable->isStaticLocal()) generator_->GetAddrOfGlobal(variable, false);
    if (variable->isStaticLocal() && owner && !isa<CXXConstructorDecl, CXXDestructorDecl>(owner))
      generator_->GetAddrOfGlobal(owner, false);
  }
  note_calls("", kernel.symbols);
  if (kernel.open_code.empty()) return ir::print(kernel.module);
  has_open_kernel_ = true;
  const std::string name = fmt::format("kernel {}", entries_.size());
  entries_[name].code = kernel.open_code;
  return std::string(ir::open_prefix) + name;
}

void UnitWriter::note_calls(const std::string& caller, const std::vector<std::string>& symbols) {
  for (const std::string& symbol : symbols)
    if (isa<FunctionDecl>(file_.symbols.at(symbol))) calls_ += fmt::format("{}\t{}\n", caller, symbol);
}

bool UnitWriter::add_code(const std::string& name, const FunctionDecl* function,
                          std::optional<std::int64_t> adjustment) {
  LoweredCallee callee = lower_callee(file_, function, adjustment);
  for (const std::string& symbol : callee.symbols) references_.emplace(symbol, false);
  note_calls(name, callee.symbols);
  entries_[name].code = std::move(callee.code);
  return callee.can_run;
}

void UnitWriter::add_function(llvm::Function& code, const FunctionDecl* function) {
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  const bool is_own = is_users(function);
  const bool is_public =
      is_own && !code.isDeclarationForLinker() && !code.isDiscardableIfUnused() && !function->isMain();
  const bool is_maths = function->isExternC() && function->getReturnType()->isRealFloatingType() && !is_own;
  const bool can_be_chosen = (is_public || code.hasAddressTaken()) &&
                             !(method && (method->isVirtual() || isa<CXXConstructorDecl, CXXDestructorDecl>(method)));
  const bool is_wanted = (file_.links_files && (is_own || is_maths || is_function_invoker(function))) ||
                         file_.called_signatures.contains(signature_of(file_.context, function->getType()));
  const bool is_exported = is_public && file_.links_files;
  const std::string name = is_public ? file_.names.getName(function) : code.getName().str();
  if ((!is_exported && !(can_be_chosen && is_wanted)) || entries_.contains(name)) return;

  entries_[name].address = can_be_chosen ? &code : nullptr;
  if (!function->hasBody() && !is_maths) return;  // Its name still serves a message.
  const bool can_run = add_code(name, function, is_function_invoker(function) ? std::optional(0) : std::nullopt);
  if (is_exported && can_run) exports_[name] = &code;
}

// A vtable holds the function itself, or for a base that is not the first a thunk that moves `this`.
void UnitWriter::add_overrider(llvm::Module& module, const CXXMethodDecl* method) {
  const bool is_wanted = (file_.links_files && is_users(method)) || overrides_any(method, file_.called_virtuals);
  if (!is_wanted) return;
  const std::string name = generator_->GetMangledName(method).str();
  std::map<std::string, std::int64_t> symbols{{name, 0}};
  if (const auto* thunks = file_.context.getVTableContext()->getThunkInfo(method))
    for (const ThunkInfo& thunk : *thunks)
      if (thunk.Return.isEmpty() && thunk.This.Virtual.isEmpty() && thunk.This.NonVirtual < 0)
        symbols[fmt::format("_ZThn{}_{}", -thunk.This.NonVirtual, name.substr(2))] = thunk.This.NonVirtual;
  for (const auto& [symbol, adjustment] : symbols) {
    const std::string key = symbol + " in a vtable";
    if (entries_.contains(key) || (!method->isExternallyVisible() && !module.getNamedValue(symbol))) continue;
    entries_[key].address = find_or_declare(module, symbol);
    if (method->hasBody()) add_code(key, method, adjustment);
  }
}

// A callee may call through pointers and vtables of its own, and so make more functions wanted.
void UnitWriter::add_callees(llvm::Module& module) {
  const std::vector<const CXXMethodDecl*> overriders = virtual_functions(file_.context);
  for (std::size_t known = SIZE_MAX; std::exchange(known, entries_.size()) != entries_.size();) {
    for (llvm::Function& code : module)
      if (const auto* function = dyn_cast_or_null<FunctionDecl>(generator_->GetDeclForMangledName(code.getName()));
          function && function->getType()->isFunctionProtoType())
        add_function(code, function);
    for (const CXXMethodDecl* method : overriders) add_overrider(module, method);
  }
}

void UnitWriter::add_references(llvm::Module& module) {
  for (const auto& [symbol, is_required] : references_) {
    if (const auto* variable = dyn_cast<VarDecl>(file_.symbols.at(symbol))) {
      const std::string name = generator_->GetMangledName(variable).str();
      if (variable->isExternallyVisible() || module.getNamedValue(name))
        entries_[symbol].address = find_or_declare(module, name);
      continue;
    }
    llvm::GlobalValue* marker = find_or_declare(module, marker_of(symbol));
    if (is_required) marker->setLinkage(llvm::GlobalValue::ExternalLinkage);
    entries_[std::string(ir::import_prefix) + symbol].address = marker;
  }
}

void UnitWriter::write(llvm::Module& module) {
  llvm::GlobalVariable* declared = module.getNamedGlobal("kernelc_this_unit");
  if (!generator_ || (!declared && !file_.links_files)) return;
  if (has_open_kernel_ || file_.links_files) add_callees(module);
  add_references(module);

  llvm::IRBuilder<> b(module.getContext());
  llvm::Constant* null = llvm::ConstantPointerNull::get(b.getPtrTy());
  const auto add_text = [&](const std::string& text) {
    return add_constant(module, llvm::ConstantDataArray::getString(b.getContext(), text));
  };
  auto* symbol_type = llvm::StructType::get(b.getPtrTy(), b.getPtrTy(), b.getPtrTy(), b.getInt64Ty());
  std::vector<llvm::Constant*> symbols;
  for (const auto& [name, entry] : entries_)
    symbols.push_back(llvm::ConstantStruct::get(
        symbol_type, {add_text(name), entry.address ? entry.address : null,
                      entry.code.empty() ? null : add_text(entry.code), b.getInt64(entry.code.size())}));
  llvm::Constant* table =
      add_constant(module, llvm::ConstantArray::get(llvm::ArrayType::get(symbol_type, symbols.size()), symbols));
  llvm::Constant* unit = add_constant(module, llvm::ConstantStruct::getAnon({table, b.getInt64(symbols.size())}));
  if (declared) {
    declared->replaceAllUsesWith(unit);
    declared->eraseFromParent();
  }
  if (!file_.links_files) return;

  for (const auto& [name, code] : exports_) {
    auto* marker =
        new llvm::GlobalVariable(module, b.getPtrTy(), true, llvm::GlobalValue::WeakAnyLinkage, unit, marker_of(name));
    marker->setVisibility(code->getVisibility());
    calls_ += name + "\t\n";
  }
  llvm::GlobalVariable* calls = add_constant(module, llvm::ConstantDataArray::getString(b.getContext(), calls_, false));
  calls->setSection(calls_section);
  calls->setAlignment(llvm::Align(1));
  llvm::appendToUsed(module, calls);
  constexpr int before_the_programs = 100;
  llvm::appendToGlobalCtors(module, add_caller(module, "_ZN2kc6detail8add_unitEPKNS0_4UnitE", unit),
                            before_the_programs);
  llvm::appendToGlobalDtors(module, add_caller(module, "_ZN2kc6detail11remove_unitEPKNS0_4UnitE", unit),
                            before_the_programs);
}

}  // namespace kc::frontend
