#include "compiler/frontend/diagnose/survey.hpp"

#include <clang/AST/RecursiveASTVisitor.h>
#include <llvm/Support/SaveAndRestore.h>

#include "compiler/frontend/diagnose/diagnostics.hpp"
#include "compiler/frontend/lower/types.hpp"

namespace kc::frontend {
namespace {

using namespace clang;

class Surveyor : public RecursiveASTVisitor<Surveyor> {
 public:
  static bool shouldVisitTemplateInstantiations() { return true; }

  bool TraverseDecl(Decl* declaration) {
    const bool is_library = declaration && declaration->getLocation().isValid() && !is_users(declaration);
    return is_library || RecursiveASTVisitor::TraverseDecl(declaration);
  }

  bool TraverseForStmt(ForStmt* loop) {
    const auto* start = dyn_cast_or_null<DeclStmt>(loop->getInit());
    const auto* counter = start && start->isSingleDecl() ? dyn_cast<VarDecl>(start->getSingleDecl()) : nullptr;
    const llvm::SaveAndRestore innermost(counter_, counter && counter->getType()->isIntegerType() ? counter : nullptr);
    const llvm::SaveAndRestore<const Stmt*> body(loop_body_, loop->getBody());
    return RecursiveASTVisitor::TraverseForStmt(loop, nullptr);
  }

  bool VisitStmt(Stmt* s) {
    if (isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(s)) survey.loops.push_back(s);
    return true;
  }

  bool VisitLambdaExpr(LambdaExpr* lambda) {
    survey.lambdas.push_back(lambda);
    if (const FunctionTemplateDecl* generic = lambda->getDependentCallOperator())
      for (FunctionDecl* instance : generic->specializations()) {
        TraverseDecl(instance);
        if (!instance->isInvalidDecl()) continue;
        for (Decl* local : instance->decls()) TraverseDecl(local);  // Its body is gone.
      }
    return true;
  }

  bool VisitFunctionDecl(FunctionDecl* function) {
    const auto is_array = [](const ParmVarDecl* p) {
      return as_kc_array(p->getType().getNonReferenceType()).has_value();
    };
    if (function->getPrimaryTemplate() && llvm::any_of(function->parameters(), is_array))
      survey.array_instances.push_back(function);
    return true;
  }

  bool VisitValueDecl(ValueDecl* declaration) {
    if (declaration->getIdentifier() && isa<VarDecl, FieldDecl>(declaration) &&
        !declaration->getType()->isDependentType())
      survey.declarations.emplace(declaration->getName(), declaration);
    return true;
  }

  bool VisitDeclRefExpr(DeclRefExpr* use) {
    if (as_kc_array(use->getType())) survey.array_uses.emplace(use->getDecl(), use);
    return true;
  }

  bool VisitCallExpr(CallExpr* call) {
    const FunctionDecl* callee = call->getDirectCallee();
    const auto* method = dyn_cast_or_null<CXXMethodDecl>(callee);
    if (method && !method->getIdentifier() && builtin_name(method->getParent()) == "array")
      survey.array_calls.push_back({call, counter_, loop_body_});
    if (builtin_name(callee) == "host")
      for (const Expr* argument : call->arguments())
        if (const CXXRecordDecl* record = argument->getType()->getAsCXXRecordDecl())
          survey.launches.emplace(record, call->getBeginLoc());
    return true;
  }

  Survey survey;

 private:
  const VarDecl* counter_ = nullptr;
  const Stmt* loop_body_ = nullptr;
};

}  // namespace

Survey survey_users_code(ASTContext& context) {
  Surveyor surveyor;
  surveyor.TraverseAST(context);
  return std::move(surveyor.survey);
}

}  // namespace kc::frontend
