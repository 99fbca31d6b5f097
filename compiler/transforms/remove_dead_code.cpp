#include <utility>

#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

class Liveness {
 public:
  explicit Liveness(const Function& function) : live_(function), parent_(function), exits_(function) {
    live_[&function.body()] = true;
    for (const Node* region_value : function.body().parameters) live_[region_value] = true;
    for (const Node* region_value : function.body().results) mark(region_value);
    scan(function.body());
    while (!pending_.empty()) {
      const Node* node = pending_.back();
      pending_.pop_back();
      propagate(*node);
    }
  }

  bool operator[](const Node* node) const { return live_[node]; }

 private:
  static bool has_effect(const Node& node) {
    switch (node.kind()) {
      case Kind::Write:
      case Kind::Effect: return true;
      case Kind::Check: return node.op != Op::AssumeIndex;
      default: return node.op == Op::Loop;
    }
  }

  void scan(const Node& construct) {
    for (const Region& region : construct.regions) {
      for (const Node* node : region) {
        parent_[node] = &construct;
        if (node->op == Op::Exit) exits_[node->owner].push_back(node);
        if (has_effect(*node) || (node->op == Op::Exit && node->owner != &construct)) mark(node);
        scan(*node);
      }
    }
  }

  void mark(const Node* node) {
    if (node && !std::exchange(live_[node], true)) pending_.push_back(node);
  }

  void propagate(const Node& node) {
    mark(parent_[&node]);
    if (node.op == Op::Result) {
      mark(node.owner);
      const std::size_t i = index_in_owner(node);
      for (const Node* exit : exits_[node.owner]) mark(exit->operand(i));
    } else if (node.op == Op::Parameter) {
      const std::size_t i = index_in_owner(node);
      mark(node.owner->operand(i));
      if (const Node* next = next_of(*node.owner)) mark(next->operand(i));
    } else if (node.op != Op::Loop && node.op != Op::Exit) {
      for (const Node* operand : node.operands) mark(operand);
    }
  }

  NodeMap<bool> live_;
  NodeMap<const Node*> parent_;
  NodeMap<std::vector<const Node*>> exits_;
  std::vector<const Node*> pending_;
};

/// Keeps those of `values` that stand where `region_values` has a live one.
void keep_live(Values& values, const Values& region_values, const Liveness& live) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < values.size(); ++i)
    if (live[region_values[i]]) values[kept++] = values[i];
  values.resize(kept);
}

void sweep(Node& construct, const Liveness& live) {
  for (Region& region : construct.regions) {
    std::erase_if(region, [&](const Node* node) { return !live[node] && node->kind() != Kind::Terminator; });
    for (Node* node : region) {
      if (node->op == Op::Exit) keep_live(node->operands, node->owner->results, live);
      if (node->op == Op::Next) keep_live(node->operands, construct.parameters, live);
      if (node->kind() == Kind::Construct) sweep(*node, live);
    }
  }
  if (construct.op == Op::Loop) keep_live(construct.operands, construct.parameters, live);
  keep_live(construct.parameters, construct.parameters, live);
  keep_live(construct.results, construct.results, live);
}

}  // namespace

void remove_dead_code(Function& function) { sweep(function.body(), Liveness(function)); }

void remove_dead_functions(Module& module) {
  std::vector<std::size_t> order{0};
  std::map<std::size_t, std::size_t> numbers{{0, 0}};
  const auto renumber = [&](std::size_t callee) {
    const auto [entry, is_new] = numbers.emplace(callee, order.size());
    if (is_new) order.push_back(callee);
    return entry->second;
  };
  Functions kept;
  while (kept.size() < order.size()) {
    Function& function = kept.emplace_back(std::move(module.functions[order[kept.size()]]));
    walk(function.region(), [&](Node& node) {
      if (node.op == Op::Call) node.immediate = renumber(node.immediate);
      for (Node*& operand : node.operands)
        if (operand->op == Op::FunctionRef)
          operand = function.leaf(Op::FunctionRef, Type::Ptr, renumber(operand->immediate));
    });
  }
  module.functions = std::move(kept);
}

}  // namespace kc::transforms
