#include "compiler/cuda/waits.hpp"

#include <utility>

#include "compiler/passes/provenance.hpp"
#include "compiler/passes/uniformity.hpp"

namespace kc::cuda {

using namespace ir;

std::set<const Node*> find_polls(const Module& module) {
  std::set<const Node*> reads;
  walk(module, [&](const Node& node) {
    for (const Node* operand : node.operands)
      if (is_atomic(*operand)) reads.insert(operand);
  });
  if (reads.empty()) return {};

  std::set<std::size_t> readers;  // The functions that hold one of those, or call one that does.
  const auto is_read = [&](const Node& node) {
    return reads.contains(&node) || (node.op == Op::Call && readers.contains(node.immediate));
  };
  for (std::size_t known = SIZE_MAX; std::exchange(known, readers.size()) != readers.size();)
    for (std::size_t index = 0; index < module.functions.size(); ++index)
      if (contains(module.functions[index].region(), is_read)) readers.insert(index);

  // The result of an atomic always counts as varying. It may also travel through any memory that the kernel writes.
  const std::vector<passes::Use> uses = passes::argument_uses(module);
  const passes::Uniformity influence(module, [&](const Node& node) {
    const bool is_written = node.kind() == Kind::Object || (node.op == Op::Argument && uses[node.immediate].writes);
    return is_written ? std::optional(passes::Variation::varying()) : std::nullopt;
  });
  bool waits = false;
  walk(module, [&](const Node& node) {
    waits = waits || (node.op == Op::Loop && influence.diverges(node) && contains(node.regions[0], is_read));
  });
  if (!waits) reads.clear();
  return reads;
}

}  // namespace kc::cuda
