// What the functions of a module pass on to those that they call.
#pragma once
#include <set>

#include "compiler/ir/module.hpp"

namespace kc::cuda {

/// What a function needs beyond its parameters, for itself and for those that it calls.
struct Needs {
  std::set<std::size_t> arguments, globals;
  bool can_fault = false;
  bool thread = false;  ///< A `kc_thread`, which holds the launch index and says where faults go.
};

struct CallGraph {
  /// Requires that no function calls itself, even through others.
  explicit CallGraph(const ir::Module& module);

  std::vector<Needs> needs;        ///< Of each function.
  std::vector<int> callers;        ///< How many calls there are to each.
  std::vector<std::size_t> order;  ///< Those that the entry reaches, callees first.

 private:
  void visit(const ir::Module& module, std::size_t index);
};

}  // namespace kc::cuda
