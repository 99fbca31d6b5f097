// A path that can only end in a throw, an abort or another call that never returns becomes a fault. Its statements are
// not lowered, so they may build strings, write to streams and do all else that a kernel cannot.
#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

using Statements = llvm::ArrayRef<const Stmt*>;

/// The message of a fault is cut after about so many characters.
constexpr std::size_t longest_message = 400;

Statements body_of(const CompoundStmt* block) { return {block->body_begin(), block->size()}; }

/// These never return either, but are builtins with messages of their own.
bool has_own_fault(const FunctionDecl* function) {
  const std::string name = function->getNameAsString();
  return name.starts_with("__throw_") || name.ends_with("_assert_fail") || name.ends_with("unreachable");
}

/// Whether control surely goes on to the next statement, unless a callee fails.
bool falls_through(const Stmt* s, bool may_break = false, bool may_continue = false) {
  if (!s || isa<LambdaExpr>(s)) return true;
  if (isa<ReturnStmt, GotoStmt, IndirectGotoStmt, CXXThrowExpr, CoreturnStmt>(s)) return false;
  if (isa<BreakStmt, ContinueStmt>(s)) return isa<BreakStmt>(s) ? may_break : may_continue;
  if (const auto* call = dyn_cast<CallExpr>(s);
      call && call->getDirectCallee() && call->getDirectCallee()->isNoReturn())
    return false;
  const bool is_loop = isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(s);
  return llvm::all_of(s->children(), [&](const Stmt* child) {
    return falls_through(child, may_break || is_loop || isa<SwitchStmt>(s), may_continue || is_loop);
  });
}

/// A temporary that the expression surely makes, and whose destructor never returns, as in `Fatal() << "why"`.
const Expr* fatal_temporary(const Stmt* s) {
  if (!s || !isa<CallExpr, MemberExpr, CastExpr, ParenExpr, MaterializeTemporaryExpr, CXXBindTemporaryExpr>(s))
    return nullptr;
  const auto* bound = dyn_cast<CXXBindTemporaryExpr>(s);
  const CXXDestructorDecl* destructor = bound ? bound->getTemporary()->getDestructor() : nullptr;
  if (destructor && destructor->isNoReturn()) return bound;
  for (const Stmt* child : s->children())
    if (const Expr* found = fatal_temporary(child)) return found;
  return nullptr;
}

class PathFinder {
 public:
  explicit PathFinder(FileLowering& file) : file_(file) {}

  /// The throw, the call or the temporary in which the statement must end, or null.
  const Expr* end_of(const Stmt* s) {
    if (const auto* block = dyn_cast<CompoundStmt>(s)) {
      const Statements path = path_in(body_of(block));
      return !path.empty() && path.begin() == body_of(block).begin() ? end_of(path.back()) : nullptr;
    }
    if (const auto* loop = dyn_cast<DoStmt>(s)) return end_of(loop->getBody());
    if (const auto* attributed = dyn_cast<AttributedStmt>(s)) return end_of(attributed->getSubStmt());
    if (const auto* result = dyn_cast<ReturnStmt>(s))
      return result->getRetValue() ? end_of(result->getRetValue()) : nullptr;
    if (!isa<Expr>(s)) return nullptr;
    const Expr* e = cast<Expr>(s)->IgnoreParenCasts();
    if (const Expr* temporary = fatal_temporary(e)) return temporary;
    if (const auto* bound = dyn_cast<CXXBindTemporaryExpr>(e)) return end_of(bound->getSubExpr());
    if (const auto* comma = dyn_cast<BinaryOperator>(e); comma && comma->isCommaOp())
      return falls_through(comma->getLHS()) ? end_of(comma->getRHS()) : nullptr;
    const auto* call = dyn_cast<CallExpr>(e);
    return isa<CXXThrowExpr>(e) || (call && never_returns(call->getDirectCallee())) ? e : nullptr;
  }

  /// The first statement that must fail, and those before it that can only lead there.
  Statements path_in(Statements statements) {
    const auto* const last = llvm::find_if(statements, [&](const Stmt* s) { return end_of(s); });
    if (last == statements.end()) return {};
    const auto* first = last;
    while (first != statements.begin() && falls_through(first[-1])) --first;
    return {first, last + 1};
  }

 private:
  bool never_returns(const FunctionDecl* function) {
    if (!function || has_own_fault(function) || !builtin_name(function).empty()) return false;
    if (function->isNoReturn()) return true;
    const auto* method = dyn_cast<CXXMethodDecl>(function);
    if (!function->getBody() || (method && method->isVirtual())) return false;
    if (const auto [known, is_new] = file_.always_fails.try_emplace(function, false); !is_new) return known->second;
    const bool fails = end_of(function->getBody()) != nullptr;
    return file_.always_fails[function] = fails;
  }

  FileLowering& file_;
};

void add_literals(const Stmt* s, std::string& text) {
  if (!s || isa<PredefinedExpr>(s)) return;
  const auto* literal = dyn_cast<StringLiteral>(s);
  const llvm::StringRef words = literal && literal->getCharByteWidth() == 1 ? literal->getString().trim() : "";
  if (!words.empty() && text.size() < longest_message) text += (text.empty() ? "" : " ") + words.str();
  for (const Stmt* child : s->children()) add_literals(child, text);
}

bool aborts(const FunctionDecl* function) {
  return llvm::is_contained({"abort", "__builtin_abort", "__builtin_trap"}, function->getNameAsString());
}

/// Whether it is a call to kc::print.
bool prints(const Stmt* s) {
  const auto* e = dyn_cast<Expr>(s);
  const auto* call = e ? dyn_cast<CallExpr>(e->IgnoreParenCasts()) : nullptr;
  return call && builtin_name(call->getDirectCallee()) == "print";
}

}  // namespace

bool FunctionLowering::lower_error_path(Statements path) {
  PathFinder finder(kernel_.file);
  const Expr* end = path.empty() ? nullptr : finder.end_of(path.back());
  if (!end) return false;
  if (kernel_.stand_in) {  // A module's host code really throws, so only an abort is a fault.
    const auto* call = dyn_cast<CallExpr>(end);
    if (!call || !aborts(call->getDirectCallee())) return false;
  }
  const SaveAndRestore location(b_.location);
  locate(end->getBeginLoc());
  std::string literals;
  for (const Stmt* s : path) add_literals(s, literals);

  // Follows the calls to where the path really ends. A library's own words would only be noise.
  for (int depth = 0; depth < max_nesting && isa<CallExpr>(end); ++depth) {
    const Stmt* body = cast<CallExpr>(end)->getDirectCallee()->getBody();
    const Expr* inner = body ? finder.end_of(body) : nullptr;
    if (!inner) break;
    end = inner;
    if (const ir::Location place = kernel_.locate(end->getBeginLoc())) {
      add_literals(body, literals);
      ir::SourcePlace called = *place;
      called.caller = b_.location;
      b_.location = std::make_shared<const ir::SourcePlace>(std::move(called));
    }
  }

  std::string what = "threw an exception";
  if (const auto* call = dyn_cast<CallExpr>(end)) {
    const FunctionDecl* callee = call->getDirectCallee();
    what = aborts(callee) ? "aborted" : fmt::format("called '{}'", callee->getNameAsString());
  } else if (isa<CXXBindTemporaryExpr>(end)) {
    what = fmt::format("destroyed a '{}'", types_.name(end->getType()));
  } else if (const Expr* thrown = cast<CXXThrowExpr>(end)->getSubExpr()) {
    what = fmt::format("threw '{}'", types_.name(thrown->getType()));
  }
  fail(ir::Fault::Unreached, fmt::format("the kernel {}{}{}", what, literals.empty() ? "" : ": ", literals));
  return true;
}

void FunctionLowering::statements(Statements all) {
  // A call to kc::print still runs, and so does all that comes before it.
  Statements path = kernel_.stand_in ? Statements() : PathFinder(kernel_.file).path_in(all);
  const auto last_print = llvm::find_if(llvm::reverse(path), prints);
  path = {last_print.base(), path.end()};
  // A single statement finds its own path.
  for (const Stmt* item : path.size() < 2 ? all : Statements(all.begin(), path.begin())) statement(item);
  if (b_.reachable() && path.size() >= 2) lower_error_path(path);
}

}  // namespace kc::frontend
