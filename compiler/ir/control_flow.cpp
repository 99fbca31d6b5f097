#include <utility>

#include "compiler/ir/fold.hpp"

namespace kc::ir {
namespace {

/// The most operations that an if may make both of its paths pay for.
constexpr int speculation_budget = 10;

int speculation_cost(const Node& node) {
  using enum Op;
  if (node.op == Exit) return 0;
  const bool division = node.op == SDiv || node.op == UDiv || node.op == SRem || node.op == URem;
  if (node.kind() != Kind::Pure || node.op == Math || (division && !node.operand(1)->is_constant()))
    return speculation_budget + 1;
  return division || node.op == Div || node.op == Sqrt ? 6 : 1;
}

Values exits_of(const Node& construct) {
  Values exits;
  for (const Region& region : construct.regions)
    walk(region, [&](Node& node) {
      if (node.op == Op::Exit && node.owner == &construct) exits.push_back(&node);
    });
  return exits;
}

bool ends_in_exit(const Region& region, const Node& construct) { return region.back()->owner == &construct; }

class Placer {
 public:
  Placer(Function& function, Region& region, Node& construct)
      : function_(function), region_(region), construct_(construct), exits_(exits_of(construct)) {}

  Values place() {
    if (exits_.empty()) return place_without_exits();
    if (construct_.op == Op::Block && exits_.size() == 1 && ends_in_exit(construct_.regions[0], construct_))
      return lift(construct_.regions[0]);
    if (construct_.op == Op::If) {
      const bool first = ends_in_exit(construct_.regions[0], construct_);
      const bool second = ends_in_exit(construct_.regions[1], construct_);
      if (exits_.size() == 1 && (first || second)) return place_guard(construct_.regions[first ? 0 : 1]);
      if (exits_.size() == 2 && first && second) return place_diamond();
    }
    region_.push_back(&construct_);
    return without_common_results();
  }

 private:
  Node* append(Op op, Type type, Values operands) {
    Node* node = region_.emplace_back(function_.create(op, type, std::move(operands)));
    node->location = construct_.location;
    return node;
  }

  /// Moves all but the final exit out of the construct, and returns what that exit gave.
  Values lift(Region& inner) {
    region_.insert(region_.end(), inner.begin(), inner.end() - 1);
    inner.erase(inner.begin(), inner.end() - 1);
    return std::exchange(inner.back()->operands, {});
  }

  Values place_without_exits() {
    Values results;
    for (const Node* result : construct_.results) results.push_back(function_.leaf(Op::Undefined, result->type));
    construct_.results.clear();
    if (construct_.op == Op::Block) {
      region_.insert(region_.end(), construct_.regions[0].begin(), construct_.regions[0].end());
    } else {
      region_.push_back(&construct_);
      append(Op::Unreachable, Type::Void, {});
    }
    return results;
  }

  Values place_guard(Region& completing) {
    construct_.results.clear();
    region_.push_back(&construct_);
    return lift(completing);
  }

  Node* select(Node* a, Node* b, const std::string& name) {
    if (a == b) return a;
    Node* node = append(Op::Select, a->type, {construct_.operand(0), a, b});
    node->name = name;
    return node;
  }

  Values place_diamond() {
    int cost = 0;
    for (const Region& arm : construct_.regions)
      for (const Node* node : arm) cost += speculation_cost(*node);
    if (cost <= speculation_budget) {
      Values values = lift(construct_.regions[0]);
      const Values others = lift(construct_.regions[1]);
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = select(values[i], others[i], construct_.results[i]->name);
      return values;
    }
    // Results that were there before the if become selects, which keeps objects visible to promote_memory.
    region_.push_back(&construct_);
    return without_results([&](std::size_t i) -> Node* {
      Node *a = exits_[0]->operand(i), *b = exits_[1]->operand(i);
      if (!is_defined_before(a, construct_) || !is_defined_before(b, construct_)) return nullptr;
      return select(a, b, construct_.results[i]->name);
    });
  }

  Values without_common_results() {
    return without_results([&](std::size_t i) {
      Node* value = exits_[0]->operand(i);
      const bool common = std::ranges::all_of(exits_, [&](const Node* exit) { return exit->operand(i) == value; });
      return common && is_defined_before(value, construct_) ? value : nullptr;
    });
  }

  /// Removes each result for which `replacement` has a value.
  template <class Replacement>
  Values without_results(Replacement replacement) {
    Values values = construct_.results;
    for (std::size_t i = values.size(); i-- > 0;) {
      Node* value = replacement(i);
      if (!value) continue;
      values[i] = value;
      const auto at = static_cast<std::ptrdiff_t>(i);
      construct_.results.erase(construct_.results.begin() + at);
      for (Node* exit : exits_) exit->operands.erase(exit->operands.begin() + at);
    }
    return values;
  }

  Function& function_;
  Region& region_;
  Node& construct_;
  Values exits_;
};

/// Makes both arms of `branch`, which end by leaving `target`, leave the branch instead, and `region` leave `target`.
void join_arms(Function& function, Region& region, Node& branch, Node& target) {
  for (const Node* result : target.results) function.add_result(branch, result->type)->name = result->name;
  for (Region& arm : branch.regions) arm.back()->owner = &branch;
  Node* exit = function.create(Op::Exit, Type::Void, Placer(function, region, branch).place());
  exit->owner = &target;
  exit->location = branch.location;
  region.push_back(exit);
}

}  // namespace

void merge_exits(Function& function, Region& region, Node& target) {
  if (region.size() >= 2 && region.back()->op == Op::Unreachable) {
    Node* last = region[region.size() - 2];
    if (last->op == Op::If && ends_in_exit(last->regions[0], target) && ends_in_exit(last->regions[1], target) &&
        exits_of(*last).empty()) {
      region.resize(region.size() - 2);
      join_arms(function, region, *last, target);
    }
  }
  if (!ends_in_exit(region, target)) return;
  // Each merge nests the rest of the region one level deeper.
  int depth_left = 16;
  for (std::size_t i = region.size(); i-- > 0 && depth_left > 0;) {
    Node* guard = region[i];
    const auto arm = leaving_arm(*guard);
    if (!arm || !ends_in_exit(guard->regions[*arm], target)) continue;
    guard->regions[1 - *arm].assign(region.begin() + static_cast<std::ptrdiff_t>(i) + 1, region.end());
    region.resize(i);
    join_arms(function, region, *guard, target);
    --depth_left;
  }
}

Values place_construct(Function& function, Region& region, Node* construct) {
  if (construct->op != Op::Loop)
    for (Region& inner : construct->regions) merge_exits(function, inner, *construct);
  return Placer(function, region, *construct).place();
}

}  // namespace kc::ir
