#include "compiler/analysis/settings.hpp"

#include "compiler/analysis/loop_counter.hpp"

namespace kc::analysis {
namespace {

using namespace ir;

void add_arguments(const Node* value, std::set<std::size_t>& found, int depth = 4) {
  if (!is_integer(value->type)) return;
  if (value->op == Op::Argument) found.insert(value->immediate);
  if (value->kind() != Kind::Pure || depth == 0) return;
  for (const Node* operand : value->operands) add_arguments(operand, found, depth - 1);
}

int search(const Region& region, std::set<std::size_t>& factors, std::set<std::size_t>& bounds) {
  int deepest = 0;
  for (const Node* node : region) {
    if (node->op == Op::SDiv || node->op == Op::UDiv || node->op == Op::SRem || node->op == Op::URem ||
        is_masked_remainder(*node))
      add_arguments(node->operand(1), factors);
    for (std::size_t side = 0; node->op == Op::Mul && side < 2; ++side)
      if (counter_step(*node->operand(side)) && node->operand(1 - side)->op == Op::Argument)
        add_arguments(node->operand(1 - side), factors);
    for (const Region& inner : node->regions)
      deepest = std::max(deepest, search(inner, factors, bounds) + (node->op == Op::Loop));
    if (node->op != Op::Loop) continue;
    for (const Node* parameter : node->parameters) {
      if (!counter_step(*parameter)) continue;
      add_arguments(node->operand(index_in_owner(*parameter)), bounds);
      add_arguments(counter_step(*parameter), factors);
    }
    for (const Node* test : node->regions[0])
      if (leaving_arm(*test)) add_arguments(test->operand(0), bounds);
  }
  return deepest;
}

}  // namespace

// A constant could change where a recursion ends, and so whether the kernel compiles.
Settings find_settings(const Module& module) {
  std::set<std::size_t> found, bounds;
  const int depth = search(module.entry().region(), found, bounds);
  found.insert(bounds.begin(), bounds.end());
  if (module.functions.size() > 1) found.clear();
  return {{found.begin(), found.end()}, {bounds.begin(), bounds.end()}, depth};
}

LoopBounds find_loop_bounds(const Module& module) {
  LoopBounds found;
  walk(module, [&](const Node& loop) {
    const std::optional<CountedLoop> counted = CountedLoop::of(loop);
    found.has_unknown |= loop.op == Op::Loop && !counted;
    if (!counted) return;
    for (const Node* end : {static_cast<const Node*>(start_value(*counted->counter)), counted->bound}) {
      add_arguments(end, found.arguments);
      const Op origin = (end->op == Op::SExt || end->op == Op::ZExt ? end->operand(0) : end)->op;
      found.has_loaded |= origin == Op::Load;
      found.has_unknown |= origin != Op::Argument && origin != Op::Constant;
    }
  });
  return found;
}

}  // namespace kc::analysis
