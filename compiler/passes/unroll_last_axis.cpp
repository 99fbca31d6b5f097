#include "compiler/ir/rewriter.hpp"
#include "compiler/passes/tuning.hpp"

namespace kc::passes {
namespace {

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

bool flatten(Module& module, std::size_t budget) {
  while (true) {
    std::size_t size = 0;
    walk(module.entry().region(), [&](const Node& node) {
      size += node.op == Op::Call ? count_nodes(module.functions[node.immediate].region()) : 1;
    });
    if (size > budget) return false;
    if (!inline_calls(module.entry(), module, [](const Node&) { return true; })) break;
    simplify(module.entry());
  }
  remove_dead_functions(module);
  return true;
}

void unroll_last_axis(Module& module, std::int64_t extent) {
  Function result = module.entry().blank();
  Builder builder(result);
  for (std::int64_t index = 0; index < extent; ++index)
    IndexBinder(module.entry(), builder, module.rank() - 1, index).write_inline({});
  builder.exit(&result.body());
  module.entry() = std::move(result);
}

}  // namespace kc::passes
