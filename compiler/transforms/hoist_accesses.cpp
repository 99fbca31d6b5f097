#include "compiler/analysis/provenance.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

/// In a larger loop, a hoisted value would only be spilled.
constexpr std::size_t largest_loop = 500;

class Hoister : public Rewriter {
 public:
  Hoister(const Function& source, Builder& builder, const Aliasing& aliasing)
      : Rewriter(source, builder), aliasing_(aliasing), is_hoisted_(source, false) {}

 private:
  void rewrite(const Node& node) override {
    if (is_hoisted_[&node]) return;
    if (const auto found = carried_.find(&node); found != carried_.end())
      return node.op == Op::Load ? bind(&node, *found->second) : void(*found->second = mapped(node.operand(2)));
    if (node.op == Op::Exit && extra_results_.contains(node.owner)) {
      Values results = mapped(node.operands);
      results.insert(results.end(), extra_results_[node.owner].begin(), extra_results_[node.owner].end());
      return builder().exit(mapped(node.owner), results);
    }
    if (node.op != Op::Loop || !next_of(node) || count_nodes(node.regions[0]) > largest_loop ||
        contains(node.regions[0], is_fence))
      return Rewriter::rewrite(node);
    rewrite_loop(node);
  }

  bool is_invariant(const Node* value, const Node& loop) const {
    return is_defined_before(value, loop) || is_hoisted_[value];
  }

  bool has_fixed_place(const Node& access, const Node& loop) const {
    return is_invariant(access.operand(0), loop) && is_invariant(access.operand(1), loop);
  }

  bool can_hoist(const Node& node, const Node& loop) const {
    const auto changes_it = [&](const Node& other) {
      return other.op == Op::Store && aliasing_.may_overlap(other, node);
    };
    if (node.op == Op::Load) return has_fixed_place(node, loop) && !contains(loop.regions[0], changes_it);
    return std::ranges::all_of(node.operands, [&](const Node* operand) { return is_invariant(operand, loop); });
  }

  void hoist(const Node& node) {
    builder().location = node.location;
    Rewriter::rewrite(node);
    is_hoisted_[&node] = true;
  }

  Node* load_if(Node* condition, const Node& access) {
    Builder& b = builder();
    b.location = access.location;
    const Type type = access.accessed_type();
    return b.choose(condition, {type}, [&](bool holds) {
      return Values{holds ? b.load(type, mapped(access.operand(0)), mapped(access.operand(1))) : b.undefined(type)};
    })[0];
  }

  /// The loads and stores of the place that `store` writes, if they all stand in `body` itself.
  Values updates_of(const Node& store, const Node& loop, std::span<Node* const> body) const {
    Values same;
    std::ranges::copy_if(body, std::back_inserter(same), [&](const Node* node) {
      return node->is_load_or_store() && node->operand(0) == store.operand(0) && node->operand(1) == store.operand(1) &&
             node->accessed_type() == store.accessed_type();
    });
    const auto meets = [&](const Node& node) { return node.accesses_memory() && aliasing_.may_overlap(store, node); };
    return same[0]->op == Op::Load && count_nodes(loop.regions[0], meets) == same.size() ? same : Values{};
  }

  // What comes before the first test runs at least once. What follows it is loaded only if the first trip passes it.
  void rewrite_loop(const Node& loop) {
    const Region& region = loop.regions[0];
    auto at = region.begin();
    for (; (*at)->kind() == Kind::Pure || (*at)->op == Op::Load || is_range_check((*at)->op); ++at) {
      if (can_hoist(**at, loop)) {
        hoist(**at);
      } else if ((*at)->kind() != Kind::Pure) {
        break;
      }
    }
    const Node& test = **at;
    const std::optional<std::size_t> arm = leaving_arm(test);
    if (!arm) return Rewriter::rewrite(loop);
    Node* runs = passes_first_test(loop, test);

    const auto may_leave = [&](const Node& node) {
      return node.op == Op::Require || (node.op == Op::Exit && node.owner->id <= loop.id);
    };
    const auto end =
        std::find_if(++at, region.end(), [&](const Node* node) { return is_or_contains(*node, may_leave); });
    const Node* exit = test.regions[*arm][0];
    const bool has_one_exit = end == region.end() && exit->op == Op::Exit && exit->owner == &loop;
    // LLVM hoists from a straight loop by itself, and knows when the registers would not hold the value.
    const bool is_straight =
        std::all_of(at, region.end(), [](const Node* node) { return node->regions.empty() && !can_fault(node->op); });
    std::vector<Values> elements;
    for (const Node* node : std::span(at, end)) {
      if (node->kind() == Kind::Pure && can_hoist(*node, loop)) hoist(*node);
      if (node->op == Op::Load && !is_straight && can_hoist(*node, loop)) {
        bind(node, load_if(runs, *node));
        is_hoisted_[node] = true;
      }
      if (node->op != Op::Store || !has_one_exit || !has_fixed_place(*node, loop)) continue;
      const Values updates = updates_of(*node, loop, {at, end});
      if (!updates.empty() && std::ranges::count(elements, updates) == 0) elements.push_back(updates);
    }
    builder().location = loop.location;
    elements.empty() ? Rewriter::rewrite(loop) : carry(loop, elements, runs);
  }

  void carry(const Node& loop, const std::vector<Values>& elements, Node* runs) {
    Builder& b = builder();
    Values initial;
    for (const Values& updates : elements) initial.push_back(load_if(runs, *updates[0]));
    const auto trip = [&](const Values& own) {
      Values current = extra_results_[&loop] = own;
      for (std::size_t i = 0; i < elements.size(); ++i)
        for (const Node* access : elements[i]) carried_[access] = &current[i];
      rewrite_region({loop.regions[0].begin(), loop.regions[0].end() - 1});
      return current;
    };
    const Values results = extend_loop(loop, initial, trip, types_of(initial));
    b.when(runs, [&] {
      for (std::size_t i = 0; i < elements.size(); ++i)
        b.store(mapped(elements[i][0]->operand(0)), mapped(elements[i][0]->operand(1)), results[i]);
    });
  }

  const Aliasing& aliasing_;
  NodeMap<bool> is_hoisted_;
  std::map<const Node*, Node**> carried_;  ///< For a load or store of a carried element, its value so far.
  std::map<const Node*, Values> extra_results_;
};

}  // namespace

void hoist_accesses(Module& module, bool disjoint) {
  rewrite_with(module.entry());  // Puts the ids in program order.
  rewrite_with<Hoister>(module.entry(), Aliasing(module, disjoint));
  remove_dead_code(module.entry());
}

}  // namespace kc::transforms
