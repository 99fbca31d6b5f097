// Misused lookups, in the user's terms.
#pragma once
#include "compiler/frontend/diagnose/diagnostics.hpp"
#include "compiler/frontend/diagnose/survey.hpp"

namespace kc::frontend {

/// An array and the indices that have been applied to it, in one expression or through variables.
struct Lookup {
  clang::SourceRange range;
  std::string array;  ///< As the user wrote it.
  const clang::ValueDecl* declaration = nullptr;
  int rank = 0, given = 0;
  std::vector<const clang::VarDecl*> rows{};  ///< The variables that it went through, the last first.
  std::vector<const clang::Expr*> indices{};
};

Lookup trace_lookup(const clang::ASTContext& context, const clang::Expr* e);

/// Follows `declaration`, an Array, back to the array that it is a row of.
Lookup trace_variable(const clang::ASTContext& context, const clang::ValueDecl* declaration);

/// kc-partial-lookup or kc-too-many-indices, by how many indices the lookup has.
Finding describe_lookup(const clang::ASTContext& context, const Lookup& lookup);

/// What a held error of Clang's means, if a lookup caused it. Works from the text, as Clang has dropped the expression.
std::optional<Finding> reword_error(const clang::ASTContext& context, const Survey& survey,
                                    const DiagnosticGroup& error);

/// Rewords `std::min(i, a.size())` and its like, whose arguments are numbers of two types.
void explain_mixed_arguments(DiagnosticGroup& error);

/// Replaces the held diagnostics that misused lookups caused with one error for each line.
void explain_lookups(const clang::ASTContext& context, const Survey& survey, HeldDiagnostics& held, Reporter& reporter);

/// Warns of `row = m[1]` where nothing uses `row` afterwards.
void warn_of_idle_rebinding(const clang::ASTContext& context, const Survey& survey, Reporter& reporter);

}  // namespace kc::frontend
