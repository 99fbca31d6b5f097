#include "compiler/transforms/outline.hpp"

#include <set>

#include "compiler/analysis/provenance.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

/// Replaces runs of nodes with calls.
class FunctionSplitter : public Rewriter {
 public:
  FunctionSplitter(const Function& source, Builder& builder, Module& module, std::size_t piece)
      : Rewriter(source, builder), module_(module), piece_(piece), last_use_(source, 0), is_moved_(source, false) {
    walk(source.region(), [&](const Node& node) {
      for (const Node* operand : node.operands) last_use_[operand] = node.id;
    });
    find_runs(source.region());
  }

 private:
  static bool is_movable(const Node& outer) {
    return !is_or_contains(outer, [&](const Node& node) {
      if (node.op == Op::Exit) return node.owner->id < outer.id;
      if (node.kind() == Kind::Terminator) return &node == &outer;
      return node.kind() == Kind::Object || (analysis::is_fence(node) && node.op != Op::Call);
    });
  }

  void find_runs(const Region& region) {
    std::size_t first = 0, size = 0;
    for (std::size_t i = 0; i < region.size(); ++i) {
      std::size_t own = 1;
      for (const Region& inner : region[i]->regions) own += count_nodes(inner);
      if (own <= piece_ && size < piece_ && is_movable(*region[i])) {
        size += own;
        continue;
      }
      if (4 * size >= piece_) runs_[region[first]] = {std::span(region).subspan(first, i - first), region[i]->id};
      if (own > piece_)
        for (const Region& inner : region[i]->regions) find_runs(inner);
      const bool starts_run = own <= piece_ && is_movable(*region[i]);
      first = starts_run ? i : i + 1;
      size = starts_run ? own : 0;
    }
  }

  void rewrite(const Node& node) override {
    if (is_moved_[&node]) return;
    const auto found = runs_.find(&node);
    if (found == runs_.end()) return Rewriter::rewrite(node);
    const auto [nodes, end] = found->second;
    Values outputs;
    for (Node* member : nodes) {
      is_moved_[member] = true;
      if (last_use_[member] >= end) outputs.push_back(member);
      std::ranges::copy_if(member->results, std::back_inserter(outputs),
                           [&](const Node* result) { return last_use_[result] >= end; });
    }
    Function& piece = module_.functions.emplace_back(std::string(piece_name), Types(), types_of(outputs));
    piece.set_routine(true);
    const Values inputs = outline(source(), nodes, outputs, piece);
    bind(outputs, builder().call(Op::Call, module_.functions.size() - 1, mapped(inputs), types_of(outputs)));
  }

  struct Run {
    std::span<Node* const> nodes;
    unsigned end;  ///< The id of the node that follows.
  };

  Module& module_;
  std::size_t piece_;
  NodeMap<unsigned> last_use_;
  NodeMap<bool> is_moved_;
  std::map<const Node*, Run> runs_;  ///< By their first nodes.
};

}  // namespace

Values outline(const Function& source, std::span<const Node* const> nodes, const Values& outputs, Function& target) {
  Builder builder(target);
  Rewriter r(source, builder);
  Values inputs;
  std::set<const Node*> taken;
  const auto take = [&](const Node& node) {
    for (Node* operand : node.operands) {
      const bool is_index =
          operand->op == Op::LaunchIndex || operand->op == Op::ThreadIndex || operand->op == Op::LaunchExtent;
      if (operand->kind() == Kind::Leaf ? !is_index : !is_defined_before(operand, *nodes[0])) continue;
      if (taken.insert(operand).second)
        r.bind(inputs.emplace_back(operand), target.add_parameter(target.body(), operand->type));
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
  builder.exit(&target.body(), r.mapped(outputs));
  return inputs;
}

void split_long_functions(Module& module, std::size_t longest, std::size_t piece) {
  for (std::size_t i = 0, count = module.functions.size(); i < count; ++i) {
    if (count_nodes(module.functions[i].region()) <= longest) continue;
    rewrite_with(module.functions[i]);  // Puts the ids in program order.
    rewrite_with<FunctionSplitter>(module.functions[i], module, piece);
  }
}

}  // namespace kc::transforms
