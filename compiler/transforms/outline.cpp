#include "compiler/transforms/outline.hpp"

#include <set>

namespace kc::transforms {

using namespace ir;

Values outline(const Function& source, std::span<const Node* const> nodes, const Values& outputs, Function& target,
               const Values& left, bool (*is_repeated)(const Node&)) {
  Builder builder(target);
  const auto give = [&](Values results, const Node* exit, const Values& operands) {
    for (const Node* construct : left) {
      const bool is_left = exit && exit->owner == construct;
      results.push_back(builder.boolean(is_left));
      std::ranges::copy(is_left ? operands : builder.undefined(types_of(construct->results)),
                        std::back_inserter(results));
    }
    builder.exit(&target.body(), std::move(results));
  };
  Rewriter r(source, builder, [&](Rewriter& self, const Node& node) {
    if (node.op != Op::Exit || !std::ranges::count(left, node.owner)) return self.copy_node(node);
    give(builder.undefined(types_of(outputs)), &node, self.mapped(node.operands));
  });
  Values inputs;
  std::set<const Node*> taken;
  const std::function<void(const Node&)> take = [&](const Node& node) {
    for (Node* operand : node.operands) {
      const bool is_index =
          operand->op == Op::LaunchIndex || operand->op == Op::ThreadIndex || operand->op == Op::LaunchExtent;
      if (operand->kind() == Kind::Leaf ? !is_index : !is_defined_before(operand, *nodes[0])) continue;
      if (!taken.insert(operand).second) continue;
      if (is_repeated && is_repeated(*operand)) {
        take(*operand);
        r.copy_node(*operand);
      } else {
        r.bind(inputs.emplace_back(operand), target.add_parameter(target.body(), operand->type));
      }
    }
  };
  for (const Node* node : nodes) {
    take(*node);
    for (const Region& region : node->regions) walk(region, take);
  }
  for (const Node* node : nodes) {
    builder.location = node->location;
    r.copy_node(*node);
  }
  give(r.mapped(outputs), nullptr, {});
  return inputs;
}

}  // namespace kc::transforms
