#include "compiler/analysis/uniformity.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/tuning.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

class IndexBinder : public Rewriter {
 public:
  IndexBinder(const Function& source, Builder& builder, std::size_t axis, std::int64_t index)
      : Rewriter(source, builder), axis_(axis), index_(index) {}

 private:
  Node* rewrite_leaf(const Node& leaf) override {
    return leaf.op == Op::LaunchIndex && leaf.immediate == axis_ ? builder().i64(index_) : Rewriter::rewrite_leaf(leaf);
  }

  std::size_t axis_;
  std::int64_t index_;
};

}  // namespace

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
  bool steers = false;
  walk(source, [&](const Node& node) {
    steers = steers || (node.op == Op::If && by_last.diverges(node) && !by_others.diverges(node));
  });
  return steers;
}

void unroll_last_axis(Module& module, std::int64_t extent) {
  Function result = module.entry().blank();
  Builder builder(result);
  for (std::int64_t index = 0; index < extent; ++index)
    IndexBinder(module.entry(), builder, module.rank() - 1, index).write_inline({});
  builder.exit(&result.body());
  module.entry() = std::move(result);
}

}  // namespace kc::transforms
