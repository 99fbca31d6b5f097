#include "runtime/cuda/guard.hpp"

#include "compiler/ir/text.hpp"

namespace kc::runtime::cuda {

Guard::Guard(const Specialisation& specialisation) {
  const auto build = [&] { return ir::print(specialisation.proved(passes::Proof::Launch).guard); };
  module_ = ir::parse(specialisation.fetch("cuda guard", build).bytes);
}

bool Guard::passes(const Launch& launch) const {
  ir::NodeMap<ir::Bits> values(module_.entry());
  for (const ir::Node* node : module_.entry().region()) {
    std::array<ir::Bits, 3> operands{};
    for (std::size_t i = 0; i < node->operands.size(); ++i) {
      const ir::Node* operand = node->operand(i);
      switch (operand->op) {
        case ir::Op::Constant: operands[i] = operand->immediate; break;
        case ir::Op::Argument: operands[i] = launch.slots[operand->immediate]; break;
        case ir::Op::BoxLast: operands[i] = launch.shape[operand->immediate] - 1; break;
        case ir::Op::BoxFirst:
        case ir::Op::Undefined: break;
        case ir::Op::Global: return false;  // Only the GPU knows its address.
        default: operands[i] = values[operand];
      }
    }
    if (node->op == ir::Op::Exit) return operands[0] != 0;
    KC_ASSERT(node->kind() == ir::Kind::Pure);
    values[node] = ir::evaluate(*node, operands);
  }
  KC_UNREACHABLE("a guard gives no answer");
}

}  // namespace kc::runtime::cuda
