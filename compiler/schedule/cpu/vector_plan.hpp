// How a kernel is mapped onto the CPU's vectors.
#pragma once
#include "compiler/analysis/uniformity.hpp"
#include "compiler/schedule/schedule.hpp"

namespace kc::schedule {

class SpecialisedKernel;

/// The details of a schedule that the cost model derives from the lowered body.
struct VectorPlan {
  int lane_axis = 0;      ///< Of the launch, or of the group if there is one.
  int lanes = 1;          ///< Launch indices at a time. With 1, LLVM may vectorise inner loops instead.
  int vector_bytes = 16;  ///< Of the CPU's registers.
  bool fast_math = false, disjoint = false;

  /// Why there is one lane.
  enum class Reason : std::uint8_t { None, InnerLoop, Cheaper, Divergent, Edge, Forced } reason = Reason::None;

  // The copies of the body that the loop over the lane axis has, in the order in which they run.
  int repeats = 1;             ///< Above 1, a first loop runs so many whole vectors on each trip.
  bool unmasked_main = false;  ///< For whole vectors.
  bool masked_tail = true;

  int loop_axes = 0;         ///< The body itself covers any axis after these.
  ir::Coarsening block{};    ///< What one run of the body does the work of.
  double cost = 1;           ///< A guess at the nanoseconds for one index.
  bool keeps_order = false;  ///< The instructions of its vectors must keep taking turns.
};

/// How values differ between lanes that lie along `axis`.
analysis::Uniformity::Seeds lane_seeds(const ir::Module& body, int axis);

/// `body` is not yet coarsened.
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
