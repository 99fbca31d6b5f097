// The constructs that hold a barrier run once for the whole group. The code between them, a barrier region, runs for
// each thread in turn. A value that outlives its barrier region is computed again if that is cheap, and otherwise waits
// in memory.
#include <algorithm>
#include <set>
#include <utility>

#include "compiler/analysis/uniformity.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

/// The longest chain of operations on a thread's index that is computed again rather than kept.
constexpr int longest_recomputation = 16;

Node* new_object(Builder& b, Op op, Type type, std::int64_t count = 1) {
  return b.emit(op, Type::Ptr, {b.i64(count * size_of(type))}, size_of(type));
}

/// Where the operands of a loop or a terminator go.
const Values& targets_of(const Node& node, const Node& parent) {
  return node.op == Op::Exit ? node.owner->results : node.op == Op::Next ? parent.parameters : node.parameters;
}

/// What runs once for the group, and how each value gets from where it is made to where it is used.
class GroupPlan {
 public:
  explicit GroupPlan(const Module& module) : uniformity_(module, Uniformity::within_group()) {
    const Node& body = module.entry().body();
    collective_.insert(&body);
    for (std::size_t known = 0; known != collective_.size();) {
      known = collective_.size();
      find_collective(body);
    }
    survey(body);
  }

  /// Whether the whole group reaches this node together, and must.
  bool is_collective(const Node* node) const { return collective_.contains(node); }
  bool is_uniform(const Node* value) const { return uniformity_.of(value).is_uniform(); }

  /// Whether a region value of a collective construct stays a region value, with one value for the group.
  bool is_passed_directly(const Node* region_value) const {
    return region_value->kind() == Kind::RegionValue && is_collective(region_value->owner) &&
           !uniformity_.diverges(*region_value->owner) && is_uniform(region_value);
  }

  bool is_recomputed(const Node* value) const { return depth_of(value) <= longest_recomputation; }

  /// Calls `visit` on each operand that `barrier_region` takes from before it.
  template <class Visit>
  static void for_each_input(const Region& barrier_region, const Visit& visit) {
    std::set<const Node*> own;
    walk(barrier_region, [&](const Node& node) {
      for (const Node* operand : node.operands)
        if (!own.contains(operand)) visit(operand);
      own.insert(&node);
      own.insert(node.parameters.begin(), node.parameters.end());
      own.insert(node.results.begin(), node.results.end());
    });
  }

  std::vector<const Node*> kept;     ///< The values that wait in memory.
  std::vector<const Node*> flagged;  ///< The constructs that a thread may leave before their last barrier region.

 private:
  /// An exit that the whole group takes together counts as a barrier.
  void find_collective(const Node& construct) {
    for (const Region& region : construct.regions) {
      for (const Node* node : region) {
        find_collective(*node);
        KC_ASSERT(node->op != Op::Barrier || !uniformity_.diverged_at(*node));
        if (node->op == Op::Barrier || (node->op == Op::Next && is_collective(&construct)) ||
            (node->op == Op::Exit && is_collective(node->owner) && !uniformity_.is_partial(*node)))
          collective_.insert(node);
        if (is_collective(node)) collective_.insert(&construct);
      }
    }
  }

  int depth_of(const Node* value) const {
    if (value->kind() == Kind::Leaf || value->kind() == Kind::Object || is_passed_directly(value)) return 0;
    if (const auto known = depths_.find(value); known != depths_.end()) return known->second;
    const bool is_cheap = is_range_check(value->op) || (value->kind() == Kind::Pure && !is_float(value->type));
    int depth = is_cheap ? 0 : longest_recomputation + 1;
    for (const Node* operand : value->operands)
      if (is_cheap && !is_uniform(operand)) depth = std::max(depth, depth_of(operand) + 1);
    return depths_[value] = depth;
  }

  void need(const Node* value) {
    if (!needed_.insert(value).second) return;
    if (!is_recomputed(value)) return kept.push_back(value);
    for (const Node* operand : value->operands) need(operand);
  }

  void survey(const Node& construct) {
    for (const Values* region_values : {&construct.parameters, &construct.results})
      for (const Node* region_value : *region_values) need(region_value);
    for (const Region& region : construct.regions) {
      Region barrier_region;
      for (Node* node : region) {
        if (!is_collective(node)) barrier_region.push_back(node);
        if (!is_collective(node) && node != region.back()) continue;
        for_each_input(barrier_region, [&](const Node* value) { need(value); });
        walk(barrier_region, [&](const Node& exit) {
          if (exit.op == Op::Exit && is_collective(exit.owner) && exit.owner != &construct)
            find_or_append(flagged, exit.owner);
        });
        if (is_collective(node)) survey_collective(*node, construct, barrier_region);
        barrier_region.clear();
      }
    }
  }

  /// What goes to a region value in memory is stored by the barrier region before, which has its own values at hand.
  void survey_collective(const Node& node, const Node& parent, const Region& barrier_region) {
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const Node* value = node.operand(i);
      const Node* maker = value->kind() == Kind::RegionValue ? value->owner : value;
      const bool is_stored = node.op != Op::If && !is_passed_directly(targets_of(node, parent)[i]);
      if (!is_stored || std::ranges::find(barrier_region, maker) == barrier_region.end()) need(value);
    }
    survey(node);
  }

  Uniformity uniformity_;
  std::set<const Node*> collective_, needed_;
  mutable std::map<const Node*, int> depths_;
};

class BarrierSplitter : public Rewriter {
 public:
  BarrierSplitter(const Function& source, Builder& builder, const GroupPlan& plan)
      : Rewriter(source, builder), b_(builder), plan_(plan) {}

  void write() {
    walk(source().region(), [&](const Node& node) {
      if (node.kind() == Kind::Object)
        for_group_[&node] = b_.emit(node.op, node.type, mapped(node.operands), node.immediate, node.name);
    });
    for (const Node* value : plan_.kept) {
      const bool is_collective = value->kind() == Kind::RegionValue && plan_.is_collective(value->owner);
      slots_[value] = new_object(b_, plan_.is_uniform(value) && !is_collective ? Op::Shared : Op::Private, value->type);
    }
    for (const Node* construct : plan_.flagged) has_left_[construct] = new_object(b_, Op::Private, Type::I32);
    write_barrier_region({}, &source().body(), source().body());
    body_of(source().body(), 0)(&b_.function().body());
  }

 private:
  using Known = std::map<const Node*, Node*>;

  Node* fetch(const Node* value, Known& known) {
    if (value->kind() == Kind::Leaf) return mapped(value);
    if (for_group_.contains(value)) return for_group_[value];
    if (known.contains(value)) return known[value];
    if (slots_.contains(value)) return known[value] = b_.load(value->type, slots_[value], b_.i64(0));
    Values operands;
    for (const Node* operand : value->operands) operands.push_back(fetch(operand, known));
    return known[value] = is_range_check(value->op) ? b_.emit(Op::AssumeIndex, value->type, operands)
                                                    : b_.emit(value->op, value->type, operands, value->immediate);
  }

  void keep(const Node* value, Node* content) {
    if (slots_.contains(value)) b_.store(slots_[value], b_.i64(0), content);
  }

  void set_left(const Node* construct, bool left) {
    if (has_left_.contains(construct)) b_.store(has_left_[construct], b_.i64(0), b_.constant(Type::I32, left));
  }

  /// Within a barrier region.
  void rewrite(const Node& node) override {
    if (node.kind() == Kind::Object) return bind(&node, for_group_[&node]);
    if (node.op != Op::Exit || !plan_.is_collective(node.owner)) return Rewriter::rewrite(node);
    for (std::size_t i = 0; i < node.operands.size(); ++i) keep(node.owner->results[i], mapped(node.operand(i)));
    set_left(node.owner, true);
    if (has_left_.contains(node.owner)) find_or_append(left_early_, node.owner);
    b_.exit(barrier_region_);
  }

  /// `following` is the collective node after the barrier region, if there is one.
  void write_barrier_region(const Region& barrier_region, const Node* following, const Node& parent) {
    b_.each_thread([&](Node* label) {
      barrier_region_ = label;
      for (const Node* construct : left_early_) {
        Node* left = b_.compare(Op::Ne, b_.load(Type::I32, has_left_[construct], b_.i64(0)), b_.constant(Type::I32, 0));
        b_.when(left, [&] { b_.exit(label); });
      }
      Known known;
      GroupPlan::for_each_input(barrier_region, [&](const Node* value) { bind(value, fetch(value, known)); });
      for (Node* node : barrier_region) {
        rewrite_region({node});
        if (!b_.reachable()) return;
        if (node->type != Type::Void) keep(node, known[node] = mapped(node));
        for (const Node* result : node->results) keep(result, known[result] = mapped(result));
      }
      if (following && following->op != Op::If) pass_in_memory(*following, parent, known);
      if (following) set_left(following, false);
      b_.exit(label);
    });
  }

  /// Fetches all before it stores any, since a loop's parameters may swap.
  void pass_in_memory(const Node& node, const Node& parent, Known& known) {
    const Values& region_values = targets_of(node, parent);
    Values contents;
    for (std::size_t i = 0; i < region_values.size(); ++i)
      contents.push_back(plan_.is_passed_directly(region_values[i]) ? nullptr : fetch(node.operand(i), known));
    for (std::size_t i = 0; i < region_values.size(); ++i) keep(region_values[i], contents[i]);
  }

  Values staying(const Values& region_values) const {
    Values values;
    std::ranges::copy_if(region_values, std::back_inserter(values),
                         [&](const Node* region_value) { return plan_.is_passed_directly(region_value); });
    return values;
  }

  Values passed_directly(const Node& node, const Node& parent) {
    Known known;
    Values values;
    for (const Node* region_value : staying(targets_of(node, parent)))
      values.push_back(fetch(node.operand(index_in_owner(*region_value)), known));
    return values;
  }

  void bind_for_group(const Values& region_values, const Values& replacements) {
    for (std::size_t i = 0; i < region_values.size(); ++i) for_group_[region_values[i]] = replacements[i];
  }

  Builder::Body body_of(const Node& construct, std::size_t arm) {
    return [this, &construct, arm](Node* label) {
      for_group_[&construct] = label;
      bind_for_group(staying(construct.parameters), label->parameters);
      Region barrier_region;
      for (Node* node : construct.regions[arm]) {
        if (!plan_.is_collective(node)) {
          barrier_region.push_back(node);
          continue;
        }
        write_barrier_region(std::exchange(barrier_region, {}), node, construct);
        if (b_.reachable()) write_collective(*node, construct);
      }
      if (barrier_region.empty() || !b_.reachable()) return;
      // Each thread has left by itself. The group goes on from the nearest end, where some of them may be.
      write_barrier_region(barrier_region, nullptr, construct);
      b_.exit(label, b_.undefined(types_of(label->results)));
    };
  }

  void write_collective(const Node& node, const Node& parent) {
    b_.location = node.location;
    const Values results = staying(node.results);
    Known known;
    switch (node.op) {
      case Op::Exit: return b_.exit(for_group_[node.owner], passed_directly(node, parent));
      case Op::Next: return b_.next(passed_directly(node, parent));
      case Op::Block: bind_for_group(results, b_.block(types_of(results), body_of(node, 0))); break;
      case Op::Loop:
        bind_for_group(results, b_.loop(passed_directly(node, parent), types_of(results), body_of(node, 0)));
        break;
      case Op::If: {
        // What one arm's threads leave early says nothing about the other arm.
        std::vector<const Node*> after;
        const auto arm = [&](std::size_t i) {
          return [&, i](Node* label) {
            body_of(node, i)(label);
            after.insert(after.end(), left_early_.begin(), left_early_.end());
            left_early_.clear();
          };
        };
        bind_for_group(results, b_.branch(fetch(node.operand(0), known), types_of(results), arm(0), arm(1)));
        left_early_ = std::move(after);
        break;
      }
      default: return;
    }
    std::erase(left_early_, &node);
  }

  Builder& b_;
  const GroupPlan& plan_;
  Known for_group_;  ///< Objects, collective constructs and the region values that stay.
  Known slots_, has_left_;
  std::vector<const Node*> left_early_;  ///< The open constructs that some threads may have left by now.
  Node* barrier_region_ = nullptr;
};

}  // namespace

void split_at_barriers(Module& module) {
  const GroupPlan plan(module);
  Function result = module.entry().blank();
  Builder builder(result);
  BarrierSplitter(module.entry(), builder, plan).write();
  module.entry() = std::move(result);
}

}  // namespace kc::transforms
