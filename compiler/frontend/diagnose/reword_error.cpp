#include <clang/Basic/DiagnosticSema.h>

#include "compiler/frontend/diagnose/lookups.hpp"
#include "compiler/frontend/lower/types.hpp"

namespace kc::frontend {
namespace {

using namespace clang;

class TextReader {
 public:
  TextReader(const ASTContext& context, const Survey& survey)
      : context_(context), sources_(context.getSourceManager()), survey_(survey) {}

  Token token_at(SourceLocation at) const {
    Token token;
    if (at.isInvalid() || Lexer::getRawToken(sources_.getFileLoc(at), token, sources_, context_.getLangOpts(), true))
      token.startToken();
    return token;
  }

  Token after(const Token& token) const { return token.is(tok::unknown) ? token : token_at(token.getEndLoc()); }

  /// The first `,` or closing bracket from `token` on that is not inside brackets.
  Token end_of_item(Token token) const {
    for (int depth = 0; !token.isOneOf(tok::eof, tok::unknown); token = after(token)) {
      const bool closes = token.isOneOf(tok::r_paren, tok::r_square, tok::r_brace);
      if (depth == 0 && (closes || token.is(tok::comma))) break;
      depth += token.isOneOf(tok::l_paren, tok::l_square, tok::l_brace) - closes;
    }
    return token;
  }

  /// Reads `name`, `a.name` or `p->name`, and all the brackets after it.
  std::optional<Lookup> lookup_at(SourceLocation start) const {
    Token token = token_at(start);
    while (token.is(tok::raw_identifier) && !array_named(token) && after(token).isOneOf(tok::period, tok::arrow))
      token = after(after(token));
    const ValueDecl* array = token.is(tok::raw_identifier) ? array_named(token) : nullptr;
    if (!array) return std::nullopt;
    Lookup lookup = trace_variable(context_, array);
    while (after(token).isOneOf(tok::l_square, tok::l_paren)) {
      token = after(token);
      do {
        token = end_of_item(after(token));
        ++lookup.given;
      } while (token.is(tok::comma));
    }
    lookup.range = {start, token.getLocation()};
    return lookup;
  }

 private:
  /// The nearest declaration of the name above, if that is an Array.
  const ValueDecl* array_named(const Token& name) const {
    const ValueDecl* nearest = nullptr;
    const auto [first, last] = survey_.declarations.equal_range(std::string_view(name.getRawIdentifier()));
    for (const auto& [text, declaration] : llvm::make_range(first, last)) {
      const SourceLocation at = declaration->getLocation();
      if (sources_.isBeforeInTranslationUnit(at, name.getLocation()) &&
          (!nearest || !sources_.isBeforeInTranslationUnit(at, nearest->getLocation())))
        nearest = declaration;
    }
    return nearest && as_kc_array(nearest->getType()) ? nearest : nullptr;
  }

  const ASTContext& context_;
  const SourceManager& sources_;
  const Survey& survey_;
};

/// Of `'Index' (aka 'long')`, the type behind the alias.
std::string last_quoted(llvm::StringRef text) { return text.rsplit('\'').first.rsplit('\'').second.str(); }

bool is_partial(const std::optional<Lookup>& lookup) {
  return lookup && lookup->given > 0 && lookup->given < lookup->rank;
}

/// An argument that is a row, in a call that wanted numbers.
std::optional<Lookup> partial_argument(const TextReader& text, const DiagnosticGroup& error) {
  const bool wants_numbers =
      last_quoted(error.main.getMessage()) == "swap" || llvm::any_of(error.notes, [](const StoredDiagnostic& note) {
        return note.getID() == diag::note_ovl_candidate_inconsistent_deduction ||
               note.getMessage().contains("AtomicValue") ||
               (note.getMessage().contains("no known conversion from") &&
                !llvm::StringRef(last_quoted(note.getMessage())).contains("Array"));
      });
  Token token = text.token_at(error.main.getLocation());
  while (wants_numbers && !token.isOneOf(tok::l_paren, tok::eof, tok::unknown)) token = text.after(token);
  while (wants_numbers && token.isOneOf(tok::l_paren, tok::comma)) {
    const Token first = text.after(token);
    token = text.end_of_item(first);
    auto lookup = text.lookup_at(first.getLocation());
    if (is_partial(lookup) && text.after(text.token_at(lookup->range.getEnd())).getLocation() == token.getLocation())
      return lookup;
  }
  return std::nullopt;
}

bool element_has_member(const ASTContext& context, const Lookup& lookup, const Token& name) {
  const CXXRecordDecl* element =
      lookup.declaration ? as_kc_array(lookup.declaration->getType())->element->getAsCXXRecordDecl() : nullptr;
  return element && name.is(tok::raw_identifier) &&
         !element->lookup(&context.Idents.get(name.getRawIdentifier())).empty();
}

}  // namespace

void explain_mixed_arguments(DiagnosticGroup& error) {
  // Each type can hold the values of those before it, or nearly.
  static constexpr std::array<llvm::StringLiteral, 14> numbers{
      "bool",         "char",          "signed char",        "unsigned char", "short", "unsigned short", "int",
      "unsigned int", "unsigned long", "unsigned long long", "long long",     "long",  "float",          "double"};
  if (error.main.getID() != diag::err_ovl_no_viable_function_in_call) return;
  const std::string function = last_quoted(error.main.getMessage());
  const auto conflict = llvm::find_if(error.notes, [](const StoredDiagnostic& note) {
    return note.getID() == diag::note_ovl_candidate_inconsistent_deduction;
  });
  if (conflict == error.notes.end() || (function != "min" && function != "max" && function != "clamp")) return;
  const auto [before, after] = conflict->getMessage().split(" vs. ");
  const std::string first = last_quoted(before), second = last_quoted(after);
  const auto* wider = std::max(llvm::find(numbers, first), llvm::find(numbers, second));
  const std::string type = wider == numbers.end() ? "T" : *wider == "long" ? "kc::Index" : wider->str();
  const std::string message =
      fmt::format("std::{0} needs arguments of one type, and these are '{1}' and '{2}': write std::{0}<{3}>(...)",
                  function, first, second, type);
  error = {StoredDiagnostic(error.main.getLevel(), error.main.getID(), message, error.main.getLocation(),
                            error.main.getRanges(), {})};
}

std::optional<Finding> reword_error(const ASTContext& context, const Survey& survey, const DiagnosticGroup& error) {
  if (!is_users(context.getSourceManager(), error.main.getLocation())) return std::nullopt;
  const TextReader text(context, survey);
  const unsigned id = error.main.getID();
  if (id == diag::err_ovl_no_viable_function_in_call) {
    const auto lookup = partial_argument(text, error);
    if (!lookup) return std::nullopt;
    Finding finding = describe_lookup(context, *lookup);
    if (last_quoted(error.main.getMessage()) != "swap") return finding;
    finding.diagnostic = Diagnostic::RowAssignment;
    finding.message = "this would swap temporary views, not their elements: use std::swap_ranges";
    return finding;
  }
  const bool is_indexing = id == diag::err_typecheck_subscript_value || id == diag::err_typecheck_call_not_function ||
                           id == diag::err_ovl_no_oper;
  const bool is_operator =
      id == diag::err_ovl_no_viable_oper || id == diag::err_typecheck_invalid_operands ||
      id == diag::err_typecheck_unary_expr || id == diag::err_ovl_ambiguous_oper_binary ||
      id == diag::err_typecheck_illegal_increment_decrement || id == diag::err_typecheck_cond_incompatible_operands ||
      id == diag::err_typecheck_nonviable_condition || id == diag::err_lvalue_reference_bind_to_temporary ||
      id == diag::err_lvalue_reference_bind_to_unrelated;
  const bool is_member = id == diag::err_no_member || id == diag::err_no_member_suggest;
  for (const CharSourceRange& range : error.main.getRanges()) {
    const auto lookup = text.lookup_at(range.getBegin());
    if (!lookup) continue;
    const bool is_operand =
        lookup->range.getEnd() == context.getSourceManager().getFileLoc(range.getEnd()) && is_partial(lookup);
    const bool binds_view = error.main.getMessage().contains("reference to type 'Array") ||
                            error.main.getMessage().contains("reference to type 'kc::Array");
    if ((is_indexing && lookup->given > lookup->rank) || (is_operator && is_operand && !binds_view) ||
        (is_member && is_operand && element_has_member(context, *lookup, text.token_at(error.main.getLocation()))))
      return describe_lookup(context, *lookup);
  }
  return std::nullopt;
}

}  // namespace kc::frontend
