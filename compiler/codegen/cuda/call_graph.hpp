// What the functions of a module pass on to those that they call.
#pragma once
#include <set>

#include "compiler/codegen/cuda/launch_shape.hpp"

namespace kc::cuda {

/// What a function needs beyond its parameters, for itself and for those that it calls.
struct Needs {
  std::set<std::size_t> arguments, globals;
  bool can_fault = false;
  bool meets_group = false, meets_warp = false;  ///< The second includes the first.
  bool extents = false;  ///< The `kc_launch`. Only an entry reads those, so it is not passed on.
  bool thread = false;   ///< A `kc_thread`, which holds the launch index and says where faults go.

  void add(const Needs& callee);
};

struct CallGraph {
  /// Requires that no function calls itself, even through others.
  explicit CallGraph(const ir::Module& module);

  /// Small functions are inlined already. Inlining others that have several callers could grow the code exponentially.
  bool is_out_of_line(std::size_t index) const { return callers[index] > 1 || is_routine_[index]; }

  /// Whether the thread may end at this node. One that waits gives up after a fault, which may have ended the index
  /// that it waits for.
  bool can_fault(const ir::Node& node) const;

  /// Whether an index may wait for another.
  bool waits() const { return !polls.empty(); }

  std::set<const ir::Node*> polls;  ///< See find_polls.

  /// Whether atomics order all memory accesses, so that they can make a lock. They do in a kernel that waits, unless
  /// its loops poll only with atomic_load: it then has its own fences.
  bool atomics_order = false;
  bool calls_entry;                ///< If not, the entry's statements stand in the __global__ function itself.
  Needs kernel;                    ///< Of the __global__ function.
  std::vector<Needs> needs;        ///< Of each of the module's.
  std::vector<int> callers;        ///< How many calls there are to each.
  std::vector<std::size_t> order;  ///< Those that the kernel reaches, callees first.

 private:
  void visit(const ir::Module& module, std::size_t index);

  std::vector<bool> is_routine_;
  bool has_checks_;
};

}  // namespace kc::cuda
