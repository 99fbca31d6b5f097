#include "compiler/analysis/privatisable.hpp"

#include <set>

namespace kc::analysis {

using namespace ir;

std::vector<Type> privatisable_arguments(const Module& module) {
  std::vector<Type> types(module.arguments.size(), Type::Void);
  std::set<std::size_t> spoilt;
  walk(module, [&](const Node& node) {
    for (const Node* operand : node.operands) {
      if (operand->op == Op::AtomicAdd && operand->operand(0)->op == Op::Argument)
        spoilt.insert(operand->operand(0)->immediate);
      if (operand->op != Op::Argument || operand->type != Type::Ptr) continue;
      Type& type = types[operand->immediate];
      if (node.op != Op::AtomicAdd || (type != Type::Void && type != node.type) ||
          module.arguments[operand->immediate].size % size_of(node.type) != 0)
        spoilt.insert(operand->immediate);
      type = node.type;
    }
  });
  for (const std::size_t argument : spoilt) types[argument] = Type::Void;
  return types;
}

}  // namespace kc::analysis
