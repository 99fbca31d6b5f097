// How a kernel is mapped onto the CPU's vectors.
#pragma once
#include "compiler/analysis/uniformity.hpp"
#include "compiler/codegen/cpu/interface.hpp"

namespace kc::native {

struct VectorPlan {
  int lane_axis = 0;      ///< Of the launch, or of the group if there is one.
  int lanes = 1;          ///< Launch indices at a time. With 1, LLVM may widen inner loops instead.
  int vector_bytes = 16;  ///< Of the CPU's registers.
  bool fast_math = false, disjoint = false;
  ArgumentSet summed = 0, streamed = 0;  ///< As in the CompileRequest.

  /// Why there is one lane.
  enum class Reason : std::uint8_t { None, InnerLoop, Cheaper, Divergent, Edge } reason = Reason::None;

  // The copies of the body that the loop over the lane axis has, in the order in which they run.
  int repeats = 1;             ///< Above 1, a first loop runs so many whole vectors on each trip.
  bool unmasked_main = false;  ///< For whole vectors.
  bool masked_tail = true;

  int loop_axes = 0;         ///< The body itself covers any axis after these.
  Block block{};             ///< What one run of the body does the work of.
  Block jam{};               ///< What Style::Jammed would do. Its count is 1 if that would gain nothing.
  double cost = 1;           ///< A guess at the nanoseconds for one index.
  bool keeps_order = false;  ///< The instructions of its vectors must keep taking turns.
};

/// How values differ between lanes that lie along `axis`.
analysis::Uniformity::Seeds lane_seeds(const ir::Module& body, int axis);

/// For Style::Jammed, also replaces `body` with its jammed form.
VectorPlan make_plan(ir::Module& body, const CompileRequest& request, int vector_bytes);

/// What KERNELC_LOG=remarks prints.
std::string remarks_on(const ir::Module& body, const CompileRequest& request, const VectorPlan& plan);

}  // namespace kc::native
