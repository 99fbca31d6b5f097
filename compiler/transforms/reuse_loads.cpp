#include "compiler/analysis/provenance.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {

using namespace ir;

void reuse_loads(Module& module) {
  const std::vector<analysis::Use> uses = analysis::argument_uses(module);
  std::map<std::tuple<const Node*, const Node*, Type>, Node*> loaded;
  rewrite_with(module.entry(), [&](Rewriter& r, const Node& node) {
    if (node.op != Op::Load || node.operand(0)->op != Op::Argument || uses[node.operand(0)->immediate].writes)
      return r.copy_node(node);
    const auto place = std::tuple(node.operand(0), r.mapped(node.operand(1)), node.type);
    if (const auto found = loaded.find(place); found != loaded.end()) return r.bind(&node, found->second);
    r.copy_node(node);
    // Only a load at the top level is sure to be visible from all that follows.
    if (r.builder().depth() == 0) loaded[place] = r.mapped(&node);
  });
}

}  // namespace kc::transforms
