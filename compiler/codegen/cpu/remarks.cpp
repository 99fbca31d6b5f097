#include "compiler/schedule/remarks.hpp"

#include <fmt/core.h>

#include "compiler/codegen/cpu/accesses.hpp"
#include "compiler/codegen/cpu/plan.hpp"

namespace kc::native {
namespace {

std::string how_widened(const ir::Module& body, const VectorPlan& plan) {
  switch (plan.reason) {
    case VectorPlan::Reason::None:
      return fmt::format("is widened to {} lanes along axis {}{}", plan.lanes, plan.lane_axis,
                         body.group.empty() ? "" : " of the group");
    case VectorPlan::Reason::InnerLoop:
      return "is widened along its inner loop, since lanes across the launch would gather";
    case VectorPlan::Reason::Cheaper: return "is not widened: its gathers or atomics would cost more than lanes gain";
    case VectorPlan::Reason::Divergent: return "is not widened: it has too many branches on which lanes may disagree";
    case VectorPlan::Reason::Edge: return "is not widened";
  }
  return {};
}

}  // namespace

std::string remarks_on(const ir::Module& body, const CompileRequest& request, const VectorPlan& plan) {
  schedule::Remarks remarks(body);
  if (request.style == Style::Jammed) {
    remarks.add(nullptr, fmt::format("'{}' runs {} indices on axis {} side by side, to share their loads", body.name,
                                     plan.block.count, plan.block.axis));
    return remarks.text();
  }
  if (!request.guard) {
    remarks.add(nullptr,
                fmt::format("'{}' runs with every check {}", body.name,
                            request.style == Style::Edge ? "at its edges" : "where its bounds could not be proved"));
    return remarks.text();
  }
  remarks.add(nullptr, fmt::format("'{}' {}", body.name, how_widened(body, plan)));
  if (request.style == Style::Unrolled) remarks.add(nullptr, fmt::format("'{}' has its last axis unrolled", body.name));
  const analysis::Uniformity uniformity(body, lane_seeds(body, plan.lane_axis));
  const Accesses accesses(body, uniformity, plan.lanes, plan.disjoint);
  remarks.add_accesses([&](const ir::Node& access) -> std::string {
    const ir::Node* object = access.operand(0);
    const ArgumentSet own = object->op == ir::Op::Argument ? set_of(object->immediate) : 0;
    if (own & plan.summed) return "goes to a private copy in each thread";
    if (own & plan.streamed) return "bypasses the cache";
    if (access.op != ir::Op::Load && access.op != ir::Op::Store) return "runs for one index at a time";
    switch (plan.lanes > 1 ? accesses.pattern_of(access) : Accesses::Pattern::Broadcast) {
      case Accesses::Pattern::Transposed: return "is strided, and is transposed together with its neighbours";
      case Accesses::Pattern::Strided: return "is strided, and runs for one lane at a time";
      case Accesses::Pattern::Gathered: return access.op == ir::Op::Load ? "is a gather" : "is a scatter";
      default: return "";
    }
  });
  remarks.add_checks();
  return remarks.text();
}

}  // namespace kc::native
