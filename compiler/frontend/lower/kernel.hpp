// From one launch's entry function to its module.
#pragma once
#include <functional>
#include <map>

#include "compiler/analysis/provenance.hpp"
#include "compiler/frontend/diagnose/diagnostics.hpp"
#include "compiler/frontend/lower/types.hpp"
#include "compiler/ir/module.hpp"

namespace kc::frontend {

/// How deeply expressions, statements and calls may nest, and so may the regions that they become.
inline constexpr int max_nesting = 1000;

/// The name of the objects that kc::local makes.
inline constexpr std::string_view local_array_name = "local";

/// Starts the name of a private object that holds a constant of the program, and so has no block to outlive.
inline constexpr std::string_view constant_prefix = "constant.";

inline bool holds_constant(const ir::Node& node) {
  return node.op == ir::Op::Private && node.name.starts_with(constant_prefix);
}

/// The text of the Require that comes before a call through a pointer. In a kernel, one that must fail is a mistake.
inline constexpr std::string_view miscast_call = "a function is called through a pointer that was cast to another type";

/// A mistake that counts only if the code that makes it survives simplification.
struct Mistake {
  Diagnostic diagnostic;
  std::string message;
  std::vector<Note> notes{};
  std::string topic{};  ///< Of the mistakes with one topic, only the first is reported.
};

Mistake nested_too_deeply();

/// What all the functions of one kernel share while they are lowered.
class KernelLowering {
 public:
  explicit KernelLowering(clang::ASTContext& ast) : context(ast), types(ast) {}

  /// The number of the function, which is lowered and simplified unless that is already under way.
  std::size_t lower(const clang::FunctionDecl* function);

  /// The number of a function that the runtime provides, and that here does nothing.
  std::size_t declare(const std::string& name, const ir::Types& parameters, const ir::Types& results);

  /// Whether calls to it are to be replaced by its body.
  bool is_inlined(std::size_t function) const;

  /// Inlines the calls that function pointers have turned into, and simplifies.
  void simplify(ir::Function& function, const std::function<void()>& inspect = [] {});

  /// Drops the functions that are no longer called. No more can be lowered afterwards.
  void finish_lowering();

  /// The immediate of an Invalid that stands for `mistake`.
  std::size_t defer(Mistake mistake);

  /// Records a mistake in code that is known to stay.
  void report(const ir::Location& where, Mistake mistake) { found.emplace_back(where, std::move(mistake)); }

  /// A number that function types share if a call through a pointer to one is right for the other. Never 0.
  std::int64_t signature_of(clang::QualType function);

  /// Null in a library.
  ir::Location locate(clang::SourceLocation at, std::string subject = {}) const;

  clang::ASTContext& context;
  TypeModel types;
  ir::Module module;
  std::map<const void*, std::size_t> globals;    ///< By the declaration or literal that each comes from.
  std::map<const void*, std::size_t> constants;  ///< The same for those in private memory, whose names have the number.
  std::vector<Mistake> deferred;
  std::vector<std::pair<ir::Location, Mistake>> found, warnings;
  std::vector<const clang::FunctionDecl*> open_formulas;  ///< See FunctionLowering::invoke_formula.
  std::vector<const clang::VarDecl*> open_constants;      ///< See FunctionLowering::computed_constant.
  std::vector<const clang::CXXRecordDecl*> downcasts;     ///< The classes that a base is cast to.
  int nesting = 0;

  /// For a module's host code: may write a function's code in place of its body, and says whether it did.
  std::function<bool(const clang::FunctionDecl*, ir::Function&)> stand_in;

  bool met_compile_error = false;  ///< Clang has already reported why this kernel cannot be lowered.

 private:
  struct LoweredFunction {
    bool is_done = false;
    bool stays = false;  ///< It recurses, or is one of the long routines of kc::detail::soft.
    std::size_t size = 0;
  };

  std::map<const clang::FunctionDecl*, std::size_t> numbers_;
  std::vector<LoweredFunction> entries_;
  std::map<const void*, std::int64_t> signatures_;
};

/// Lowers `Entry::run`. Gives nothing if there is an error, which has then been reported. `launch` is the user's call.
std::optional<ir::Module> lower_kernel(const clang::CXXRecordDecl* entry, clang::SourceLocation launch,
                                       Reporter& reporter);

/// Reports the mistakes, or else the warnings: one for each line, as the second is most often an echo of the first.
/// Each ends with `note` at `root`.
void report_findings(const KernelLowering& kernel, clang::SourceLocation root, const char* note, Reporter& reporter);

/// The lambda or functor that an entry holds.
clang::QualType launched_type(const clang::CXXRecordDecl* entry);

/// Replaces what the entry reads through Capture 0, an object of type `entry`, with arguments.
void resolve_captures(KernelLowering& kernel, clang::QualType entry);

/// A variable that is declared in an inner block, and the end of that block.
struct Lifetime {
  clang::SourceRange declaration;
  clang::SourceLocation end;
};

/// Reports accesses to a variable, or to the local array that it was made with, after the end of its block.
/// Simplification removes the blocks, so this compares the source locations of the operations.
void check_lifetimes(KernelLowering& kernel, const ir::Function& code, llvm::ArrayRef<Lifetime> variables);

/// Reports views and pointers that `function` lets outlive its own variables.
void check_escapes(KernelLowering& kernel, const ir::Function& function);

/// The iterations of a loop share each variable's memory, so reports pointers that one hands to the next.
void check_trips(KernelLowering& kernel, const analysis::Provenance& provenance, const ir::Node& loop);

/// Reports what is left in a finished kernel that no device can run.
void check_kernel(KernelLowering& kernel);

/// Warns if literals alone take a correct kernel past a limit, so that each launch of it would throw.
void check_launch_limits(KernelLowering& kernel);

}  // namespace kc::frontend
