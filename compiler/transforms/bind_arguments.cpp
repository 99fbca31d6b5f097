#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

class Binder : public Rewriter {
 public:
  Binder(const Function& source, Builder& builder, const Bindings& bindings)
      : Rewriter(source, builder), bindings_(bindings) {}

 private:
  Node* rewrite_leaf(const Node& leaf) override {
    if (leaf.op == Op::Argument && leaf.immediate < bindings_.arguments.size())
      if (const auto& value = bindings_.arguments[leaf.immediate]) return builder().constant(leaf.type, *value);
    if (leaf.op == Op::WarpSize) return builder().constant(leaf.type, bindings_.warp_size);
    return Rewriter::rewrite_leaf(leaf);
  }

  void rewrite(const Node& node) override {
    if (node.op == Op::MayOverlap) {
      const bool are_arrays = node.operand(0)->op == Op::Argument && node.operand(1)->op == Op::Argument;
      return bind(&node, builder().boolean(!are_arrays || !bindings_.disjoint));
    }
    if (!bindings_.unchecked || !is_range_check(node.op)) return Rewriter::rewrite(node);
    bind(&node, builder().emit(Op::AssumeIndex, Type::I64, mapped(node.operands), node.op == Op::CheckPointer));
  }

  const Bindings& bindings_;
};

}  // namespace

void bind_arguments(Module& module, const Bindings& bindings) {
  for (Function& function : module.functions) rewrite_with<Binder>(function, bindings);
}

}  // namespace kc::transforms
