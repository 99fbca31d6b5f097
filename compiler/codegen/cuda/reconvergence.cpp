#include "compiler/codegen/cuda/reconvergence.hpp"

#include <ranges>

namespace kc::cuda {

using namespace ir;

Reconvergence::Reconvergence(const Function& function, const Meets& meets) {
  after_[&function.body()] = nullptr;
  plan(function.body(), meets);
}

/// For each exit from the construct, the first reconvergence point after it.
std::set<const Node*> Reconvergence::ways_out_of(const Node& construct) const {
  std::set<const Node*> ways;
  for (const Region& region : construct.regions)
    walk(region, [&](const Node& node) {
      if (node.op == Op::Exit && after_.contains(node.owner)) ways.insert(after_.at(node.owner));
    });
  return ways;
}

/// Goes backwards. A construct whose ways out lead to different reconvergence points steers the whole group as one, or
/// some of it would miss a barrier. So the group can meet before it, and inside it.
void Reconvergence::plan(const Node& construct, const Meets& meets) {
  for (const Region& region : construct.regions) {
    const Node* next = after_.at(&construct);
    const auto send_on = [&](const Node& node) { targets_[&node] = next; };
    for (const Node* node : std::views::reverse(region)) {
      beside_.insert(node);
      if (node->op == Op::Exit) next = after_.at(node->owner);
      if (node->op == Op::Call) after_calls_[node] = next;
      if (node->op == Op::Next || meets(*node)) next = node;
      send_on(*node);
      if (node->kind() != Kind::Construct) continue;
      after_[node] = next;
      const std::set<const Node*> ways = ways_out_of(*node);
      if (ways.size() > 1 || is_or_contains(*node, meets)) {
        plan(*node, meets);
        next = node;
      } else {
        if (!ways.empty()) next = *ways.begin();
        for (const Region& inner : node->regions) walk(inner, send_on);
      }
      send_on(*node);
      after_.erase(node);
    }
  }
}

}  // namespace kc::cuda
