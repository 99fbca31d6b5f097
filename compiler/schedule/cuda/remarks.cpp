#include "compiler/schedule/remarks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "compiler/analysis/uniformity.hpp"

namespace kc::schedule {

using namespace ir;
using analysis::Uniformity;

void add_gpu_remarks(Remarks& remarks, const Module& body, const Schedule& schedule) {
  const int count = body.threads.coarsening.count;
  if (schedule.has(Step::WarpPerIndex)) remarks.say("gives each index a warp, which shares out its loops");
  if (schedule.has(Step::QuarterWarp)) remarks.say("gives each index a quarter of a warp, which shares out its loops");
  if (schedule.has(Step::VectorLoads)) remarks.say("loads for several trips of a loop at once");
  if (schedule.has(Step::Stage))
    remarks.say("moves rows through shared memory, a tile at a time, to coalesce their accesses");
  if (schedule.has(Step::Coarsen))
    remarks.say(fmt::format("gives each thread an index in each of {} rows, which share loads", count));
  if (schedule.has(Step::Unroll)) remarks.say(fmt::format("gives each thread a whole row of {} indices", count));
  for (const Argument& array : body.arguments)
    if (array.role == Role::Buffer && array.source != Source::Bytes)
      remarks.say(fmt::format("copies '{}' at each launch: a kc::Array would stay on the GPU", array.name));
  walk(body, [&](const Node& access) {
    if (!is_vector_access(access.op)) return;
    const Argument& array = body.arguments[access.operand(0)->immediate];
    remarks.say(fmt::format("{} {} {} bits at a time", access.op == Op::StoreVector ? "stores" : "loads",
                            array.name.empty() ? "its result" : fmt::format("'{}'", array.name),
                            8 * std::min<std::size_t>(16, access.vector_length() * size_of(access.accessed_type()))));
  });

  const int last = body.rank() - 1;
  const Uniformity lanes(body, body.threads.threads_per_index > 1 ? Uniformity::along_thread_axis(0)
                               : body.group.empty()               ? Uniformity::along_axis(last)
                                                                  : Uniformity::along_thread_axis(last));
  remarks.add_accesses([&](const Node& access) -> std::string {
    const Node* array = access.operand(0);
    if (array->op != Op::Argument) return "";
    if (body.arguments[array->immediate].is_privatised) return "goes to a copy in shared memory";
    if (schedule.has(Step::Stage)) return "";  // Clamps at the edges hide how its offsets move.
    // Narrowing hides how an offset moves, and does not change it.
    const Node* offset = access.operand(1);
    if (offset->has_constant(Op::Add)) offset = offset->operand(0);
    Bits unit = 1;
    if (offset->has_constant(Op::Mul)) unit = std::exchange(offset, offset->operand(0))->operand(1)->immediate;
    const analysis::Variation moves = lanes.of(offset->op == Op::SExt ? offset->operand(0) : offset);
    const std::int64_t step = std::abs(static_cast<std::int64_t>(static_cast<Bits>(moves.step) * unit));
    if (moves.is_uniform() || (moves.is_linear(moves.step) && step <= body.arguments[array->immediate].size)) return "";
    return moves.is_varying() ? "may be uncoalesced: its place is computed" : "is uncoalesced: it is strided";
  });
  remarks.add_checks();
}

}  // namespace kc::schedule
