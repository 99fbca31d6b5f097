// Finds uses of a variable's memory after the end of its block.
#pragma once
#include "compiler/analysis/provenance.hpp"
#include "compiler/frontend/lower/kernel.hpp"

namespace kc::frontend {

/// The variables of one function, and where each ends. Simplification leaves no trace of a block, but each operation
/// keeps its place in the source, so that is what is compared.
class Lifetimes {
 public:
  void add(clang::SourceRange declaration, clang::SourceLocation end) { variables_.push_back({declaration, end}); }

  /// Reports accesses to a variable, or to the local array that it was made with, that come after its end.
  void check(KernelLowering& kernel, const ir::Function& code) const;

 private:
  struct Variable {
    clang::SourceRange declaration;
    clang::SourceLocation end;
  };
  std::vector<Variable> variables_;
};

/// Reports views and pointers that `function` lets outlive its own variables.
void check_escapes(KernelLowering& kernel, const ir::Function& function);

/// An object has one place for all the trips of a loop, so a later trip must not see an earlier one's.
void check_trips(KernelLowering& kernel, const analysis::Provenance& provenance, const ir::Node& loop);

}  // namespace kc::frontend
