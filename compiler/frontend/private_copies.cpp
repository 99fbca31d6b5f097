#include "compiler/frontend/private_copies.hpp"

#include <clang/AST/Mangle.h>
#include <llvm/IR/Instruction.h>

namespace kc::frontend {

using namespace clang;

void PrivateCopies::add_launched(ASTContext& context, QualType type) {
  const CXXRecordDecl* record =
      context.getBaseElementType(type->isPointerType() ? type->getPointeeType() : type.getNonReferenceType())
          ->getAsCXXRecordDecl();
  if (!record || !record->hasDefinition() || !seen_.insert(record).second) return;
  for (const CXXBaseSpecifier& base : record->bases()) add_launched(context, base.getType());
  for (const FieldDecl* field : record->fields()) add_launched(context, field->getType());
  if (!record->isLambda() || record->field_empty()) return;
  ASTNameGenerator names(context);
  for (const DeclContext* scope = record->getParent(); scope; scope = scope->getParent()) {
    const auto* maker = dyn_cast<FunctionDecl>(scope);
    if (!maker || maker->isDependentContext() || !maker->isExternallyVisible()) continue;
    shares_closures_ |= maker->isInlined() || maker->isTemplateInstantiation();
    makers_.insert(names.getName(maker));
    if (isa<CXXConstructorDecl>(maker))
      for (std::string& variant : names.getAllManglings(maker)) makers_.insert(std::move(variant));
  }
}

void PrivateCopies::apply(llvm::Module& module) const {
  if (!shares_closures_) return;
  std::vector<llvm::Function*> pending;
  const auto make_private = [&](llvm::Function& function) {
    if (!function.hasLinkOnceODRLinkage() || function.isDeclaration()) return;
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    function.setComdat(nullptr);
    pending.push_back(&function);
  };
  for (llvm::Function& function : module)  // "Ul" starts a closure's type in a mangled name.
    if (makers_.contains(function.getName().str()) || function.getName().contains("Ul")) make_private(function);
  while (!pending.empty()) {
    llvm::Function* callee = pending.back();
    pending.pop_back();
    for (llvm::User* user : callee->users())
      if (auto* instruction = llvm::dyn_cast<llvm::Instruction>(user)) make_private(*instruction->getFunction());
  }
}

}  // namespace kc::frontend
