// The kernels that take a launch's derivatives from the shadows of the arrays that it wrote to those that it read.
#pragma once
#include "compiler/autodiff/activity.hpp"
#include "compiler/autodiff/conflicts.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::autodiff {

/// The kernel for those constants, ready for an Activity. A reduction is split into its phases: see reductions.hpp.
ir::Module make_primal(const ir::Module& source, const transforms::Bindings& bindings);

/// What the way back does with the arrays themselves.
struct ArrayNeeds {
  std::vector<bool> is_read;  ///< For each argument: it needs what the array held before the launch.
  bool replays = false;       ///< It repeats writes to arrays or shared objects, so it needs copies of the arrays.
};

/// Throws a Refusal.
ArrayNeeds find_needs(const ir::Module& primal, const Activity& activity);

/// How an adjoint treats the shadows.
struct AdjointPlan {
  struct Array {
    int scale = 1;
    bool is_shared = true, is_cleared = true;  ///< As in a Shadow.
    bool is_gathered = false;
    auto operator<=>(const Array&) const = default;
  };

  std::vector<Array> arrays;         ///< For each argument.
  std::map<unsigned, Shift> shifts;  ///< Of the loads from gathered arrays, by id.

  bool is_for_cpu = false;  ///< It pays for private memory only as it uses it, where a GPU reserves it for each thread.

  /// The least and the greatest shift on an axis.
  Interval reach(int axis) const;

  auto operator<=>(const AdjointPlan&) const = default;
};

/// The launches of the way back, in order.
enum class Pass : std::uint8_t {
  /// Adds to the gathered arrays' shadows. Each thread owns its places there, and does the part of all the indices that
  /// read them. Its shape is the launch's, widened by the shifts.
  Gather,
  Count,  ///< Leaves in the log's first word the most bytes that a thread's entries can take.
  Main,   ///< Does all the rest.
};

struct Adjoint {
  /// Its arguments are the primal's, then a shadow for each array, then those below. With a log, its shape is one long
  /// axis, of which a launch covers a part.
  ir::Module module;
  std::vector<std::size_t> shadows;           ///< For each argument that is an array.
  std::size_t extents, first, log_size, log;  ///< The primal's shape; where the part starts; bytes for each thread.
  bool has_log = false, has_effect = false;
};

/// Throws a Refusal.
Adjoint make_adjoint(const ir::Module& primal, const Activity& activity, const AdjointPlan& plan, Pass pass);

/// Appends an argument that no closure holds, and returns its number.
std::size_t add_argument(ir::Module& module, const std::string& name, ir::Role role, std::int64_t element_size = 0);

}  // namespace kc::autodiff
