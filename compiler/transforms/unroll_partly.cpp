#include <set>

#include "compiler/analysis/loop_counter.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

/// The nodes that compute what a loop's checks compare, and the checks, in program order. Nothing unless all of these
/// could run ahead of the earlier trips: the loop is straight and only reads, and they follow from its counters alone.
Values checks_ahead(const Node& loop, const CountedLoop& counted) {
  const Region& region = loop.regions[0];
  const auto first_check = std::ranges::find_if(region, [](const Node* node) { return is_range_check(node->op); });
  std::set<const Node*> needed;
  Values found;
  for (auto at = region.end() - 1; at-- != region.begin();) {
    Node* node = *at;
    const bool is_check = is_range_check(node->op);
    if (!is_check && node->kind() != Kind::Pure && node->op != Op::Load && node != counted.test) return {};
    if (!is_check && !needed.contains(node)) continue;
    if (node->op == Op::Load && at > first_check) return {};
    needed.insert(node->operands.begin(), node->operands.end());
    found.insert(found.begin(), node);
  }
  const auto is_unknown = [&](const Node* parameter) {
    return needed.contains(parameter) && !constant_step(*parameter);
  };
  return std::ranges::any_of(loop.parameters, is_unknown) ? Values() : found;
}

class PartialUnroller : public Rewriter {
 public:
  PartialUnroller(const Function& source, Builder& builder, const std::map<const Node*, int>& factors)
      : Rewriter(source, builder), factors_(factors) {}

 private:
  void rewrite(const Node& node) override {
    if (!factors_.contains(&node)) return Rewriter::rewrite(node);
    Builder& b = builder();
    const CountedLoop counted = CountedLoop::of(node).value();
    Values initial = mapped(node.operands);
    Node* first = initial[index_in_owner(*counted.counter)];
    Node* rounds = b.binary(Op::UDiv, counted.trips(b, first, mapped(counted.bound)), b.i64(factors_.at(&node)));
    Node* end = b.add(first, b.resize(b.mul(rounds, b.i64(factors_.at(&node) * counted.step)), first->type, false));
    initial = b.loop(initial, types_of(node.parameters), [&](Node* label) { write_trips(node, counted, *label, end); });
    bind(node.results, b.loop(initial, types_of(node.results), [&](Node* label) {
      bind(&node, label);
      bind(node.parameters, label->parameters);
      rewrite_region({node.regions[0].begin(), node.regions[0].end() - 1});
      if (b.reachable()) b.next(mapped(next_of(node)->operands));
    }));
  }

  /// Runs until the counter reaches `end`.
  void write_trips(const Node& loop, const CountedLoop& counted, Node& label, Node* end) {
    Builder& b = builder();
    Values values = label.parameters;
    // By `!=`, LLVM would give `end` as the counter's last value, and spend copies on that.
    const bool rises = counted.relation == Op::SLt && counted.step == 1 && counted.offset == 0 && !counted.extension;
    b.exit_unless(b.compare(rises ? Op::SLt : Op::Ne, values[index_in_owner(*counted.counter)], end), &label, values);
    // If a check would fail, the loop that follows finds which.
    const Values ahead = checks_ahead(loop, counted);
    if (!ahead.empty()) b.exit_unless(all_pass(loop, ahead, values), &label, values);
    for (int trip = 0; trip < factors_.at(&loop); ++trip) {
      bind(loop.parameters, values);
      for (const Node* node : loop.regions[0])
        if (node != counted.test && node->op != Op::Next) write(*node, loop, trip, !ahead.empty());
      values = mapped(next_of(loop)->operands);
    }
    b.next(values);
  }

  void write(const Node& node, const Node& loop, int trip, bool drops_checks) {
    Builder& b = builder();
    b.location = node.location;
    if (drops_checks && is_range_check(node.op)) return bind(&node, mapped(node.operand(0)));
    // A counter that cannot wrap is widened once, so that the trips' offsets visibly differ by constants.
    const bool widens = node.op == Op::SExt && node.immediate && node.operand(0)->owner == &loop;
    const Node* step = widens ? constant_step(*node.operand(0)) : nullptr;
    if (trip > 0 && step) return bind(&node, b.add(mapped(&node), b.i64(step->integer())));
    rewrite(node);
  }

  /// Compares only the greatest of the indices that have the same limit.
  Node* all_pass(const Node& loop, const Values& ahead, Values values) {
    Builder& b = builder();
    std::vector<std::pair<Node*, Node*>> greatest;
    for (int trip = 0; trip < factors_.at(&loop); ++trip) {
      bind(loop.parameters, values);
      for (const Node* node : ahead) {
        write(*node, loop, trip, true);
        if (!is_range_check(node->op)) continue;
        Node *index = mapped(node->operand(0)), *limit = mapped(node->operand(1));
        const auto same = std::ranges::find(greatest, limit, &std::pair<Node*, Node*>::second);
        if (same == greatest.end()) {
          greatest.emplace_back(index, limit);
        } else {
          same->first = greater(same->first, index);
        }
      }
      for (std::size_t i = 0; i < values.size(); ++i)
        if (const Node* step = constant_step(*loop.parameters[i])) values[i] = b.add(values[i], mapped(step));
    }
    Node* passes = b.boolean(true);
    for (const auto& [index, limit] : greatest) passes = b.both(passes, b.compare(Op::ULt, index, limit));
    return passes;
  }

  /// As unsigned numbers, whose order widening keeps.
  Node* greater(Node* x, Node* y) {
    Builder& b = builder();
    if (x->op != y->op || (x->op != Op::SExt && x->op != Op::ZExt) || x->operand(0)->type != y->operand(0)->type)
      return b.binary(Op::UMax, x, y);
    return b.resize(b.binary(Op::UMax, x->operand(0), y->operand(0)), Type::I64, x->op == Op::SExt);
  }

  const std::map<const Node*, int>& factors_;
};

}  // namespace

std::map<const Node*, int> find_checked_gathers(const Function& function, std::size_t longest, int factor) {
  std::map<const Node*, int> factors;
  walk(function.region(), [&](const Node& loop) {
    const std::optional<CountedLoop> counted = CountedLoop::of(loop);
    const Values ahead = counted && loop.regions[0].size() <= longest ? checks_ahead(loop, *counted) : Values();
    if (std::ranges::count(ahead, Op::Load, &Node::op) > 0) factors[&loop] = factor;
  });
  return factors;
}

void unroll_partly(Function& function, const std::map<const Node*, int>& factors) {
  rewrite_with<PartialUnroller>(function, factors);
  remove_dead_code(function);
}

}  // namespace kc::transforms
