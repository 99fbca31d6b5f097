#include "compiler/cuda/call_graph.hpp"

namespace kc::cuda {

using namespace ir;

CallGraph::CallGraph(const Module& module) : needs(module.functions.size()), callers(needs.size()) { visit(module, 0); }

void CallGraph::visit(const Module& module, std::size_t index) {
  Needs& own = needs[index];
  walk(module.functions[index].region(), [&](const Node& node) {
    for (const Node* operand : node.operands) {
      if (operand->op == Op::Argument) own.arguments.insert(operand->immediate);
      if (operand->op == Op::Global) own.globals.insert(operand->immediate);
      own.thread |= operand->op == Op::LaunchIndex && index != 0;
    }
    own.can_fault |= node.kind() == Kind::Check && node.op != Op::AssumeIndex;
    if (node.op != Op::Call) return;
    if (callers[node.immediate]++ == 0) visit(module, node.immediate);
    const Needs& callee = needs[node.immediate];
    own.arguments.insert(callee.arguments.begin(), callee.arguments.end());
    own.globals.insert(callee.globals.begin(), callee.globals.end());
    own.can_fault |= callee.can_fault;
    own.thread |= callee.thread;
  });
  own.thread |= own.can_fault;
  order.push_back(index);
}

}  // namespace kc::cuda
