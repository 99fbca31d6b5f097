#include "compiler/cuda/memory.hpp"
#include "compiler/cuda/tunings.hpp"
#include "compiler/passes/uniformity.hpp"

namespace kc::cuda {

using namespace ir;

std::vector<std::size_t> find_bins(const Module& module, const Options& options) {
  if (!options.disjoint || module.is_reduction() || !module.group.empty()) return {};
  const Memory memory(module);
  const passes::Uniformity lanes(module, passes::Uniformity::along_axis(module.rank() - 1));
  std::set<const Node*> used;
  walk(module, [&](const Node& node) { used.insert(node.operands.begin(), node.operands.end()); });

  const auto only_adds = [&](const Node& node) {
    return node.op == Op::AtomicAdd && !used.contains(&node) && width_of(node.type) >= 32 &&
           memory.element_type(node.operand(0)) == node.type && memory.alignment(node) == size_of(node.type);
  };
  const auto is_worthwhile = [&](const Node& add) {
    const passes::Variation place = lanes.of(add.operand(1));
    // In shared memory only 32-bit integers have an instruction. The rest retry, which a whole warp on one bin would
    // do.
    if (place.is_uniform()) return add.type == Type::I32;
    return place.is_varying() || module.rank() > 1;
  };
  std::set<std::size_t> bins, others;
  walk(module, [&](const Node& node) {
    for (const Node* operand : node.operands) {
      if (operand->op != Op::Argument || operand->type != Type::Ptr) continue;
      if (!only_adds(node) || module.arguments[operand->immediate].role != Role::Buffer) {
        others.insert(operand->immediate);
      } else if (is_worthwhile(node)) {
        bins.insert(operand->immediate);
      }
    }
  });
  std::vector<std::size_t> chosen;
  for (const std::size_t argument : bins)
    if (!others.contains(argument) && chosen.size() < LaunchParameter().bins.size()) chosen.push_back(argument);
  return chosen;
}

}  // namespace kc::cuda
