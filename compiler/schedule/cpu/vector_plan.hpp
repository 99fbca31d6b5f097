// How a kernel is mapped onto the CPU's vectors.
#pragma once
#include "compiler/analysis/uniformity.hpp"
#include "compiler/schedule/schedule.hpp"

namespace kc::schedule {

class SpecialisedKernel;

/// The details of a schedule that the cost model derives from the lowered body.
struct VectorPlan {
  int lane_axis = 0;         ///< Of the launch, or of the group if there is one.
  int lanes = 1;             ///< With 1, LLVM may still vectorise inner loops.
  bool along_loops = false;  ///< The lanes are trips of inner loops, and launch indices run one at a time.
  int vector_bytes = 16;     ///< Of the CPU's registers.
  bool fast_math = false, disjoint = false;
  bool has_small_arrays = false;  ///< Offsets into them fit in 32 bits.

  int index_lanes() const { return along_loops ? 1 : lanes; }

  /// Why there is one lane.
  enum class Reason : std::uint8_t { None, Cheaper, Divergent, Edge, Forced } reason = Reason::None;

  // The copies of the body that the loop over the lane axis has, in the order in which they run.
  int repeats = 1;             ///< Above 1, a first loop runs so many whole vectors on each trip.
  bool unmasked_main = false;  ///< For whole vectors.
  bool overlaps_tail = false;  ///< Those cover a whole row, since to run an index twice does no harm.
  bool masked_tail = true;
  int tail_lanes = 1;
  bool cuts_rows = false;  ///< Into runs in which quotients stay the same. See find_divisions.

  int loop_axes = 0;                 ///< The body itself covers any axis after these.
  ir::Coarsening block{};            ///< What one run of the body does the work of.
  double cost = 1;                   ///< A guess at the nanoseconds for one index.
  double cost_along_loops = 0;       ///< The same under Step::InnerLoops, or 0 if that is no alternative.
  bool has_narrow_elements = false;  ///< It has the lanes to fill a register with them.
  bool keeps_order = false;          ///< The instructions of its vectors must keep taking turns.
  bool skips_in_searches = false;    ///< Scalar code tests a vector of trips at a time. See analysis::SearchLoop.
  bool takes_lines = false;          ///< See Step::WholeLines.
  StepSet alternatives = {};         ///< Steps that are faster for some launches. See launch_tests.hpp.
  int short_trips = 0;               ///< Step::Vector among those is for loops with fewer trips than this.
};

inline int words_of(ir::Type type) { return (size_of(type) + 3) / 4; }

/// The words of a vector that its registers can carry, with a quarter left for the rest.
inline int room_for_carried(const VectorPlan& plan) { return (plan.vector_bytes == 64 ? 32 : 16) * 3 / 4; }

/// `body` is not yet coarsened, and has its ids in program order.
VectorPlan plan_vectors(const ir::Module& body, const SpecialisedKernel& kernel, const Target& target,
                        const Schedule& schedule);

struct CoarseningChoice {
  ir::Coarsening coarsening = {};  ///< Its count is 1 if none is legal.
  bool pays = false;
};

CoarseningChoice choose_coarsening(const ir::Module& body, const VectorPlan& plan);

/// Whether there is no loop and no call. A reduction's phases are not calls.
bool is_loop_free(const ir::Module& module);

}  // namespace kc::schedule
