#include "compiler/analysis/loop_counter.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace ir;
using analysis::CountedLoop;

/// Whether the node extends `counter` where a guard has shown that it is far from wrapping.
bool widens(const Node& node, const Node* counter) {
  return node.op == Op::SExt && node.immediate && node.operand(0) == counter;
}

class CounterWidener : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Node& node) override {
    if (node.op == Op::SExt && node.immediate && wide_.contains(node.operand(0)))
      return bind(&node, wide_[node.operand(0)]);
    const std::optional<CountedLoop> counted = CountedLoop::of(node);
    if (!counted || !contains(node.regions[0], [&](const Node& use) { return widens(use, counted->counter); }))
      return Rewriter::rewrite(node);
    Builder& b = builder();
    Node* first = b.resize(mapped(analysis::start_value(*counted->counter)), Type::I64, true);
    Node* end = may_seem_endless(*counted) ? strict_bound(*counted) : nullptr;
    extend_loop(node, {first}, [&](const Values& own) {
      wide_[counted->counter] = own[0];
      write_trip(node, *counted, end);
      return Values{b.add(own[0], b.i64(counted->step))};
    });
  }

  Node* strict_bound(const CountedLoop& counted) {
    Builder& b = builder();
    Node* bound = b.binary(Op::SMin, mapped(counted.bound), b.constant(Type::I32, INT32_MAX - counted.step));
    return b.add(bound, b.constant(Type::I32, counted.relation == Op::SLe ? 1 : 0));
  }

  /// With an `end`, the loop runs while its counter is below that.
  void write_trip(const Node& loop, const CountedLoop& counted, Node* end) {
    Builder& b = builder();
    const Region& region = loop.regions[0];
    const auto body = std::ranges::find(region, counted.test) + 1;
    rewrite_region({region.begin(), body - 1});
    b.location = counted.test->location;
    if (end) {
      b.exit_unless(b.compare(Op::SLt, mapped(counted.counter), end), mapped(&loop), mapped(counted.exit->operands));
    } else {
      Rewriter::rewrite(*counted.test);
    }
    rewrite_region({body, region.end() - 1});
  }

  /// NVRTC unrolls only a loop whose trips it can count, and by `k <= n` alone the counter might wrap.
  static bool may_seem_endless(const CountedLoop& counted) {
    return counted.counter->type == Type::I32 && !counted.extension && counted.offset == 0 && counted.step > 0 &&
           (counted.relation == Op::SLe || (counted.relation == Op::SLt && counted.step > 1));
  }

  std::map<const Node*, Node*> wide_;
};

}  // namespace

void widen_counters(Function& function) {
  rewrite_with(function);  // Puts the ids in program order.
  rewrite_with<CounterWidener>(function);
  remove_dead_code(function);
}

}  // namespace kc::transforms
