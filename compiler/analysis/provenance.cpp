#include "compiler/analysis/provenance.hpp"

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
  return find_or(origins_, value);
}

void Provenance::flow(const Node* from, std::set<Origin>& to) {
  for (const Origin& origin : origins(from)) changed_ |= to.insert(origin).second;
}

void Provenance::visit(const Node& node) {
  for_each_flow(module_, node, [&](const Node* from, const Node* to) {
    if (to->type == Type::Ptr) flow(from, origins_[to]);
  });
  if (node.op == Op::Call) {
    const Function& callee = module_.functions[node.immediate];
    ir::find_or_append(functions_, &callee);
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
      uses[origin.number].writes |= node.op != Op::Load && node.op != Op::LoadVector && node.op != Op::AtomicLoad;
    }
  });
  return uses;
}

SplitOffset split_sum(const Node* offset) {
  constexpr std::int64_t reach = std::int64_t{1} << 40;  // So that sums of these constants cannot overflow.
  const Node* constant = offset->op == Op::Add ? offset->operand(1) : offset;
  if (!constant->is_constant() || constant->integer() < -reach || constant->integer() > reach) return {offset, 0};
  return {constant == offset ? nullptr : offset->operand(0), constant->integer()};
}

bool Aliasing::may_overlap(const Node& a, const Node& b) const {
  if (a.operand(0) == b.operand(0)) {
    const SplitOffset p = split_offset(a), q = split_offset(b);
    return p.base != q.base || (p.constant < q.constant + size_of(b.accessed_type()) &&
                                q.constant < p.constant + size_of(a.accessed_type()));
  }
  const auto is_own_origin = [](const Node* object) {
    return object->op == Op::Argument || object->kind() == Kind::Object;
  };
  if (is_own_origin(a.operand(0)) && is_own_origin(b.operand(0)))
    return !disjoint_ && a.operand(0)->op == Op::Argument && b.operand(0)->op == Op::Argument;
  if (!provenance_) provenance_.emplace(module_, module_.entry());
  const std::set<Origin> first = provenance_->origins(a.operand(0)), second = provenance_->origins(b.operand(0));
  for (const Origin& x : first)
    for (const Origin& y : second)
      if (x == y || (x.op == Op::Argument && y.op == Op::Argument && !disjoint_)) return true;
  return first.empty() || second.empty();
}

}  // namespace kc::analysis
