#include "compiler/codegen/cuda/call_graph.hpp"

#include "compiler/analysis/waiting_loops.hpp"

namespace kc::cuda {

using namespace ir;

void Needs::add(const Needs& callee) {
  arguments.insert(callee.arguments.begin(), callee.arguments.end());
  globals.insert(callee.globals.begin(), callee.globals.end());
  can_fault |= callee.can_fault;
  thread |= callee.thread;
  meets_group |= callee.meets_group;
  meets_warp |= callee.meets_warp;
}

bool CallGraph::can_fault(const Node& node) const {
  if (node.op == Op::Call) return needs[node.immediate].can_fault;
  return ir::can_fault(node.op) || (has_checks_ && polls.contains(&node));
}

CallGraph::CallGraph(const Module& module)
    : polls(analysis::find_polls(module)),
      calls_entry(module.is_reduction() || !privatised_arguments(module).empty()),
      needs(module.functions.size()),
      callers(needs.size()),
      has_checks_(contains(module, [](const Node& node) { return ir::can_fault(node.op); })) {
  const auto locks = [&](const Node& node) { return node.op != Op::AtomicLoad && polls.contains(&node); };
  for (const Function& function : module.functions) {
    const auto may_repeat = [&](const Node& node) { return node.op == Op::Loop && contains(node.regions[0], locks); };
    atomics_order |=
        &function == &module.entry() ? contains(function.region(), may_repeat) : contains(function.region(), locks);
  }
  for (const Function& function : module.functions) is_routine_.push_back(function.is_routine());
  for (std::size_t index = 0; index < (module.is_reduction() ? phase_count : 1); ++index) {
    visit(module, index);
    kernel.add(needs[index]);
  }
}

void CallGraph::visit(const Module& module, std::size_t index) {
  Needs& own = needs[index];
  walk(module.functions[index].region(), [&](const Node& node) {
    for (const Node* operand : node.operands) {
      if (operand->op == Op::Argument) own.arguments.insert(operand->immediate);
      if (operand->op == Op::Global) own.globals.insert(operand->immediate);
      own.extents |= operand->op == Op::LaunchExtent;
      const bool is_index = operand->op == Op::LaunchIndex || operand->op == Op::ThreadIndex;
      own.thread |= is_index && (index != 0 || calls_entry);
    }
    if (node.op == Op::Call) {
      if (callers[node.immediate]++ == 0) visit(module, node.immediate);
      own.add(needs[node.immediate]);
    }
    own.can_fault |= can_fault(node);
    own.meets_group |= needs_group(node.op);
    own.meets_warp |= is_collective(node.op);
  });
  own.thread |= own.can_fault;
  order.push_back(index);
}

}  // namespace kc::cuda
