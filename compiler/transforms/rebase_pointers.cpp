#include <set>
#include <utility>

#include "compiler/analysis/loop_counter.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;
using analysis::counter_step;

const Node* without_constant(const Node* sum) { return sum->has_constant(Op::Add) ? sum->operand(0) : sum; }

/// The loop counters that are the offsets of pointers which the function goes through. One that is compared by order,
/// and not by its difference from another, is as good as an index already.
std::set<const Node*> find_pointers(const Function& function) {
  std::set<const Node*> pointers;
  NodeMap<bool> is_seen(function, false);
  Values pending;
  walk(function.region(), [&](const Node& node) {
    if (node.op == Op::SLt || node.op == Op::SLe || node.op == Op::ULt || node.op == Op::ULe)
      for (const Node* operand : node.operands)
        if (without_constant(operand)->op == Op::Parameter) is_seen[without_constant(operand)] = true;
    if (node.op == Op::CheckPointer || (node.op == Op::AssumeIndex && node.immediate))
      pending.push_back(node.operand(0));
  });
  while (!pending.empty()) {
    const Node* part = pending.back();
    pending.pop_back();
    if (std::exchange(is_seen[part], true)) continue;
    if (part->op == Op::Add || part->op == Op::Sub) pending.push_back(part->operand(0));
    if (counter_step(*part)) {
      pointers.insert(part);
      pending.push_back(analysis::start_value(*part));
    }
  }
  return pointers;
}

class PointerRebaser : public Rewriter {
 public:
  PointerRebaser(const Function& source, Builder& builder) : Rewriter(source, builder) {
    std::erase_if(pointers_, [](const Node* at) { return !is_defined_before(counter_step(*at), *at->owner); });
  }

 private:
  /// What the new loop has for a pointer.
  struct Pointer {
    Node *start, *distance;
    Node* own;  ///< Only for the loop's exits, which must give parameters if it is to be a CountedLoop.
  };

  void rewrite(const Node& node) override {
    if (std::ranges::any_of(node.parameters, [&](const Node* value) { return pointers_.contains(value); }))
      return write_loop(node);
    if (node.op == Op::Exit) return builder().exit(mapped(node.owner), with_own_pointers(node.operands));
    if (Node* test = rebased_test(node)) return bind(&node, test);
    Rewriter::rewrite(node);
  }

  void write_loop(const Node& loop) {
    Builder& b = builder();
    Values steps;  // Pointers with the same step share their distance.
    const auto step_of = [&](const Node* pointer) { return find_or_append(steps, mapped(counter_step(*pointer))); };
    for (const Node* parameter : loop.parameters)
      if (pointers_.contains(parameter)) step_of(parameter);
    const std::size_t count = loop.parameters.size();
    Values initial = mapped(loop.operands);
    initial.resize(count + steps.size(), b.i64(0));
    bind(loop.results, b.loop(initial, types_of(loop.results), [&](Node* label) {
      const Values carried = label->parameters;
      bind(&loop, label);
      bind(loop.parameters, {carried.begin(), carried.begin() + std::ssize(loop.parameters)});
      for (std::size_t i = 0; i < count; ++i) {
        const Node* parameter = loop.parameters[i];
        if (!pointers_.contains(parameter)) continue;
        const Pointer& pointer = rebased_[parameter] = {initial[i], carried[count + step_of(parameter)], carried[i]};
        bind(parameter, b.add(pointer.start, pointer.distance));
      }
      rewrite_region({loop.regions[0].begin(), loop.regions[0].end() - 1});
      if (!b.reachable()) return;
      Values following = mapped(next_of(loop)->operands);
      for (std::size_t i = 0; i < count; ++i)
        if (pointers_.contains(loop.parameters[i]))
          following[i] = b.add(carried[i], steps[step_of(loop.parameters[i])]);
      for (std::size_t i = 0; i < steps.size(); ++i) following.push_back(b.add(carried[count + i], steps[i]));
      b.next(following);
    }));
  }

  Values with_own_pointers(const Values& values) {
    Values given;
    for (const Node* value : values) given.push_back(rebased_.contains(value) ? rebased_[value].own : mapped(value));
    return given;
  }

  /// If the node compares a pointer with an end from outside its loop, the same test of their distances from the
  /// start. The front end writes `p < q` as `p - q < 0`, and a difference of pointers does not overflow.
  Node* rebased_test(const Node& test) {
    const bool is_equality = test.op == Op::Eq || test.op == Op::Ne;
    if (!is_equality && test.op != Op::SLt && test.op != Op::SLe) return nullptr;
    if (Node* direct = is_equality ? compare(test.op, test.operand(0), test.operand(1), 0) : nullptr) return direct;
    const bool is_reversed = test.operand(0)->is(0);
    if (!test.operand(!is_reversed)->is(0)) return nullptr;
    const Node* difference = test.operand(is_reversed);
    std::int64_t excess = 0;
    if (difference->has_constant(Op::Add)) {
      excess = difference->operand(1)->integer();
      difference = difference->operand(0);
    }
    if (difference->op != Op::Sub) return nullptr;
    return compare(test.op, difference->operand(0), difference->operand(1), excess, is_reversed);
  }

  /// Compares `left + excess` with `right`, or the other way round.
  Node* compare(Op relation, const Node* left, const Node* right, std::int64_t excess, bool is_reversed = false) {
    const auto walks_to = [&](const Node* moving, const Node* end) {
      return rebased_.contains(without_constant(moving)) && is_defined_before(end, *without_constant(moving)->owner);
    };
    const bool is_left = walks_to(left, right);
    if (!is_left && !walks_to(right, left)) return nullptr;
    Builder& b = builder();
    const Node *moving = is_left ? left : right, *end = is_left ? right : left;
    const Pointer& pointer = rebased_[without_constant(moving)];
    Node* gone =
        moving == without_constant(moving) ? pointer.distance : b.add(pointer.distance, mapped(moving->operand(1)));
    Node* length = b.binary(is_left ? Op::Sub : Op::Add, b.sub(mapped(end), pointer.start), b.i64(excess));
    return is_left != is_reversed ? b.compare(relation, gone, length) : b.compare(relation, length, gone);
  }

  std::set<const Node*> pointers_ = find_pointers(source());
  std::map<const Node*, Pointer> rebased_;
};

}  // namespace

void rebase_pointers(Function& function) {
  if (find_pointers(function).empty()) return;
  move_code(function);     // Takes the steps and the ends out of the loops.
  rewrite_with(function);  // Puts the ids in program order.
  rewrite_with<PointerRebaser>(function);
  remove_dead_code(function);
}

}  // namespace kc::transforms
