#include "compiler/analysis/aliasing.hpp"

namespace kc::analysis {

using namespace ir;

SplitOffset split_offset(const Node& access) {
  constexpr std::int64_t reach = std::int64_t{1} << 40;  // So that sums of these constants cannot overflow.
  const Node* offset = access.operand(1);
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
  if (!provenance_) provenance_.emplace(module_, module_.entry());
  const std::set<Origin> first = provenance_->origins(a.operand(0)), second = provenance_->origins(b.operand(0));
  for (const Origin& x : first)
    for (const Origin& y : second)
      if (x == y || (x.op == Op::Argument && y.op == Op::Argument && !disjoint_)) return true;
  return first.empty() || second.empty();
}

}  // namespace kc::analysis
