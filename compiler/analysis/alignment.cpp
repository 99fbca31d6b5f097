#include "compiler/analysis/alignment.hpp"

#include <bit>
#include <numeric>
#include <utility>

#include "compiler/analysis/loop_counter.hpp"

namespace kc::analysis {

using namespace ir;

/// No access is wider than 8 bytes.
constexpr int enough_zero_bits = 3;

Alignment::Alignment(const Module& module) : module_(module) {
  // The device calls these itself, with parts of accumulators, which may be anything.
  for (std::size_t index = 0; index < (module.is_reduction() ? phase_count : 1); ++index)
    for (const Node* parameter : module.functions[index].body().parameters) lower(parameter, 0);
  // Values start at the best, so that an offset which a loop advances by whole elements stays aligned.
  for (bool changed = true; std::exchange(changed, false);) {
    walk(module, [&](const Node& node) {
      for_each_flow(module, node, [&](const Node* from, const Node* to) { changed |= lower(to, zero_bits(from)); });
      if (is_integer(node.type)) changed |= lower(&node, zero_bits_of_result(node));
      if (node.op == Op::LoadVector)
        for (const Node* element : node.results) changed |= lower(element, 0);
    });
  }
}

int Alignment::of_offset(const Node& access) const {
  return std::min(size_of(access.accessed_type()), 1 << zero_bits(access.operand(1)));
}

int Alignment::of_access(const Node& access, const Provenance& provenance) const {
  std::int64_t known = of_offset(access);
  for (const Origin& origin : provenance.origins(access.operand(0)))
    if (origin.op == Op::Argument && module_.arguments[origin.number].role == Role::Buffer)
      known = std::min(known, assumed_alignment(module_.arguments[origin.number].size));
  return static_cast<int>(known);
}

int Alignment::zero_bits(const Node* value) const {
  if (value->is_constant()) return std::min(std::countr_zero(value->immediate), enough_zero_bits);
  if (value->kind() == Kind::Leaf) return value->op == Op::Undefined ? enough_zero_bits : 0;
  return find_or(zero_bits_, value, enough_zero_bits);
}

int Alignment::zero_bits_of_result(const Node& node) const {
  const auto of = [&](std::size_t i) { return zero_bits(node.operand(i)); };
  if (is_range_check(node.op)) return of(0);
  switch (node.op) {
    case Op::Add:
    case Op::Sub:
    case Op::Or:
    case Op::SMin:
    case Op::SMax: return std::min(of(0), of(1));
    case Op::Select: return std::min(of(1), of(2));
    case Op::And: return std::max(of(0), of(1));
    case Op::Mul: return of(0) + of(1);
    case Op::Shl:
      if (!node.operand(1)->is_constant()) return of(0);
      return of(0) + static_cast<int>(node.operand(1)->immediate % width_of(node.type));
    case Op::SExt:
    case Op::ZExt:
    case Op::Trunc: return of(0);
    default: return 0;
  }
}

bool Alignment::lower(const Node* value, int bits) {
  if (bits >= zero_bits(value)) return false;
  zero_bits_[value] = bits;
  return true;
}

bool ExactDivision::divides(const Node* value, int divisor) const {
  if (divisor == 1) return true;
  if (value->is_constant()) return value->integer() % divisor == 0;
  if (is_range_check(value->op)) return divides(value->operand(0), divisor);
  if (value->op != Op::Add && value->op != Op::Sub && value->op != Op::Mul) return false;
  if (const auto found = known_.find({value, divisor}); found != known_.end()) return found->second;
  const bool left = divides(value->operand(0), divisor), right = divides(value->operand(1), divisor);
  return known_[{value, divisor}] = value->op == Op::Mul ? left || right : left && right;
}

int ExactDivision::divisor_of_operand(const Node& node, std::size_t i, int divisor) const {
  if (node.op != Op::Mul) return divisor;
  return divides(node.operand(1), divisor) == (i == 1) ? divisor : 1;
}

Node* AlignmentCondition::is_multiple(const Node* value, std::int64_t of, std::int64_t step) {
  const auto [known, is_new] = known_.try_emplace({value, of, step});
  if (is_new) known->second = derive(value, of, step);
  return known->second;
}

Node* AlignmentCondition::is_aligned(const Node* array, std::int64_t alignment) {
  Builder& guard = invariants_.guard();
  Node* address =
      guard.emit(Op::Bitcast, Type::I64, {guard.function().leaf(Op::Argument, Type::Ptr, array->immediate)});
  return guard.compare(Op::Eq, guard.binary(Op::And, address, guard.i64(alignment - 1)), guard.i64(0));
}

Node* AlignmentCondition::derive(const Node* value, std::int64_t of, std::int64_t step) {
  Builder& guard = invariants_.guard();
  if (of == 1) return guard.boolean(true);
  if (invariants_.holds_for(value)) {
    Node* rest = guard.binary(Op::And, invariants_.in_guard(value), guard.constant(value->type, of - 1));
    return guard.compare(Op::Eq, rest, guard.constant(value->type, 0));
  }
  const auto operand = [&](std::size_t i) { return is_multiple(value->operand(i), of, step); };
  switch (value->op) {
    case Op::LaunchIndex:
      return guard.boolean(std::cmp_equal(value->immediate, invariants_.module().rank() - 1) && step % of == 0);
    case Op::Parameter:
      if (value->owner->op != Op::Loop) return guard.boolean(false);
      return is_multiple(start_value(*value), of, step);
    case Op::Add:
    case Op::Sub: return guard.both(operand(0), operand(1));
    case Op::Mul:
      if (!value->operand(1)->is_constant()) return guard.binary(Op::Or, operand(0), operand(1));
      return is_multiple(value->operand(0), of / std::gcd(value->operand(1)->integer() % of, of), step);
    case Op::SExt:
    case Op::ZExt:
    case Op::Trunc: return value->operand(0)->type == Type::I1 ? guard.boolean(false) : operand(0);
    default: return guard.boolean(false);
  }
}

}  // namespace kc::analysis
