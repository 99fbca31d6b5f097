#include "compiler/frontend/diagnose/lookups.hpp"

#include <clang/Basic/DiagnosticSema.h>

#include "compiler/frontend/lower/types.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

std::string indices_text(int count) { return count == 1 ? "1 index" : fmt::format("{} indices", count); }

std::string quoted(const std::string& text, const char* otherwise) {
  return text.empty() ? otherwise : "'" + text + "'";
}

const Expr* spelled(const Expr* e) {
  const Expr* inner = e->IgnoreUnlessSpelledInSource()->IgnoreParens();
  return inner == e ? e : spelled(inner);
}

bool mentions(const Stmt* s, const VarDecl* variable) {
  const auto* name = dyn_cast_or_null<DeclRefExpr>(s);
  return s && ((name && name->getDecl() == variable) ||
               llvm::any_of(s->children(), [&](const Stmt* c) { return mentions(c, variable); }));
}

bool in_one_statement(const SourceManager& sources, SourceLocation first, SourceLocation last) {
  const std::string_view between(sources.getCharacterData(sources.getExpansionLoc(first)),
                                 sources.getCharacterData(sources.getExpansionLoc(last)));
  return between.find_first_of(";{") == std::string_view::npos;
}

/// Whether one of Clang's own errors is about an Array.
bool mentions_array(const DiagnosticGroup& error) {
  return error.id().empty() &&
         (error.main.getMessage().contains("Array<") || error.main.getID() == diag::err_ovl_no_viable_oper);
}

class Explainer {
 public:
  Explainer(const ASTContext& context, const Survey& survey) : context_(context), survey_(survey) {}

  std::optional<Finding> explain(const Survey::Call& site) const {
    const auto* operation = dyn_cast<CXXOperatorCallExpr>(site.call);
    if (is_lookup(operation) && operation->getOperator() == OO_Subscript && operation->getNumArgs() == 2) {
      const auto* comma = dyn_cast<BinaryOperator>(operation->getArg(1)->IgnoreImplicit());
      if (comma && comma->isCommaOp()) return comma_index(operation, comma);
    }
    const auto* refusal = site.call->getDirectCallee()->getAttr<UnavailableAttr>();
    if (!refusal) return std::nullopt;
    if (refusal->getMessage().contains(id_of(Diagnostic::IndexType))) return index_type(operation);
    if (refusal->getMessage().contains(id_of(Diagnostic::RowAssignment)))
      return operation ? row_assignment(operation) : std::nullopt;
    const Expr* used = !operation             ? cast<CXXMemberCallExpr>(site.call)->getImplicitObjectArgument()
                       : is_lookup(operation) ? operation
                                              : operation->getArg(0);
    const Lookup lookup = trace_lookup(context_, used);
    Finding finding = describe_lookup(context_, lookup);
    if (operation && !is_lookup(operation)) finding.message += "; to set every element, use .fill()";
    if (lookup.rank - lookup.given == 1 && !is_lookup(operation) && is_missing_index(site, lookup))
      finding.fixes.push_back(
          FixItHint::CreateInsertion(end_of(lookup.range), fmt::format("[{}]", site.counter->getName().str())));
    return finding;
  }

 private:
  SourceLocation end_of(SourceRange range) const {
    return Lexer::getLocForEndOfToken(range.getEnd(), 0, context_.getSourceManager(), context_.getLangOpts());
  }

  /// Whether the loop's counter is the index left out: this lookup lacks it, and another on the line ends with it.
  bool is_missing_index(const Survey::Call& site, const Lookup& lookup) const {
    if (!site.counter || llvm::any_of(lookup.indices, [&](const Expr* i) { return mentions(i, site.counter); }))
      return false;
    const SourceManager& sources = context_.getSourceManager();
    return llvm::any_of(survey_.array_calls, [&](const Survey::Call& other) {
      const auto* call = dyn_cast<CXXOperatorCallExpr>(other.call);
      if (other.loop_body != site.loop_body || !is_lookup(call) || as_kc_array(call->getType())) return false;
      const auto* last = dyn_cast<DeclRefExpr>(spelled(call->getArg(call->getNumArgs() - 1)));
      return last && last->getDecl() == site.counter &&
             sources.getExpansionLineNumber(call->getBeginLoc()) ==
                 sources.getExpansionLineNumber(lookup.range.getBegin());
    });
  }

  Finding comma_index(const CXXOperatorCallExpr* lookup, const BinaryOperator* comma) const {
    const Lookup whole = trace_lookup(context_, lookup->getArg(0));
    Finding finding = describe_lookup(context_, whole);
    finding.diagnostic = Diagnostic::CommaIndex;
    finding.message = fmt::format(
        "before C++23 this comma throws {} away, and {}, of rank {}, gets one index: give each its own brackets",
        quoted(short_text(context_, comma->getLHS()->getSourceRange()), "its left side"),
        quoted(whole.array, "the array"), whole.rank);
    finding.at = comma->getOperatorLoc();
    finding.range = comma->getSourceRange();
    const bool is_indexed_further = llvm::any_of(survey_.array_calls, [&](const Survey::Call& other) {
      return is_lookup(dyn_cast<CXXOperatorCallExpr>(other.call)) && spelled(other.call->getArg(0)) == lookup;
    });
    const auto* earlier = dyn_cast<BinaryOperator>(comma->getLHS()->IgnoreImplicit());
    if (whole.rank - whole.given == 2 && !is_indexed_further && !(earlier && earlier->isCommaOp()))
      finding.fixes.push_back(FixItHint::CreateReplacement(
          CharSourceRange::getCharRange(comma->getOperatorLoc(), comma->getRHS()->getBeginLoc()), "]["));
    return finding;
  }

  std::optional<Finding> index_type(const CXXOperatorCallExpr* lookup) const {
    for (unsigned i = 1; lookup && i < lookup->getNumArgs(); ++i) {
      const Expr* index = spelled(lookup->getArg(i));
      if (index->getType()->isIntegralOrEnumerationType()) continue;
      if (as_kc_array(index->getType())) return describe_lookup(context_, trace_lookup(context_, index));
      return Finding{Diagnostic::IndexType,
                     fmt::format("this index of {} is a '{}', not an integer: say how to round it, as with int(...)",
                                 quoted(trace_lookup(context_, lookup->getArg(0)).array, "the array"),
                                 index->getType().getUnqualifiedType().getAsString(context_.getPrintingPolicy())),
                     index->getExprLoc(), index->getSourceRange()};
    }
    return std::nullopt;
  }

  std::optional<Finding> row_assignment(const CXXOperatorCallExpr* assignment) const {
    const Lookup target = trace_lookup(context_, assignment->getArg(0));
    Finding finding = describe_lookup(context_, target);
    finding.diagnostic = Diagnostic::RowAssignment;
    finding.message = fmt::format("{} is a view of {}, so '=' would rebind it and copy nothing: use .assign()",
                                  quoted(short_text(context_, target.range), "this"), quoted(target.array, "an array"));
    finding.at = assignment->getOperatorLoc();
    const SourceRange source = assignment->getArg(1)->getSourceRange();
    finding.fixes = {FixItHint::CreateReplacement(
                         CharSourceRange::getCharRange(end_of(target.range), source.getBegin()), ".assign("),
                     FixItHint::CreateInsertion(end_of(source), ")")};
    return finding;
  }

  const ASTContext& context_;
  const Survey& survey_;
};

}  // namespace

Lookup trace_variable(const ASTContext& context, const ValueDecl* declaration) {
  const auto* variable = dyn_cast<VarDecl>(declaration);
  const Expr* initialiser = variable && !isa<ParmVarDecl>(variable) ? variable->getInit() : nullptr;
  if (initialiser && !mentions(initialiser, variable) &&
      is_lookup(dyn_cast<CXXOperatorCallExpr>(spelled(initialiser)))) {
    Lookup lookup = trace_lookup(context, initialiser);
    lookup.rows.insert(lookup.rows.begin(), variable);
    return lookup;
  }
  return {{}, declaration->getNameAsString(), declaration, as_kc_array(declaration->getType())->rank};
}

Lookup trace_lookup(const ASTContext& context, const Expr* e) {
  e = spelled(e);
  Lookup lookup;
  const ValueDecl* named = isa<DeclRefExpr>(e)  ? cast<DeclRefExpr>(e)->getDecl()
                           : isa<MemberExpr>(e) ? cast<MemberExpr>(e)->getMemberDecl()
                                                : nullptr;
  if (const auto* call = dyn_cast<CXXOperatorCallExpr>(e); is_lookup(call)) {
    lookup = trace_lookup(context, call->getArg(0));
    lookup.given += static_cast<int>(call->getNumArgs()) - 1;
    lookup.indices.insert(lookup.indices.end(), call->arg_begin() + 1, call->arg_end());
  } else if (named && as_kc_array(named->getType())) {
    lookup = trace_variable(context, named);
  } else {
    lookup.array = short_text(context, e->getSourceRange());
    lookup.rank = as_kc_array(e->getType()).value_or(ArrayType{{}, 1}).rank;
  }
  lookup.range = e->getSourceRange();
  return lookup;
}

Finding describe_lookup(const ASTContext& context, const Lookup& lookup) {
  const std::string array = quoted(lookup.array, "the array");
  const std::string counts = fmt::format(
      "{} has rank {}, and {} given", array, lookup.rank,
      lookup.given == 0 ? "no index was" : indices_text(lookup.given) + (lookup.given == 1 ? " was" : " were"));
  Finding finding{Diagnostic::TooManyIndices, "too many indices: " + counts, lookup.range.getBegin(), lookup.range};
  if (lookup.given <= lookup.rank) {
    finding.diagnostic = Diagnostic::PartialLookup;
    const char* what = lookup.given == 0 ? "a whole array" : lookup.rank - lookup.given == 1 ? "a whole row" : "a view";
    finding.message = fmt::format("{} is {}, where an element is needed: {}",
                                  quoted(short_text(context, lookup.range), "this"), what, counts);
  }
  if (lookup.given == 0)
    finding.notes.push_back({lookup.range.getBegin(), "on the host, kc::map computes with whole arrays"});
  for (const VarDecl* row : lookup.rows)
    finding.notes.push_back(
        {row->getLocation(), fmt::format("'{}' is made here, and still lacks {}", row->getName().str(),
                                         indices_text(as_kc_array(row->getType())->rank))});
  if (lookup.declaration)
    finding.notes.push_back(
        {lookup.declaration->getLocation(), fmt::format("{} is declared here, with rank {}", array, lookup.rank)});
  return finding;
}

void explain_lookups(const ASTContext& context, const Survey& survey, HeldDiagnostics& held, Reporter& reporter) {
  const SourceManager& sources = context.getSourceManager();
  const auto line_of = [&](SourceLocation at) {
    return std::pair(sources.getFileID(sources.getExpansionLoc(at)), sources.getExpansionLineNumber(at));
  };
  std::map<std::pair<FileID, unsigned>, Finding> findings;
  const auto add = [&](const std::optional<Finding>& finding) {
    if (!finding) return false;
    // A comma leaves a row, which is then misused in turn.
    const auto [entry, is_new] = findings.emplace(line_of(finding->at), *finding);
    if (!is_new && finding->diagnostic == Diagnostic::CommaIndex) entry->second = *finding;
    return true;
  };
  const Explainer explainer(context, survey);
  for (const Survey::Call& site : survey.array_calls) add(explainer.explain(site));
  llvm::erase_if(held.groups, [&](const DiagnosticGroup& group) {
    return group.is_error() && add(reword_error(context, survey, group));
  });
  llvm::erase_if(held.groups, [&](const DiagnosticGroup& group) {
    if (group.main.getLocation().isInvalid()) return false;
    const auto [file, line] = line_of(group.main.getLocation());
    if (!group.is_error()) return findings.contains({file, line});
    // Clang puts the error of `float v = w[i]` at the variable, which may be some lines up.
    const auto near = findings.lower_bound({file, line});
    return group.main.getMessage().contains("unavailable") && !group.id().empty() && near != findings.end() &&
           near->first.first == file &&
           (near->first.second == line || in_one_statement(sources, group.main.getLocation(), near->second.at));
  });
  // A row that a template takes for a number goes wrong at each use, and again where it comes back.
  for (const FunctionDecl* instance : survey.array_instances) {
    const FunctionDecl* pattern = instance->getTemplateInstantiationPattern();
    const auto is_inside = [&](const DiagnosticGroup& group) {
      return pattern && group.is_error() && group.main.getLocation().isValid() &&
             sources.isPointWithin(group.main.getLocation(), pattern->getBeginLoc(), pattern->getEndLoc());
    };
    const auto first = llvm::find_if(held.groups, [&](const DiagnosticGroup& group) {
      return is_inside(group) && std::string_view(group.id()) == id_of(Diagnostic::PartialLookup);
    });
    if (first == held.groups.end()) continue;
    DiagnosticGroup kept = *first;
    const SourceLocation call = instance->getPointOfInstantiation();
    if (llvm::none_of(kept.notes, [&](const StoredDiagnostic& note) { return note.getLocation() == call; }))
      kept.notes.emplace_back(DiagnosticsEngine::Note, diag::note_template_decl_here, "called from here",
                              FullSourceLoc(call, sources), llvm::ArrayRef<CharSourceRange>(),
                              llvm::ArrayRef<FixItHint>());
    llvm::erase_if(held.groups, [&](const DiagnosticGroup& group) {
      return is_inside(group) &&
             (group.id() == kept.id() ? group.main.getLocation() == kept.main.getLocation() : mentions_array(group));
    });
    held.groups.insert(held.groups.begin(), kept);  // Of the errors on one line, the first is shown.
    std::erase_if(findings, [&](const auto& entry) { return entry.second.at == call; });
  }
  for (const auto& [line, finding] : findings) reporter.report(finding);
}

void warn_of_idle_rebinding(const ASTContext& context, const Survey& survey, Reporter& reporter) {
  const SourceManager& sources = context.getSourceManager();
  for (const Survey::Call& site : survey.array_calls) {
    const auto* assignment = dyn_cast<CXXOperatorCallExpr>(site.call);
    if (!assignment || assignment->getOperator() != OO_Equal ||
        assignment->getDirectCallee()->hasAttr<UnavailableAttr>())
      continue;
    const auto* target = dyn_cast<DeclRefExpr>(assignment->getArg(0));
    const auto* variable = target ? dyn_cast<VarDecl>(target->getDecl()) : nullptr;
    if (!variable || !variable->hasLocalStorage() || variable->getType()->isReferenceType() ||
        target->refersToEnclosingVariableOrCapture() ||
        !is_lookup(dyn_cast<CXXOperatorCallExpr>(spelled(assignment->getArg(1)))))
      continue;
    // A use counts if it comes later, or anywhere in a loop that the variable outlives, or in a lambda.
    SourceLocation from = assignment->getEndLoc();
    for (const Stmt* loop : survey.loops)
      if (sources.isPointWithin(loop->getBeginLoc(), variable->getLocation(), from) &&
          sources.isBeforeInTranslationUnit(from, loop->getEndLoc().getLocWithOffset(1)))
        from = loop->getBeginLoc();
    const auto [first, last] = survey.array_uses.equal_range(variable);
    const bool is_used = std::any_of(first, last, [&](const auto& use) {
      return use.second != target && (use.second->refersToEnclosingVariableOrCapture() ||
                                      sources.isBeforeInTranslationUnit(from, use.second->getLocation()));
    });
    if (is_used) continue;
    const std::string message =
        fmt::format("this rebinds the view '{}', which is never used again: to copy elements, use .assign()",
                    variable->getName().str());
    reporter.report({Diagnostic::RowAssignment, message, assignment->getOperatorLoc(), assignment->getSourceRange()},
                    DiagnosticsEngine::Warning);
  }
}

}  // namespace kc::frontend
