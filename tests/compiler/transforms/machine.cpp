#include "tests/compiler/transforms/machine.hpp"

namespace kc::test {
namespace {

using namespace ir;

class Machine {
 public:
  Machine(const Function& function, const Inputs& inputs, std::size_t max_prints)
      : inputs_(inputs), max_prints_(max_prints), values_(function) {
    if (run_construct(function.body())) return;
    for (const Node* result : function.body().results) trace.values.push_back(values_[result]);
  }

  Trace trace;

 private:
  Bits value_of(const Node* node) const {
    switch (node->op) {
      case Op::Constant: return node->immediate;
      case Op::Argument: return inputs_.arguments[node->immediate] & mask_of(node->type);
      case Op::LaunchIndex: return inputs_.index;
      case Op::BoxFirst: return inputs_.first;
      case Op::BoxLast: return inputs_.last;
      default: return values_[node];
    }
  }

  void assign(const Values& ports, const std::vector<Bits>& values) {
    for (std::size_t i = 0; i < ports.size(); ++i) values_[ports[i]] = values[i];
  }

  /// Returns null if the construct completes, and otherwise the exit that goes further or the node that ends the run.
  const Node* run_construct(const Node& construct) {
    const Region& region = construct.regions[construct.op == Op::If && !value_of(construct.operand(0))];
    const Node* end = run_region(region, construct);
    while (end == region.back() && end->op == Op::Next) end = run_region(region, construct);
    return end->owner == &construct ? nullptr : end;
  }

  const Node* run_region(const Region& region, const Node& construct) {
    std::vector<Bits> operands;
    for (const Node* node : region) {
      operands.clear();
      for (const Node* operand : node->operands) operands.push_back(value_of(operand));
      if (node->kind() == Kind::Construct) {
        assign(node->parameters, operands);
        if (const Node* end = run_construct(*node)) return end;
      } else if (node->op == Op::Exit || node->op == Op::Next) {
        assign(node->op == Op::Exit ? node->owner->results : construct.parameters, operands);
      } else if (trace.end = step(*node, operands); trace.end != Trace::End::Returned) {
        return node;
      }
    }
    return region.back();
  }

  Trace::End step(const Node& node, const std::vector<Bits>& operands) {
    if (node.op == Op::Print) {
      trace.values.insert(trace.values.end(), operands.begin(), operands.end());
      return ++prints_ < max_prints_ ? Trace::End::Returned : Trace::End::OutOfSteps;
    }
    if (node.op == Op::Require) return operands[0] ? Trace::End::Returned : Trace::End::Faulted;
    KC_ASSERT(node.kind() == Kind::Pure || is_range_check(node.op));
    values_[&node] = is_range_check(node.op) ? operands[0] : evaluate(node, operands);
    return !is_range_check(node.op) || operands[0] < operands[1] ? Trace::End::Returned : Trace::End::Faulted;
  }

  const Inputs& inputs_;
  std::size_t max_prints_, prints_ = 0;
  NodeMap<Bits> values_;
};

}  // namespace

Trace run(const Function& function, const Inputs& inputs, std::size_t max_prints) {
  return Machine(function, inputs, max_prints).trace;
}

}  // namespace kc::test
