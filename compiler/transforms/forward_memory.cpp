#include "compiler/analysis/provenance.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

/// The most accesses that are remembered, which keeps the time linear.
constexpr std::size_t window = 128;

/// The most operations in a branch that becomes selects.
constexpr std::size_t longest_branch = 16;

struct Place {
  const Node* object;
  SplitOffset offset;
  Type type;
  bool operator==(const Place&) const = default;
};

Place place_of(const Node& access) { return {access.operand(0), split_offset(access), access.accessed_type()}; }

/// The condition that chooses among places, as in `*(c ? p : q)` or `c ? node.a : node.b`, or null.
const Node* choice_in(const Place& place) {
  const Node* base = place.offset.base;
  if (place.object->op == Op::Select) return place.object->operand(0);
  if (base && base->op == Op::Add && base->operand(1)->op == Op::Select &&
      base->operand(1)->operand(1)->is_constant() && base->operand(1)->operand(2)->is_constant())
    return base->operand(1)->operand(0);
  return base && base->op == Op::Select ? base->operand(0) : nullptr;
}

/// The place, given that its choice is `taken`.
Place given(Place place, bool taken) {
  const Node *condition = choice_in(place), *base = place.offset.base;
  const auto arm = [&](const Node* value) {
    return value->op == Op::Select && value->operand(0) == condition ? value->operand(taken ? 1 : 2) : value;
  };
  place.object = arm(place.object);
  if (base && arm(base) != base) {
    place.offset = {split_sum(arm(base)).base, split_sum(arm(base)).constant + place.offset.constant};
  } else if (base && base->op == Op::Add && !split_sum(arm(base->operand(1))).base) {
    place.offset = {base->operand(0), arm(base->operand(1))->integer() + place.offset.constant};
  }
  return place;
}

bool is_multiple(const Node& offset, std::int64_t size) {
  if (offset.op == Op::Add) return is_multiple(*offset.operand(0), size) && is_multiple(*offset.operand(1), size);
  return offset.has_constant(Op::Mul) && offset.operand(1)->integer() % size == 0;
}

class Forwarder : public Rewriter {
 public:
  Forwarder(const Function& source, Builder& builder, const Module& module, const Aliasing& aliasing,
            const std::vector<bool>& is_read_only)
      : Rewriter(source, builder), module_(module), aliasing_(aliasing), is_read_only_(is_read_only) {}

 private:
  struct Content {
    const Node* access;  ///< In the source.
    Place place;
    Node* value;
  };

  void rewrite(const Node& node) override {
    if (node.op == Op::Load) return bind(&node, value_at(node));
    if (node.op == Op::Store) return store(node, mapped(node.operand(2)));
    if (node.op == Op::If && can_flatten(node)) return flatten(node);
    if (node.op == Op::Loop) forget_all_in(node);
    if (node.regions.empty()) {
      Rewriter::rewrite(node);
      return forget(node);
    }
    const std::vector<Content> before = known_;
    const auto arm = [&](std::size_t i) {
      return [&, i](Node* label) {
        known_ = before;
        copy_of(node, i)(label);
      };
    };
    if (node.op == Op::If) {
      bind(node.results, builder().branch(mapped(node.operand(0)), types_of(node.results), arm(0), arm(1)));
    } else {
      Rewriter::rewrite(node);
    }
    known_ = before;
    forget_all_in(node);
  }

  const Content* find(const Place& place) const {
    const auto found = std::ranges::find(known_, place, &Content::place);
    return found == known_.end() ? nullptr : &*found;
  }

  Node* remember(const Node& access, Node* value) {
    if (find(place_of(access))) return value;
    if (known_.size() == window) known_.erase(known_.begin());
    return known_.emplace_back(Content{&access, place_of(access), value}).value;
  }

  /// Also through a choice between references, such as std::max returns. Null if it is not known.
  Node* known_value(const Place& place, int depth) {
    if (const Content* content = find(place)) return content->value;
    if (depth == 0 || !choice_in(place)) return nullptr;
    Node* first = known_value(given(place, true), depth - 1);
    Node* second = first ? known_value(given(place, false), depth - 1) : nullptr;
    return second ? builder().select(mapped(choice_in(place)), first, second) : nullptr;
  }

  /// Whether both places are members of one element of an array, so that if either can be read, both can.
  bool share_element(const Place& a, const Place& b) const {
    if (a.object != b.object || a.object->op != Op::Argument || !a.offset.base || a.offset.base != b.offset.base)
      return false;
    const ir::Argument& array = module_.arguments[a.object->immediate];
    const auto is_member = [&](const Place& place) {
      return place.offset.constant >= 0 && place.offset.constant + size_of(place.type) <= array.size;
    };
    return array.role == Role::Buffer && is_multiple(*a.offset.base, array.size) && is_member(a) && is_member(b);
  }

  /// In `left ? node.a : node.b`, the loads need not wait for the condition. Null for any other load.
  Node* load_both_members(const Node& load) {
    const Place place = place_of(load);
    if (!choice_in(place) || place.object->op != Op::Argument ||
        !share_element(given(place, true), given(place, false)))
      return nullptr;
    const std::array arms{given(place, true).offset, given(place, false).offset};
    Builder& b = builder();
    const auto member = [&](const SplitOffset& arm) {
      return b.load(load.type, mapped(place.object), b.add(mapped(arm.base), b.i64(arm.constant)));
    };
    Node* first = member(arms[0]);
    return b.select(mapped(choice_in(place)), first, member(arms[1]));
  }

  Node* value_at(const Node& access) {
    constexpr int deepest_choice = 6;
    if (Node* value = known_value(place_of(access), deepest_choice)) return remember(access, value);
    if (Node* value = load_both_members(access)) return remember(access, value);
    return remember(access,
                    builder().load(access.accessed_type(), mapped(access.operand(0)), mapped(access.operand(1))));
  }

  void store(const Node& access, Node* value) {
    builder().store(mapped(access.operand(0)), mapped(access.operand(1)), value);
    forget(access);
    remember(access, value);
  }

  void forget(const Node& change) {
    if (change.op != Op::Store && !is_fence(change)) return;
    std::erase_if(known_, [&](const Content& content) {
      const Node* object = content.access->operand(0);
      if (object->op == Op::Argument && is_read_only_[object->immediate]) return false;
      return is_fence(change) || aliasing_.may_overlap(change, *content.access);
    });
  }

  void forget_all_in(const Node& construct) {
    for (const Region& region : construct.regions) walk(region, [&](const Node& node) { forget(node); });
  }

  // To store an unchanged value is safe only where this index stores anyway: no other may then use the place.
  bool can_flatten(const Node& branch) const {
    const auto is_harmless = [&](const Node* node) {
      if (!node->is_load_or_store())
        return node->kind() == Kind::Pure ? node->op != Op::Math : node->op == Op::Exit && node->owner == &branch;
      const Place place = place_of(*node);
      const Content* content = find(place);
      if (node->op == Op::Store) return content && content->access->op == Op::Store;
      return content ||
             std::ranges::any_of(known_, [&](const Content& other) { return share_element(place, other.place); });
    };
    return branch.regions[0].size() + branch.regions[1].size() <= longest_branch &&
           std::ranges::all_of(branch.regions,
                               [&](const Region& arm) { return std::ranges::all_of(arm, is_harmless); });
  }

  void flatten(const Node& branch) {
    Node* condition = mapped(branch.operand(0));
    for (const bool taken : {true, false}) {
      const Region& arm = branch.regions[!taken];
      for (const Node* node : std::span(arm).first(arm.size() - 1)) {
        if (node->op != Op::Store) {
          rewrite(*node);
          continue;
        }
        Node *value = mapped(node->operand(2)), *old = value_at(*node);
        store(*node, builder().select(condition, taken ? value : old, taken ? old : value));
      }
    }
    for (std::size_t i = 0; i < branch.results.size(); ++i)
      bind(branch.results[i], builder().select(condition, mapped(branch.regions[0].back()->operand(i)),
                                               mapped(branch.regions[1].back()->operand(i))));
  }

  const Module& module_;
  const Aliasing& aliasing_;
  const std::vector<bool>& is_read_only_;
  std::vector<Content> known_;
};

// A check may stand between the two stores, since what a launch that faults has written is unspecified.
void remove_dead_stores(Region& region, const Aliasing& aliasing) {
  std::vector<const Node*> later;
  std::set<const Node*> dead;
  for (std::size_t i = region.size(); i-- > 0;) {
    Node* node = region[i];
    for (Region& inner : node->regions) remove_dead_stores(inner, aliasing);
    if (is_fence(*node) || !node->regions.empty() || later.size() > window) later.clear();
    if (node->op == Op::Load)
      std::erase_if(later, [&](const Node* store) { return aliasing.may_overlap(*store, *node); });
    if (node->op != Op::Store) continue;
    if (std::ranges::any_of(later, [&](const Node* store) { return place_of(*store) == place_of(*node); })) {
      dead.insert(node);
    } else {
      later.push_back(node);
    }
  }
  std::erase_if(region, [&](const Node* node) { return dead.contains(node); });
}

}  // namespace

void forward_memory(Module& module, bool disjoint) {
  std::vector<bool> is_read_only;
  for (const Use& use : argument_uses(module)) is_read_only.push_back(disjoint && !use.writes);
  rewrite_with<Forwarder>(module.entry(), module, Aliasing(module, disjoint), is_read_only);
  remove_dead_stores(module.entry().region(), Aliasing(module, disjoint));
  remove_dead_code(module.entry());
}

}  // namespace kc::transforms
