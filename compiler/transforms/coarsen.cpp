// For a count of 4, the entry becomes:
//
//   if (index + 4 <= extent) { the whole block } else { for (k = 0; index + k < extent; ++k) remainder(k) }
#include <utility>

#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

/// The entry, for the index that its last parameter counts from the first of the block.
Function remainder_of(const Function& entry, int axis) {
  Function function(std::string(remainder_name), types_of(entry.body().parameters), types_of(entry.body().results));
  const Values accumulator = function.body().parameters;
  Builder b(function);
  Node* counter = b.resize(function.add_parameter(function.body(), Type::I32), Type::I64, false);
  IndexBinder single(entry, b, axis, b.add(b.on_axis(Op::LaunchIndex, axis), counter));
  single.announce_index();
  b.exit(&function.body(), single.write_inline(accumulator));
  return function;
}

/// Calls function `callee` for each index from `first` up to `end`.
Values call_for_each(Builder& b, std::size_t callee, Node* first, Node* end, Values accumulator) {
  const Types results = types_of(accumulator);
  accumulator.push_back(b.constant(Type::I32, 0));
  return b.loop(accumulator, results, [&](Node* loop) {
    Values carried(loop->parameters.begin(), loop->parameters.end() - 1);
    Node *counter = loop->parameters.back(), *index = b.add(first, b.resize(counter, Type::I64, false));
    b.exit_unless(b.compare(Op::ULt, index, end), loop, carried);
    carried.push_back(counter);
    carried = b.call(Op::Call, callee, carried, results);
    carried.push_back(b.add(counter, b.constant(Type::I32, 1)));
    b.next(carried);
  });
}

}  // namespace

void IndexBinder::announce_index() {
  if (contains(source().region(), [](const Node& node) { return can_fault(node.op); }))
    builder().emit(Op::AtIndex, Type::Void, {index_});
}

Node* IndexBinder::rewrite_leaf(const Node& leaf) {
  return leaf.op == Op::LaunchIndex && std::cmp_equal(leaf.immediate, axis_) ? index_ : Rewriter::rewrite_leaf(leaf);
}

BlockWriter copies_in_turn(const Module& module, Coarsening coarsening) {
  return [&module, coarsening](Builder& b, Values accumulator) {
    Node* first = b.on_axis(Op::LaunchIndex, coarsening.axis);
    for (int copy = 0; copy < coarsening.count; ++copy) {
      IndexBinder single(module.entry(), b, coarsening.axis, b.add(first, b.i64(copy)));
      single.announce_index();
      accumulator = single.write_inline(accumulator);
    }
    return accumulator;
  };
}

void coarsen(Module& module, Coarsening coarsening, const BlockWriter& write_block) {
  Function entry = module.entry().blank();
  Builder b(entry);
  Node *first = b.on_axis(Op::LaunchIndex, coarsening.axis), *end = b.add(first, b.i64(coarsening.count));
  Node* extent = b.on_axis(Op::LaunchExtent, coarsening.axis);
  const Values& accumulator = entry.body().parameters;
  const auto write = [&](bool is_whole) {
    if (is_whole) return write_block(b, accumulator);
    Node* stop = write_block ? extent : b.binary(Op::UMin, end, extent);
    return call_for_each(b, module.functions.size(), first, stop, accumulator);
  };
  b.exit(&entry.body(),
         write_block ? b.choose(b.compare(Op::ULe, end, extent), types_of(accumulator), write) : write(false));
  remove_dead_code(entry);
  module.functions.push_back(remainder_of(module.entry(), coarsening.axis));
  module.entry() = std::move(entry);
  module.threads.coarsening = coarsening;
}

}  // namespace kc::transforms
