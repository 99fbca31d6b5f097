// One walk over the user's own code, for all that the checks after it need.
#pragma once
#include <map>

#include "compiler/frontend/clang.hpp"

namespace kc::frontend {

struct Survey {
  struct Call {
    const clang::CallExpr* call;
    const clang::VarDecl* counter;  ///< Of the innermost `for` around it.
    const clang::Stmt* loop_body;
  };

  std::vector<Call> array_calls;  ///< Of kc::Array's operators and conversions.
  std::vector<const clang::LambdaExpr*> lambdas;
  std::vector<const clang::Stmt*> loops;
  std::vector<const clang::FunctionDecl*> array_instances;  ///< Of function templates, with an Array for a parameter.
  std::multimap<std::string, const clang::ValueDecl*, std::less<>> declarations;
  std::multimap<const clang::ValueDecl*, const clang::DeclRefExpr*> array_uses;
  std::map<const clang::CXXRecordDecl*, clang::SourceLocation> launches;  ///< The first of each lambda or functor.
};

Survey survey_users_code(clang::ASTContext& context);

}  // namespace kc::frontend
