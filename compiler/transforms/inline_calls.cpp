#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {

using namespace ir;

bool inline_calls(Function& caller, const Module& module, const std::function<bool(const Node&)>& chosen) {
  const auto is_inlined = [&](const Node& node) { return node.op == Op::Call && chosen(node); };
  if (!contains(caller.region(), is_inlined)) return false;
  rewrite_with(caller, [&](Rewriter& r, const Node& node) {
    if (!is_inlined(node)) return r.copy_node(node);
    r.bind(node.results, Rewriter(module.functions[node.immediate], r.builder()).write_inline(r.mapped(node.operands)));
  });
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
