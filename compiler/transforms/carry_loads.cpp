#include <set>
#include <span>
#include <utility>

#include "compiler/analysis/loop_counter.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;
using analysis::next_value;

/// In a longer loop, one load matters little.
constexpr std::size_t longest_loop = 200;

bool is_straight(const Node* node) {
  return node->kind() == Kind::Pure || node->op == Op::Load || is_range_check(node->op);
}

/// Whether a trip either keeps the parameter or replaces it.
bool is_choice(const Node* parameter) {
  const Node* next = next_value(*parameter);
  return next->op == Op::Select && (next->operand(1) == parameter) != (next->operand(2) == parameter);
}

/// Whether the loop has such a parameter, writes nothing, and is straight but for a test at its start.
bool may_carry(const Node& loop) {
  if (loop.op != Op::Loop || !next_of(loop) || std::ranges::none_of(loop.parameters, is_choice)) return false;
  const Region& body = loop.regions[0];
  const auto test = std::ranges::find_if(body, [](const Node* node) { return node->kind() != Kind::Pure; });
  return body.size() <= longest_loop && leaving_arm(**test) && std::all_of(test + 1, body.end() - 1, is_straight);
}

/// A load whose address follows from one parameter or result of a construct, and from values that precede that.
struct PlacedLoad {
  const Node *load, *place;

  /// The operations from the place to the load, in order.
  std::vector<const Node*> operations() const {
    std::vector<const Node*> found;
    const std::function<void(const Node*)> add = [&](const Node* value) {
      if (value == place || is_defined_before(value, *place->owner) || std::ranges::count(found, value)) return;
      for (const Node* operand : value->operands) add(operand);
      found.push_back(value);
    };
    add(load);
    return found;
  }
};

/// The loads among `nodes` that are placed by one of `candidates`, which belong to `construct`.
std::vector<PlacedLoad> find_loads(const Node& construct, const Values& candidates, std::span<Node* const> nodes) {
  std::map<const Node*, const Node*> places;  // Null for a value that follows from none.
  for (const Node* candidate : candidates) places[candidate] = candidate;
  std::vector<PlacedLoad> loads;
  for (const Node* node : nodes) {
    const Node* place = nullptr;
    const auto fits = [&](const Node* operand) {
      const Node* own = find_or(places, operand);
      return own ? !std::exchange(place, place ? place : own) || place == own
                 : places.contains(operand) || is_defined_before(operand, construct);
    };
    if (!is_straight(node) || !std::ranges::all_of(node->operands, fits)) continue;
    if (node->op != Op::Load) places[node] = place;
    if (node->op == Op::Load && place) loads.push_back({node, place});
  }
  return loads;
}

/// Whether two loads would have the same address and the same checks, if they had the same place.
bool are_alike(const PlacedLoad& a, const PlacedLoad& b) {
  std::set<std::pair<const Node*, const Node*>> compared;
  const std::function<bool(const Node*, const Node*)> alike = [&](const Node* x, const Node* y) {
    if (x == a.place || y == b.place) return x == a.place && y == b.place;
    if (x == y || !compared.emplace(x, y).second) return true;
    return (x == a.load || x->kind() == Kind::Pure || is_range_check(x->op)) && compared.size() <= longest_loop &&
           std::tie(x->op, x->type, x->immediate) == std::tie(y->op, y->type, y->immediate) &&
           std::ranges::equal(x->operands, y->operands, alike);
  };
  return alike(a.load, b.load);
}

/// Otherwise to make the load earlier could change which check fails first.
bool holds_all_checks(const PlacedLoad& load, std::span<Node* const> before) {
  const std::vector<const Node*> own = load.operations();
  return std::ranges::all_of(before,
                             [&](const Node* node) { return !can_fault(node->op) || std::ranges::count(own, node); });
}

/// For results that are places, the load that is the next thing to happen, as in `*std::max_element(p, q)`.
using NextLoads = std::map<const Node*, PlacedLoad>;

void find_next_loads(const Region& region, NextLoads& found) {
  for (auto at = region.begin(); at != region.end(); ++at) {
    const Node& construct = **at;
    if (!construct.results.empty() && is_or_contains(construct, may_carry) &&
        (construct.op == Op::If || construct.op == Op::Loop)) {
      const auto next = std::find_if(at + 1, region.end(),
                                     [](const Node* node) { return !is_straight(node) || node->op == Op::Load; });
      if (next - at <= std::ptrdiff_t{longest_loop})
        for (const PlacedLoad& load : find_loads(construct, construct.results, {at + 1, next + 1}))
          if (holds_all_checks(load, {at + 1, next})) found.emplace(load.place, load);
      // The branch round the loop, for an empty range, passes its place on.
      for (std::size_t i = 0; (*next)->op == Op::Exit && i < (*next)->operands.size(); ++i) {
        const Node *own = (*next)->operand(i), *outer = (*next)->owner->results[i];
        if (own->owner == &construct && (*next)->owner->op == Op::If && found.contains(outer))
          found.emplace(own, found.at(outer));
      }
    }
    for (const Region& inner : construct.regions) find_next_loads(inner, found);
  }
}

class LoadCarrier : public Rewriter {
 public:
  /// The loads in `excluded` stay. If another turns out to need a new load, it joins them, and the copy is useless.
  LoadCarrier(const Function& source, Builder& builder, std::set<const Node*>& excluded)
      : Rewriter(source, builder), excluded_(excluded) {
    find_next_loads(source.region(), next_loads_);
  }

 private:
  void rewrite(const Node& node) override {
    if (values_.contains(&node)) return bind(&node, values_[&node]);
    if (passed_.contains(&node)) return bind(&node, builder().emit(Op::AssumeIndex, node.type, mapped(node.operands)));
    if (node.op == Op::Exit && exit_values_.contains(node.owner)) {
      Values values = mapped(node.operands);
      values.push_back(exit_values_[node.owner](node));
      return builder().exit(mapped(node.owner), values);
    }
    if (node.op == Op::If && result_to_load(node)) return write_branch(node, *result_to_load(node));
    const std::vector<PlacedLoad> loads = may_carry(node) ? loads_to_carry(node) : std::vector<PlacedLoad>();
    loads.empty() ? Rewriter::rewrite(node) : write_loop(node, loads);
  }

  std::vector<PlacedLoad> loads_to_carry(const Node& loop) const {
    Values choices;
    std::ranges::copy_if(loop.parameters, std::back_inserter(choices), is_choice);
    std::vector<PlacedLoad> loads = find_loads(loop, choices, loop.regions[0]);
    std::erase_if(loads, [&](const PlacedLoad& carried) { return excluded_.contains(carried.load); });
    return loads;
  }

  const Node* result_to_load(const Node& construct) const {
    const auto found = std::ranges::find_if(construct.results, [&](const Node* r) { return next_loads_.contains(r); });
    return found == construct.results.end() ? nullptr : *found;
  }

  /// Makes the load, with its checks, at another place. Where the loop has done so, the builder hands that back.
  Node* load_at(const PlacedLoad& placed, Node* place) {
    std::map<const Node*, Node*> copies{{placed.place, place}};
    for (const Node* node : placed.operations()) {
      Values operands;
      for (const Node* operand : node->operands)
        operands.push_back(copies.contains(operand) ? copies[operand] : mapped(operand));
      builder().location = node->location;
      copies[node] = builder().emit(node->op, node->type, operands, node->immediate, node->name);
    }
    return copies[placed.load];
  }

  /// The checks of its place were made when the value was loaded.
  void replace(const PlacedLoad& placed, Node* value) {
    values_[placed.load] = value;
    std::set<const Node*> followers{placed.place};
    for (const Node* node : placed.operations()) {
      if (std::ranges::none_of(node->operands, [&](const Node* operand) { return followers.contains(operand); }))
        continue;
      followers.insert(node);
      if (is_range_check(node->op)) passed_.insert(node);
    }
  }

  /// Notes what the next load finds at a result.
  void note_value(const Node& result, Node* value) {
    value_at_[&result] = value;
    if (const PlacedLoad& next = next_loads_.at(&result); next.place == &result) replace(next, value);
  }

  /// Each arm gives the value at its place too.
  void write_branch(const Node& branch, const Node& result) {
    const PlacedLoad& next = next_loads_.at(&result);
    exit_values_[&branch] = [&](const Node& exit) {
      const Node* place = exit.operand(index_in_owner(result));
      const bool is_known = value_at_.contains(place) && next_loads_.at(place).load == next.load;
      return is_known ? value_at_[place] : load_at(next, mapped(place));
    };
    Types types = types_of(branch.results);
    types.push_back(next.load->type);
    const Values results = builder().branch(mapped(branch.operand(0)), types, copy_of(branch, 0), copy_of(branch, 1));
    bind(branch.results, {results.begin(), results.end() - 1});
    note_value(result, results.back());
  }

  void write_loop(const Node& loop, const std::vector<PlacedLoad>& loads) {
    Builder& b = builder();
    const Region& body = loop.regions[0];
    const Node &test = **std::ranges::find(body, Op::If, &Node::op), &exit = *test.regions[*leaving_arm(test)][0];
    const Node* result = exit.op == Op::Exit && exit.owner == &loop ? result_to_load(loop) : nullptr;
    const auto is_needed_after = [&](const PlacedLoad& carried) {
      return result && exit.operand(index_in_owner(*result)) == carried.place &&
             are_alike(next_loads_.at(result), carried);
    };
    const auto given = std::ranges::find_if(loads, is_needed_after);

    Node* runs = passes_first_test(loop, test);
    Values initial;
    for (const PlacedLoad& carried : loads) {
      initial.push_back(b.choose(runs, {carried.load->type}, [&](bool holds) {
        if (!holds && !is_needed_after(carried)) return Values{b.undefined(carried.load->type)};
        return Values{load_at(holds ? carried : next_loads_.at(result), mapped(carried.place))};
      })[0]);
    }
    if (given != loads.end()) exit_values_[&loop] = [&, load = given->load](const Node&) { return values_[load]; };
    b.location = loop.location;
    const auto trip = [&](const Values& own) {
      for (std::size_t i = 0; i < loads.size(); ++i) replace(loads[i], own[i]);
      rewrite_region({body.begin(), body.end() - 1});
      Values following;
      if (b.reachable())
        for (const PlacedLoad& carried : loads) following.push_back(value_after_trip(carried));
      return following;
    };
    const Values last = extend_loop(loop, initial, trip, given != loads.end() ? Types{given->load->type} : Types());
    if (!last.empty()) note_value(*result, last[0]);
  }

  Node* value_after_trip(const PlacedLoad& carried) {
    const Node& choice = *next_value(*carried.place);
    const bool keeps_if = choice.operand(1) == carried.place;
    const std::size_t known = builder().function().id_limit();
    Node *kept = values_[carried.load], *taken = load_at(carried, mapped(choice.operand(keeps_if ? 2 : 1)));
    if (taken->id >= known || taken->op != Op::Load) excluded_.insert(carried.load);
    return builder().select(mapped(choice.operand(0)), keeps_if ? kept : taken, keeps_if ? taken : kept);
  }

  std::set<const Node*>& excluded_;
  NextLoads next_loads_;
  std::map<const Node*, Node*> values_;    ///< The parameter or the result that stands for each load.
  std::set<const Node*> passed_;           ///< The checks of those loads.
  std::map<const Node*, Node*> value_at_;  ///< See note_value.
  std::map<const Node*, std::function<Node*(const Node& exit)>> exit_values_;  ///< The added result of a construct.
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
