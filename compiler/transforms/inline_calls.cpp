#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace ir;
using Choice = std::function<bool(const Node&)>;

class Inliner : public Rewriter {
 public:
  Inliner(const Function& source, Builder& builder, const Module& module, const Choice& chosen)
      : Rewriter(source, builder), module_(module), chosen_(chosen) {}

 private:
  void rewrite(const Node& node) override {
    if (node.op != Op::Call || !chosen_(node)) return Rewriter::rewrite(node);
    bind(node.results, Rewriter(module_.functions[node.immediate], builder()).write_inline(mapped(node.operands)));
  }

  const Module& module_;
  const Choice& chosen_;
};

}  // namespace

bool inline_calls(Function& caller, const Module& module, const Choice& chosen) {
  if (!contains(caller.region(), [&](const Node& node) { return node.op == Op::Call && chosen(node); })) return false;
  rewrite_with<Inliner>(caller, module, chosen);
  return true;
}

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

}  // namespace kc::transforms
