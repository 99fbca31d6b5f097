#include <utility>

#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

struct RegionNode {
  const RegionNode* parent = nullptr;
  int depth = 0, loops = 0;
};

const RegionNode* common_scope(const RegionNode* a, const RegionNode* b) {
  if (!a) return b;
  while (a != b) {
    if (a->depth < b->depth) std::swap(a, b);
    a = a->parent;
  }
  return a;
}

class CodeMover {
 public:
  explicit CodeMover(Function& function)
      : home_(function), earliest_(function), uses_(function), reads_memory_(function), placed_(function) {
    survey(function.body(), nullptr);
    for (std::size_t i = order_.size(); i-- > 0;) {
      const Node* node = order_[i];
      if (node->kind() == Kind::Pure) choose_home(*node);
      if (!home_[node]) continue;
      for (const Node* operand : node->operands) uses_[operand] = common_scope(uses_[operand], home_[node]);
    }
    rebuild(function.body());
  }

 private:
  void survey(Node& construct, const RegionNode* outer) {
    for (const Region& region : construct.regions) {
      RegionNode& scope = scopes_[&region];
      if (outer) scope = {outer, outer->depth + 1, outer->loops + (construct.op == Op::Loop)};
      if (!outer) root_ = &scope;
      for (const Node* parameter : construct.parameters) earliest_[parameter] = &scope;
      for (Node* node : region) {
        order_.push_back(node);
        home_[node] = &scope;
        earliest_[node] = node->kind() == Kind::Pure ? root_ : &scope;
        reads_memory_[node] = node->op == Op::Load;
        for (const Node* result : node->results) earliest_[result] = &scope;
        if (node->kind() == Kind::Pure) inherit(*node);
        survey(*node, &scope);
      }
    }
  }

  void inherit(const Node& node) {
    for (const Node* operand : node.operands) {
      if (operand->kind() == Kind::Leaf) continue;
      if (earliest_[operand]->depth > earliest_[&node]->depth) earliest_[&node] = earliest_[operand];
      reads_memory_[&node] |= reads_memory_[operand];
    }
  }

  /// The innermost scope that holds all the uses and is in as few loops as can be.
  void choose_home(const Node& node) {
    const RegionNode* best = uses_[&node];
    for (const RegionNode* scope = best; scope && scope->depth >= earliest_[&node]->depth; scope = scope->parent)
      if (scope->loops < best->loops) best = scope;
    home_[&node] = best;
  }

  /// Appends the pure operations of `scope` that `node` needs and that are not there yet.
  void supply(const Node& node, const RegionNode* scope, Region& out) {
    for (Node* operand : node.operands) {
      if (operand->kind() != Kind::Pure || placed_[operand] || std::exchange(searched_[operand], scope) == scope)
        continue;
      supply(*operand, scope, out);
      if (home_[operand] == scope) place(operand, out);
    }
    for (const Region& region : node.regions)
      for (const Node* inner : region)
        if (inner->kind() != Kind::Pure) supply(*inner, scope, out);
  }

  void place(Node* node, Region& out) {
    placed_[node] = true;
    out.push_back(node);
  }

  void rebuild(Node& construct) {
    for (Region& region : construct.regions) {
      const RegionNode* scope = &scopes_[&region];
      Region out;
      for (Node* node : region) {
        // What uses loaded values stays near its loads, so that few are held at once. The rest comes when needed.
        if (node->kind() == Kind::Pure && (placed_[node] || home_[node] != scope || !reads_memory_[node])) continue;
        supply(*node, scope, out);
        place(node, out);
        rebuild(*node);
      }
      region = std::move(out);
    }
  }

  std::map<const Region*, RegionNode> scopes_;
  const RegionNode* root_ = nullptr;
  Values order_;
  NodeMap<const RegionNode*> home_, earliest_, uses_;
  NodeMap<const RegionNode*> searched_ = uses_;
  NodeMap<bool> reads_memory_, placed_;
};

}  // namespace

void move_code(Function& function) { const CodeMover mover(function); }

}  // namespace kc::transforms
