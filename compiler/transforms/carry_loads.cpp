#include <set>
#include <utility>

#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

/// In a longer loop, one load matters little.
constexpr std::size_t longest_loop = 200;

bool is_straight(const Node* node) {
  return node->kind() == Kind::Pure || node->op == Op::Load || is_range_check(node->op);
}

/// Whether a trip either keeps the parameter or replaces it.
bool is_choice(const Node* parameter) {
  const Node* next = next_of(*parameter->owner)->operand(index_in_owner(*parameter));
  return next->op == Op::Select && (next->operand(1) == parameter) != (next->operand(2) == parameter);
}

/// Whether the loop has such a parameter, writes nothing, and is straight but for a test at its start.
bool may_carry(const Node& loop) {
  if (loop.op != Op::Loop || !next_of(loop) || std::ranges::none_of(loop.parameters, is_choice)) return false;
  const Region& body = loop.regions[0];
  const auto test = std::ranges::find_if(body, [](const Node* node) { return node->kind() != Kind::Pure; });
  return body.size() <= longest_loop && leaving_arm(**test) && std::all_of(test + 1, body.end() - 1, is_straight);
}

class LoadCarrier : public Rewriter {
 public:
  /// The loads in `excluded` stay. If another turns out to need a new load, it joins them, and the copy is useless.
  LoadCarrier(const Function& source, Builder& builder, std::set<const Node*>& excluded)
      : Rewriter(source, builder), excluded_(excluded) {}

 private:
  struct Carried {
    const Node *load, *place;
  };

  void rewrite(const Node& node) override {
    if (values_.contains(&node)) return bind(&node, values_[&node]);
    if (passed_.contains(&node)) return bind(&node, builder().emit(Op::AssumeIndex, node.type, mapped(node.operands)));
    const std::vector<Carried> loads = may_carry(node) ? find_loads(node) : std::vector<Carried>();
    loads.empty() ? Rewriter::rewrite(node) : write_loop(node, loads);
  }

  /// Those whose addresses follow from one chosen parameter, and from no other value that changes.
  std::vector<Carried> find_loads(const Node& loop) const {
    std::map<const Node*, const Node*> places;  // Null for a value that never changes.
    for (const Node* parameter : loop.parameters)
      if (is_choice(parameter)) places[parameter] = parameter;
    std::vector<Carried> loads;
    for (const Node* node : loop.regions[0]) {
      const Node* place = nullptr;
      const auto fits = [&](const Node* operand) {
        const Node* own = find_or(places, operand);
        return own ? !std::exchange(place, place ? place : own) || place == own
                   : places.contains(operand) || is_defined_before(operand, loop);
      };
      if (!is_straight(node) || !std::ranges::all_of(node->operands, fits)) continue;
      if (node->op != Op::Load) places[node] = place;
      if (node->op == Op::Load && place && !excluded_.contains(node)) loads.push_back({node, place});
    }
    return loads;
  }

  /// Makes the load, with its checks, at another place. Where the loop has done so, the builder hands that back.
  Node* load_at(const Carried& carried, Node* place) {
    std::map<const Node*, Node*> copies{{carried.place, place}};
    std::set<const Node*> followers{carried.place};
    const std::function<Node*(const Node*)> copy = [&](const Node* value) {
      if (copies.contains(value)) return copies[value];
      if (is_defined_before(value, *carried.place->owner)) return mapped(value);
      Values operands;
      for (const Node* operand : value->operands) {
        operands.push_back(copy(operand));
        if (followers.contains(operand)) followers.insert(value);
      }
      if (is_range_check(value->op) && followers.contains(value)) passed_.insert(value);
      builder().location = value->location;
      return copies[value] = builder().emit(value->op, value->type, operands, value->immediate, value->name);
    };
    return copy(carried.load);
  }

  void write_loop(const Node& loop, const std::vector<Carried>& loads) {
    Builder& b = builder();
    const Region& body = loop.regions[0];
    Node* runs = passes_first_test(loop, **std::ranges::find(body, Op::If, &Node::op));
    Values initial;
    for (const Carried& carried : loads) {
      const Type type = carried.load->type;
      initial.push_back(b.choose(runs, {type}, [&](bool holds) {
        return Values{holds ? load_at(carried, mapped(carried.place)) : b.undefined(type)};
      })[0]);
    }
    b.location = loop.location;
    extend_loop(loop, initial, [&](const Values& own) {
      for (std::size_t i = 0; i < loads.size(); ++i) values_[loads[i].load] = own[i];
      rewrite_region({body.begin(), body.end() - 1});
      Values following;
      if (b.reachable())
        for (const Carried& carried : loads) following.push_back(next_value(carried));
      return following;
    });
  }

  Node* next_value(const Carried& carried) {
    const Node& choice = *next_of(*carried.place->owner)->operand(index_in_owner(*carried.place));
    const bool keeps_if = choice.operand(1) == carried.place;
    const std::size_t known = builder().function().id_limit();
    Node *kept = values_[carried.load], *taken = load_at(carried, mapped(choice.operand(keeps_if ? 2 : 1)));
    if (taken->id >= known || taken->op != Op::Load) excluded_.insert(carried.load);
    return builder().select(mapped(choice.operand(0)), keeps_if ? kept : taken, keeps_if ? taken : kept);
  }

  std::set<const Node*>& excluded_;
  std::map<const Node*, Node*> values_;  ///< The parameter that stands for each carried load.
  std::set<const Node*> passed_;         ///< The checks of those loads, which were made when the place was chosen.
};

}  // namespace

void carry_loads(Function& function) {
  if (!contains(function.region(), may_carry)) return;
  rewrite_with(function);  // Puts the ids in program order.
  std::set<const Node*> excluded;
  for (;;) {
    const std::size_t known = excluded.size();
    Function result = rewritten<LoadCarrier>(function, excluded);
    if (excluded.size() > known) continue;
    function = std::move(result);
    return remove_dead_code(function);
  }
}

}  // namespace kc::transforms
