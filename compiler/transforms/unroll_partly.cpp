#include "compiler/analysis/loop_counter.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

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
    Node* trips = counted.trips(b, initial[index_in_owner(*counted.counter)], mapped(counted.bound));
    initial.push_back(b.binary(Op::UDiv, trips, b.i64(factors_.at(&node))));
    initial = b.loop(initial, types_of(node.parameters), [&](Node* label) { write_trips(node, counted, *label); });
    bind(node.results, b.loop(initial, types_of(node.results), [&](Node* label) {
      bind(&node, label);
      bind(node.parameters, label->parameters);
      rewrite_region({node.regions[0].begin(), node.regions[0].end() - 1});
      if (b.reachable()) b.next(mapped(next_of(node)->operands));
    }));
  }

  /// The last parameter of `label` counts down.
  void write_trips(const Node& loop, const CountedLoop& counted, Node& label) {
    Builder& b = builder();
    Node* left = label.parameters.back();
    Values values(label.parameters.begin(), label.parameters.end() - 1);
    b.exit_unless(b.compare(Op::Ne, left, b.i64(0)), &label, values);
    for (int trip = 0; trip < factors_.at(&loop); ++trip) {
      bind(loop.parameters, values);
      for (const Node* node : loop.regions[0]) {
        if (node == counted.test || node->op == Op::Next) continue;
        b.location = node->location;
        // A counter that cannot wrap is widened once, so that the trips' offsets visibly differ by constants.
        const bool widens = node->op == Op::SExt && node->immediate && node->operand(0)->owner == &loop;
        const Node* step = widens ? counter_step(*node->operand(0)) : nullptr;
        trip > 0 && step && step->is_constant() ? bind(node, b.add(mapped(node), b.i64(step->integer())))
                                                : rewrite(*node);
      }
      values = mapped(next_of(loop)->operands);
    }
    values.push_back(b.sub(left, b.i64(1)));
    b.next(values);
  }

  const std::map<const Node*, int>& factors_;
};

}  // namespace

void unroll_partly(Function& function, const std::map<const Node*, int>& factors) {
  rewrite_with<PartialUnroller>(function, factors);
  remove_dead_code(function);
}

}  // namespace kc::transforms
