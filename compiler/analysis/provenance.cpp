#include "compiler/analysis/provenance.hpp"

#include <algorithm>

namespace kc::analysis {

using namespace ir;

Provenance::Provenance(const Module& module, const Function& root, bool through_memory)
    : module_(module), functions_{&root}, through_memory_(through_memory) {
  for (const Node* parameter : root.body().parameters)
    if (parameter->type == Type::Ptr) origins_[parameter] = {{Op::Parameter, 0, parameter}};
  if (module.is_reduction() && &root == &module.entry())  // Nothing calls the other phases.
    for (const Function& function : module.functions)
      if (&function != &root) functions_.push_back(&function);
  while (changed_) {
    changed_ = false;
    // NOLINTNEXTLINE(modernize-loop-convert): visiting a call appends.
    for (std::size_t i = 0; i < functions_.size(); ++i)
      walk(functions_[i]->region(), [&](const Node& node) { visit(node); });
  }
}

std::set<Origin> Provenance::origins(const Node* value) const {
  if (value->is_constant() || value->op == Op::Undefined) return {};
  if (value->kind() == Kind::Leaf) return {{value->op, value->immediate}};
  if (value->kind() == Kind::Object) return {{value->op, 0, value}};
  const auto found = origins_.find(value);
  return found == origins_.end() ? std::set<Origin>{} : found->second;
}

void Provenance::flow(const Node* from, std::set<Origin>& to) {
  for (const Origin& origin : origins(from)) changed_ |= to.insert(origin).second;
}

void Provenance::flow(const Values& from, const Values& to) {
  for (std::size_t i = 0; i < to.size(); ++i)
    if (to[i]->type == Type::Ptr) flow(from[i], origins_[to[i]]);
}

void Provenance::visit(const Node& node) {
  if (node.op == Op::Exit) {
    flow(node.operands, node.owner->results);
  } else if (node.op == Op::Loop) {
    flow(node.operands, node.parameters);
    if (const Node* next = next_of(node)) flow(next->operands, node.parameters);
  } else if (node.op == Op::Call) {
    const Function& callee = module_.functions[node.immediate];
    if (std::ranges::find(functions_, &callee) == functions_.end()) functions_.push_back(&callee);
    flow(node.operands, callee.body().parameters);
    flow(callee.body().results, node.results);
  } else if (node.op == Op::Select && node.type == Type::Ptr) {
    flow(node.operand(1), origins_[&node]);
    flow(node.operand(2), origins_[&node]);
  } else if (node.op == Op::Store && node.accessed_type() == Type::Ptr) {
    for (const Origin& holder : origins(node.operand(0))) changed_ |= stores_[holder].insert(&node).second;
  } else if (node.op == Op::Load && node.type == Type::Ptr && through_memory_) {
    for (const Origin& holder : origins(node.operand(0))) {
      if (holder.op == Op::Parameter) changed_ |= origins_[&node].insert(holder).second;
      for (const Node* store : stores_[holder])
        if (touched_bytes(*store).overlaps(touched_bytes(node))) flow(store->operand(2), origins_[&node]);
    }
  }
}

std::vector<Use> argument_uses(const Module& module) {
  std::vector<Use> uses(module.arguments.size());
  const Provenance provenance(module, module.entry());
  walk(module, [&](const Node& node) {
    if (!node.accesses_memory() && !is_vector_access(node.op)) return;
    for (const Origin& origin : provenance.origins(node.operand(0))) {
      if (origin.op != Op::Argument) continue;
      uses[origin.number].reads |= node.op != Op::Store && node.op != Op::StoreVector;
      uses[origin.number].writes |= node.op != Op::Load && node.op != Op::LoadVector;
    }
  });
  return uses;
}

}  // namespace kc::analysis
