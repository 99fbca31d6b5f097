#include "runtime/devices/interpreter/expand.hpp"

#include <utility>

#include "compiler/ir/rewriter.hpp"

namespace kc::runtime::interpreter {
namespace {

using namespace ir;

class Expander : public Rewriter {
 public:
  Expander(const Function& source, Builder& builder, Coarsening coarsening)
      : Rewriter(source, builder),
        axis_(coarsening.axis),
        first_(builder.mul(builder.function().leaf(Op::LaunchIndex, Type::I64, axis_), builder.i64(coarsening.count))) {
  }

 private:
  Node* rewrite_leaf(const Node& leaf) override {
    return leaf.op == Op::LaunchIndex && std::cmp_equal(leaf.immediate, axis_) ? first_ : Rewriter::rewrite_leaf(leaf);
  }

  void rewrite(const Node& node) override {
    if (!is_vector_access(node.op)) return Rewriter::rewrite(node);
    Builder& b = builder();
    const Type type = node.accessed_type();
    Node* array = mapped(node.operand(0));
    for (std::size_t i = 0; i < node.vector_length(); ++i) {
      Node* offset = b.add(mapped(node.operand(1)), b.i64(static_cast<std::int64_t>(i) * size_of(type)));
      if (node.op == Op::LoadVector) bind(node.results[i], b.load(type, array, offset));
      if (node.op == Op::StoreVector) b.store(array, offset, mapped(node.operand(2 + i)));
    }
  }

  int axis_;
  Node* first_;
};

}  // namespace

Module expand(Module module) {
  const ThreadLayout& threads = module.threads;
  if (threads.threads_per_index > 1) {
    module.group.assign(module.rank(), 1);
    module.group[0] = threads.threads_per_index;
  }
  if (threads.coarsening.count > 1 ||
      contains(module.entry().region(), [](const Node& node) { return is_vector_access(node.op); }))
    for (Function& function : module.functions) rewrite_with<Expander>(function, threads.coarsening);
  return module;
}

}  // namespace kc::runtime::interpreter
