// From one launch's entry function to its module.
#pragma once
#include <functional>
#include <map>

#include <clang/AST/Mangle.h>

#include "compiler/analysis/provenance.hpp"
#include "compiler/frontend/diagnose/diagnostics.hpp"
#include "compiler/frontend/lower/types.hpp"
#include "compiler/ir/module.hpp"
#include "compiler/ir/open_module.hpp"

namespace clang {
class Sema;
}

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
  std::string topic{};         ///< Of the mistakes with one topic, only the first is reported.
  bool is_in_library = false;  ///< Other than the standard one.
};

Mistake nested_too_deeply();

/// What all the kernels and callees of one source file share.
struct FileLowering {
  FileLowering(clang::ASTContext& ast, clang::Sema& semantics, bool links)
      : context(ast), sema(semantics), links_files(links), names(ast) {}

  clang::ASTContext& context;
  clang::Sema& sema;
  bool links_files;  ///< -fkernel-link was given.
  clang::ASTNameGenerator names;

  std::map<std::string, const clang::NamedDecl*>
      symbols;                               ///< The variables and functions behind ir::HostObject::symbol.
  std::set<std::int64_t> called_signatures;  ///< Of the calls through pointers.
  std::set<const clang::CXXMethodDecl*> called_virtuals;

  llvm::DenseMap<const clang::FunctionDecl*, bool> always_fails;  ///< See FunctionLowering::lower_error_path.
  llvm::DenseMap<const clang::CXXRecordDecl*, bool> copies_bytes;
};

/// What all the functions of one kernel share while they are lowered.
class KernelLowering {
 public:
  explicit KernelLowering(FileLowering& shared);
  KernelLowering(const KernelLowering&) = delete;
  KernelLowering& operator=(const KernelLowering&) = delete;

  /// The number of the function, which is lowered and simplified unless that is already under way.
  std::size_t lower(const clang::FunctionDecl* function, int depth = 0);

  /// The number of a function that the runtime provides, and that here does nothing.
  std::size_t declare(const std::string& name, const ir::Types& parameters, const ir::Types& results);

  /// The number of a function that moves `this` by `adjustment` bytes and calls `function`. With a `view`, `this`
  /// is the host object of that type.
  std::size_t lower_thunk(const clang::FunctionDecl* function, std::int64_t adjustment, clang::QualType view = {});

  /// The number of the host object for a global variable, or for a function of another file.
  std::size_t host_object(const clang::ValueDecl* declaration);

  /// The number of the type's layout among `host.layouts`.
  std::size_t layout_of(clang::QualType type);

  /// What a kernel's own object holds in place of each vtable pointer, by offset. Never 0.
  std::map<std::int64_t, std::int64_t> class_tags(const clang::CXXRecordDecl* record);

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

  /// Null in a library.
  ir::Location locate(clang::SourceLocation at, std::string subject = {}) const;

  FileLowering& file;
  clang::ASTContext& context;
  TypeModel types;
  ir::Module module;
  ir::HostTypes host;
  std::set<const clang::VarDecl*> own_statics;   ///< The static variables whose declarations the kernel runs.
  std::map<const void*, std::size_t> globals;    ///< By the declaration or literal that each comes from.
  std::map<const void*, std::size_t> constants;  ///< The same for those in private memory, whose names have the number.
  std::vector<Mistake> deferred;
  std::vector<std::pair<ir::Location, Mistake>> found, warnings;
  std::vector<const clang::VarDecl*> open_constants;   ///< See FunctionLowering::computed_constant.
  std::vector<const clang::CXXRecordDecl*> downcasts;  ///< The classes that a base is cast to.
  int nesting = 0;

  /// For a module's host code: may write a function's code in place of its body, and says whether it did.
  std::function<bool(const clang::FunctionDecl*, ir::Function&)> stand_in;

  bool met_compile_error = false;  ///< Clang has already reported why this kernel cannot be lowered.

  // A constant table of function pointers is folded. If the kernel then fails, it is lowered again with the table as a
  // host object, from which a launch can pick.
  bool has_table_of_callees = false, reads_tables_at_launch = false;

 private:
  /// Resolves the virtual calls on the kernel's own objects. Returns whether there were any.
  bool devirtualise(ir::Function& function);

  struct LoweredFunction {
    bool is_done = false;
    bool stays = false;  ///< It recurses, or is one of the long routines of kc::detail::soft.
    std::size_t size = 0;
  };

  std::map<std::pair<const clang::FunctionDecl*, int>, std::size_t>
      numbers_;  ///< By the depth of a formula's recursion.
  std::vector<LoweredFunction> entries_;
  std::vector<clang::QualType> layout_types_;
  std::vector<std::pair<const clang::CXXRecordDecl*, std::size_t>> tags_;  ///< A class, and a place in its vtables.
};

struct LoweredKernel {
  ir::Module module;           ///< If it is open, this lacks the calls that are still to be linked, and cannot be run.
  std::string open_code = {};  ///< Of an ir::OpenModule, if launches choose its callees or these are in other files.
  std::vector<std::string> symbols = {};
};

/// Lowers `Entry::run`. Gives nothing if there is an error, which has then been reported. `launch` is the user's call.
std::optional<LoweredKernel> lower_kernel(FileLowering& file, const clang::CXXRecordDecl* entry,
                                          clang::SourceLocation launch, Reporter& reporter,
                                          bool reads_tables_at_launch = false);

/// Reports the mistakes, or else the warnings: one for each line, as the second is most often an echo of the first.
/// Each ends with `note` at `root`.
void report_findings(const KernelLowering& kernel, clang::SourceLocation root, const char* note, Reporter& reporter);

/// The lambda or functor that an entry holds.
clang::QualType launched_type(const clang::CXXRecordDecl* entry);

/// A function on its own, for launches to link.
struct LoweredCallee {
  std::string code;  ///< Of an ir::OpenModule.
  std::vector<std::string> symbols;
  bool can_run;
};

/// With an `adjustment`, the callee is for a vtable or a std::function, and moves `this` by so many bytes.
LoweredCallee lower_callee(FileLowering& file, const clang::FunctionDecl* function,
                           std::optional<std::int64_t> adjustment);

/// Whether it is the function through which a std::function calls what it holds.
bool is_function_invoker(const clang::FunctionDecl* function);

/// A number that function types share if a call through a pointer to one is right for the other. Never 0.
std::int64_t signature_of(const clang::ASTContext& context, clang::QualType function);

/// The symbols of the host objects that the module uses.
std::vector<std::string> symbols_in(const ir::Module& module);

/// The bytes of the kernel's module as it stands.
std::string open_code(KernelLowering& kernel, std::int64_t signature = 0);

/// What a reference to `type` leads to. A Base<Derived> that the kernel casts down is the start of a Derived.
clang::QualType referent_type(const KernelLowering& kernel, clang::QualType type);

/// What lies where in a host object of this type.
ir::HostLayout describe_layout(KernelLowering& kernel, clang::QualType type);

/// Whether copying one does nothing but copy its bytes, so that it can be an array's element or a total.
bool copies_as_bytes(FileLowering& file, clang::QualType type);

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

/// Reports a call of grad or jacobian that would be refused whatever the launch.
void check_derivatives(KernelLowering& kernel);

/// Warns if literals alone take a correct kernel past a limit, so that each launch of it would throw.
void check_launch_limits(KernelLowering& kernel);

}  // namespace kc::frontend
