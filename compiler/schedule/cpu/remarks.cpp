#include "compiler/schedule/remarks.hpp"

#include <fmt/core.h>

#include <set>

#include "compiler/analysis/search_loops.hpp"
#include "compiler/schedule/cpu/lanes.hpp"

namespace kc::schedule {
namespace {

std::string how_vectorised(const ir::Module& body, const VectorPlan& plan) {
  if (plan.along_loops) return "is widened along its inner loops";
  switch (plan.reason) {
    case VectorPlan::Reason::None:
      return fmt::format("is widened to {} lanes along axis {}{}", plan.lanes, plan.lane_axis,
                         body.group.empty() ? "" : " of the group");
    case VectorPlan::Reason::Cheaper: return "is not widened: its accesses or branches would cost more than lanes gain";
    case VectorPlan::Reason::Divergent:
      return "is not widened: it has too many branches and gathers for a quick compilation";
    case VectorPlan::Reason::Forced:
    case VectorPlan::Reason::Edge: return "is not widened";
  }
  return {};
}

}  // namespace

void add_cpu_remarks(Remarks& remarks, const Lowered& lowered, const Schedule& schedule) {
  const ir::Module& body = lowered.body;
  const VectorPlan& plan = lowered.vectors;
  if (schedule.has(Step::Coarsen))
    return remarks.say(fmt::format("runs {} indices on axis {} side by side, to share their loads", plan.block.count,
                                   plan.block.axis));
  remarks.say(how_vectorised(body, plan));
  if (schedule.has(Step::Unroll)) remarks.say("has its last axis unrolled");
  if (plan.takes_lines) remarks.say("moves a whole cache line for each lane, since its rows would evict each other");
  if (plan.cuts_rows) remarks.say("runs in pieces within which its quotients stay the same");
  if (schedule.doubts) remarks.say("keeps the checks and tests whose proof does not hold for this launch");
  const Lanes lanes(body, plan);
  const Accesses& accesses = lanes.accesses;
  for (const auto& [loop, form] : lanes.loops)
    remarks.add(loop->location,
                fmt::format("the loop is widened{}{}", form.is_tested() ? " while its accesses do not overlap" : "",
                            form.serial_parameters.empty() ? "" : ", but updates what it carries one trip at a time"));
  walk(body, [&](const ir::Node& loop) {
    if (plan.skips_in_searches && analysis::SearchLoop::of(loop))
      remarks.add(loop.location, "the search tests a vector of elements at a time");
  });
  // The last few trips of a loop have a copy of its accesses, which is not worth a remark of its own.
  std::set<const ir::SourcePlace*> transposed;
  walk(body, [&](const ir::Node& access) {
    if (access.is_load_or_store() && accesses.tile_of(access)) transposed.insert(access.location.get());
  });
  remarks.add_accesses([&](const ir::Node& access) -> std::string {
    const ir::Node* object = access.operand(0);
    const ArgumentSet own = object->op == ir::Op::Argument ? set_of(object->immediate) : 0;
    if (own & schedule.privatised)
      return schedule.has_one_thread ? "is a plain update, since one thread runs the launch"
                                     : "goes to a private copy in each thread";
    if (own & schedule.streamed) return "bypasses the cache";
    if (!access.is_load_or_store()) return "runs for one index at a time";
    switch (plan.lanes > 1 ? accesses.pattern_of(access) : Accesses::Pattern::Broadcast) {
      case Accesses::Pattern::Transposed: return "is strided, and is transposed together with its neighbours";
      case Accesses::Pattern::Strided:
        return transposed.contains(access.location.get()) ? "" : "is strided, and runs for one lane at a time";
      case Accesses::Pattern::Gathered: return access.op == ir::Op::Load ? "is a gather" : "is a scatter";
      default: return "";
    }
  });
  remarks.add_checks();
}

}  // namespace kc::schedule
