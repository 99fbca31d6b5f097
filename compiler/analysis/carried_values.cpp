#include "compiler/analysis/carried_values.hpp"

namespace kc::analysis {
namespace {

using namespace ir;
using enum Op;

/// Whether the value can be had before the delay's first use. `open` holds the parameters that wait for it.
bool add_needed(Delay& delay, const Node* value, const Node& loop, std::set<const Node*>& open) {
  constexpr std::size_t most_needed = 32;  // It also bounds the depth of the search.
  if (is_defined_before(value, loop) || constant_step(*value) || std::ranges::count(delay.needed, value)) return true;
  if (value->op != Parameter && (value->op == Result ? value->owner : value)->id < delay.first_use->id) return true;
  if ((value->op != Parameter && value->kind() != Kind::Pure) || !open.insert(value).second ||
      open.size() > most_needed)
    return false;
  for (const Node* operand : value->op == Parameter ? Values{next_value(*value)} : value->operands)
    if (!add_needed(delay, operand, loop, open)) return false;
  delay.needed.push_back(value);
  return true;
}

/// The least and the greatest in the order that a comparison tests.
std::optional<std::pair<Op, Op>> extremes_of(Op comparison) {
  if (comparison == Lt || comparison == Le) return {{FMin, FMax}};
  if (comparison == SLt || comparison == SLe) return {{SMin, SMax}};
  if (comparison == ULt || comparison == ULe) return {{UMin, UMax}};
  return std::nullopt;
}

/// Fills in the extreme, if the condition compares one of `carried`. Returns what it is compared with.
Node* find_extreme(Choice& choice, const Values& carried) {
  const Node& test = *choice.condition;
  const auto extremes = extremes_of(test.op);
  // A comparison of floats that fails may have met a NaN.
  if (!extremes || (!choice.replaces_if && is_float(test.operand(0)->type))) return nullptr;
  const bool is_left = std::ranges::count(carried, test.operand(0));
  if (!is_left && !std::ranges::count(carried, test.operand(1))) return nullptr;
  choice.best = test.operand(!is_left);
  choice.extreme = is_left == choice.replaces_if ? extremes->second : extremes->first;
  choice.keeps_first = (test.op == Lt || test.op == SLt || test.op == ULt) == choice.replaces_if;
  return test.operand(is_left);
}

}  // namespace

std::optional<Induction> Induction::of(const Node& parameter) {
  Induction found;
  for (const Node* sum = next_value(parameter); sum != &parameter;) {
    if (sum->op != Add && sum->op != Sub) return std::nullopt;
    const bool is_right = sum->op == Sub || is_defined_before(sum->operand(1), *parameter.owner);
    if (!is_defined_before(sum->operand(is_right), *parameter.owner)) return std::nullopt;
    (sum->op == Add ? found.added : found.subtracted).push_back(sum->operand(is_right));
    sum = sum->operand(!is_right);
  }
  return found;
}

std::optional<Delay> Delay::of(const Node& parameter, const CountedLoop& counted) {
  const Node& loop = *parameter.owner;
  const auto uses = [&](const Node& node) {
    return &node == next_of(loop) || (&node != counted.exit && std::ranges::count(node.operands, &parameter));
  };
  Delay delay{*std::ranges::find_if(loop.regions[0], [&](const Node* node) { return is_or_contains(*node, uses); })};
  std::set<const Node*> open;
  return add_needed(delay, &parameter, loop, open) ? std::optional(delay) : std::nullopt;
}

std::optional<Choice> Choice::of(const Node& parameter, const Values& carried) {
  const Node& update = *next_value(parameter);
  if (update.op != Select || (update.operand(1) == &parameter) == (update.operand(2) == &parameter))
    return std::nullopt;
  Choice choice{update.operand(0), update.operand(2) == &parameter};
  Node* rival = find_extreme(choice, carried);
  choice.inputs = {rival ? rival : update.operand(0)};
  if (rival) choice.nodes.insert(choice.condition);
  for (Node* other : carried) {
    const Node* next = next_value(*other);
    const bool is_chosen = next->op == Select && next->operand(0) == choice.condition &&
                           next->operand(choice.replaces_if ? 2 : 1) == other;
    Node* taken = is_chosen ? next->operand(choice.replaces_if ? 1 : 2) : nullptr;
    if (other == choice.best && is_integer(other->type) && next->op == choice.extreme &&
        std::ranges::is_permutation(next->operands, Values{other, rival}))
      taken = rival;
    if (other == choice.best && taken != rival) return std::nullopt;
    if (!taken) continue;
    choice.parameters.push_back(other);
    choice.nodes.insert({other, next});
    choice.inputs.push_back(taken);
  }
  return choice;
}

}  // namespace kc::analysis
