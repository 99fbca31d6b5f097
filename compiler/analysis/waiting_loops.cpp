#include "compiler/analysis/waiting_loops.hpp"

#include <algorithm>

#include "compiler/analysis/provenance.hpp"
#include "compiler/analysis/uniformity.hpp"

namespace kc::analysis {
namespace {

using namespace ir;

bool uses_an_atomic(const Node& node) {
  return std::ranges::any_of(node.operands, [](const Node* operand) { return operand->kind() == Kind::Write; });
}

/// The loops that use an atomic's value, by themselves or in a function that they call.
std::set<const Node*> find_polling_loops(const Module& module) {
  std::set<std::size_t> polling_functions;
  const auto polls = [&](const Node& node) {
    return uses_an_atomic(node) || (node.op == Op::Call && polling_functions.contains(node.immediate));
  };
  for (std::size_t known = SIZE_MAX; known != polling_functions.size();) {
    known = polling_functions.size();
    for (std::size_t i = 0; i < module.functions.size(); ++i)
      if (contains(module.functions[i].region(), polls)) polling_functions.insert(i);
  }
  std::set<const Node*> loops;
  if (polling_functions.empty()) return loops;
  walk(module, [&](const Node& node) {
    if (node.op == Op::Loop && contains(node.regions[0], polls)) loops.insert(&node);
  });
  return loops;
}

}  // namespace

bool polls_in_a_loop(const Function& function) {
  return contains(function.region(),
                  [](const Node& node) { return node.op == Op::Loop && contains(node.regions[0], uses_an_atomic); });
}

std::set<const Node*> find_waiting_loops(const Module& module) {
  std::set<const Node*> loops = find_polling_loops(module);
  if (loops.empty()) return loops;
  // Here "varying" means "may depend on an atomic". Memory that the kernel writes may hold what one returned.
  const std::vector<Use> uses = argument_uses(module);
  const Uniformity dependence(module, [&](const Node& node) -> std::optional<Variation> {
    if (node.op != Op::Load) return std::nullopt;
    const Node* object = node.operand(0);
    const bool is_read_only =
        object->op == Op::Global || (object->op == Op::Argument && !uses[object->immediate].writes);
    return is_read_only ? std::nullopt : std::optional(Variation::varying());
  });
  std::erase_if(loops, [&](const Node* loop) { return !dependence.diverges(*loop); });
  return loops;
}

std::set<const Node*> find_polls(const Module& module) {
  std::set<const Node*> polls;
  if (find_waiting_loops(module).empty()) return polls;
  walk(module, [&](const Node& node) {
    for (const Node* operand : node.operands)
      if (operand->kind() == Kind::Write) polls.insert(operand);
  });
  return polls;
}

}  // namespace kc::analysis
