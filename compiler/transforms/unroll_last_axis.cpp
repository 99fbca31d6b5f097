#include "compiler/analysis/uniformity.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {

using namespace analysis;
using namespace ir;

bool last_index_steers(const Module& source) {
  const auto is_last = [&](const Node& node) {
    return node.op == Op::LaunchIndex && static_cast<int>(node.immediate) == source.rank() - 1;
  };
  const Uniformity by_last(
      source, [&](const Node& node) { return is_last(node) ? std::optional(Variation::varying()) : std::nullopt; });
  const Uniformity by_others(source, [&](const Node& node) {
    const bool is_known = node.op == Op::Argument ? source.arguments[node.immediate].role == Role::Constant
                                                  : node.op != Op::LaunchIndex || is_last(node);
    return !is_known || node.accesses_memory() ? std::optional(Variation::varying()) : std::nullopt;
  });
  return contains(source, [&](const Node& node) {
    return node.op == Op::If && by_last.diverges(node) && !by_others.diverges(node);
  });
}

void unroll_last_axis(Module& module, std::int64_t extent) {
  Function result = module.entry().blank();
  Builder builder(result);
  for (std::int64_t index = 0; index < extent; ++index)
    IndexBinder(module.entry(), builder, module.rank() - 1, builder.i64(index)).write_inline({});
  builder.exit(&result.body());
  module.entry() = std::move(result);
  module.threads.coarsening = {module.rank() - 1, static_cast<int>(extent)};
}

}  // namespace kc::transforms
