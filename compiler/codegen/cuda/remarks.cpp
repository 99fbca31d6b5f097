#include "compiler/codegen/cuda/remarks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "compiler/analysis/uniformity.hpp"
#include "compiler/schedule/remarks.hpp"

namespace kc::cuda {

using namespace ir;
using analysis::Uniformity;

std::string remarks_on(const Module& body, const Tuned& tuned, bool is_proved) {
  schedule::Remarks remarks(body);
  const auto say = [&](std::string_view what) { remarks.add(nullptr, fmt::format("'{}' {}", body.name, what)); };
  if (!is_proved) {
    say("runs with every check where its bounds could not be proved");
    return remarks.text();
  }
  if (tuned.warps) say("gives each index a warp, which shares out its loop");
  if (tuned.rows > 1) say(fmt::format("gives each thread an index in each of {} rows, which share loads", tuned.rows));
  if (tuned.whole_row) say(fmt::format("gives each thread a whole row of {} indices", tuned.whole_row));
  for (const Pack& pack : tuned.packs) {
    const Argument& array = body.arguments[pack.argument];
    say(fmt::format("{} {} {} bits at a time", pack.is_stored ? "stores" : "loads",
                    array.name.empty() ? "its result" : fmt::format("'{}'", array.name),
                    8 * std::min<std::int64_t>(16, pack.bytes() * tuned.pack_width)));
  }

  const int last = body.rank() - 1;
  const Uniformity lanes(body, tuned.warps          ? Uniformity::along_thread_axis(0)
                               : body.group.empty() ? Uniformity::along_axis(last)
                                                    : Uniformity::along_thread_axis(last));
  remarks.add_accesses([&](const Node& access) -> std::string {
    const Node* array = access.operand(0);
    if (array->op != Op::Argument) return "";
    if (std::ranges::count(tuned.bins, array->immediate) > 0) return "goes to a copy in shared memory";
    // Narrowing hides how an offset moves, and does not change it.
    const Node* offset = access.operand(1);
    if (offset->op == Op::Add && offset->operand(1)->is_constant()) offset = offset->operand(0);
    Bits unit = 1;
    if (offset->op == Op::Mul && offset->operand(1)->is_constant())
      unit = std::exchange(offset, offset->operand(0))->operand(1)->immediate;
    const analysis::Variation moves = lanes.of(offset->op == Op::SExt ? offset->operand(0) : offset);
    const std::int64_t step = std::abs(static_cast<std::int64_t>(static_cast<Bits>(moves.step) * unit));
    if (moves.is_uniform() || (moves.is_linear(moves.step) && step <= body.arguments[array->immediate].size)) return "";
    return moves.is_varying() ? "may be uncoalesced: its place is computed" : "is uncoalesced: it is strided";
  });
  remarks.add_checks();
  return remarks.text();
}

}  // namespace kc::cuda
