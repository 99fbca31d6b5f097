#include "compiler/codegen/cuda/memory.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "compiler/codegen/cuda/expression.hpp"

namespace kc::cuda {
namespace {

using namespace ir;
using analysis::Origin;

/// No access is wider than 8 bytes.
constexpr int enough_zero_bits = 3;

bool has_literals(const Global& global, Type type) {
  const auto size = static_cast<std::size_t>(size_of(type));
  if (type == Type::I1 || type == Type::Ptr || global.bytes.size() % size != 0) return false;
  for (std::size_t at = 0; is_float(type) && at < global.bytes.size(); at += size) {
    Bits bits = 0;
    std::memcpy(&bits, &global.bytes[at], size);
    if (!real_literal(type, bits)) return false;
  }
  return true;
}

}  // namespace

Memory::Memory(const Module& module) : module_(module), provenance_(module, module.entry()) {
  find_element_types();
  // The kernel calls these itself, with the fields of packs and the parts of totals, which may be anything.
  for (std::size_t index = 0; index < (module.is_reduction() ? phase_count : 1); ++index)
    for (const Node* parameter : module.functions[index].body().parameters) lower(parameter, 0);
  // Values start at the best, so that an offset which a loop advances by whole elements stays aligned.
  for (bool changed = true; std::exchange(changed, false);)
    walk(module, [&](const Node& node) { changed |= propagate(node); });
}

void Memory::find_element_types() {
  walk(module_, [&](const Node& node) {
    if (!node.accesses_memory()) return;
    for (const Origin& origin : provenance_.origins(node.operand(0))) {
      Type& type = element_types_.emplace(origin, node.accessed_type()).first->second;
      if (type != node.accessed_type()) type = Type::Void;
    }
  });
  for (auto& [origin, type] : element_types_)
    if (origin.op == Op::Global && type != Type::Void && !has_literals(module_.globals[origin.number], type))
      type = Type::Void;
}

Type Memory::element_type(const Origin& object) const {
  const auto found = element_types_.find(object);
  return found == element_types_.end() ? Type::Void : found->second;
}

Type Memory::element_type(const Node* object) const {
  if (object->kind() == Kind::Object) return element_type(Origin{object->op, 0, object});
  return object->kind() == Kind::Leaf ? element_type(Origin{object->op, object->immediate}) : Type::Void;
}

int Memory::alignment(const Node& access) const {
  std::int64_t known = std::min(size_of(access.accessed_type()), 1 << zero_bits(access.operand(1)));
  std::set<Origin> origins = provenance_.origins(access.operand(0));
  // Pointers are not followed in the function for left-over rows, which the entry does not call.
  if (origins.empty())
    for (std::size_t index = 0; index < module_.arguments.size(); ++index) origins.insert({Op::Argument, index});
  for (const Origin& origin : origins)
    if (origin.op == Op::Argument && module_.arguments[origin.number].role == Role::Buffer)
      known = std::min(known, assumed_alignment(module_.arguments[origin.number].size));
  return static_cast<int>(known);
}

bool Memory::may_be_private(const Node& access) const {
  return std::ranges::any_of(provenance_.origins(access.operand(0)),
                             [](const Origin& origin) { return origin.op == Op::Private; });
}

int Memory::zero_bits(const Node* value) const {
  if (value->is_constant()) return std::min(std::countr_zero(value->immediate), enough_zero_bits);
  if (value->kind() == Kind::Leaf) return value->op == Op::Undefined ? enough_zero_bits : 0;
  const auto found = zero_bits_.find(value);
  return found == zero_bits_.end() ? enough_zero_bits : found->second;
}

int Memory::zero_bits_of_result(const Node& node) const {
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

bool Memory::lower(const Node* value, int bits) {
  if (bits >= zero_bits(value)) return false;
  zero_bits_[value] = bits;
  return true;
}

bool Memory::flow(const Values& from, const Values& to) {
  bool changed = false;
  for (std::size_t i = 0; i < to.size(); ++i) changed |= lower(to[i], zero_bits(from[i]));
  return changed;
}

bool Memory::propagate(const Node& node) {
  if (node.op == Op::Exit) return flow(node.operands, node.owner->results);
  if (node.op == Op::Loop) {
    const Node* next = next_of(node);
    return flow(node.operands, node.parameters) || (next && flow(next->operands, node.parameters));
  }
  if (node.op == Op::Call) {
    const Node& callee = module_.functions[node.immediate].body();
    return flow(node.operands, callee.parameters) || flow(callee.results, node.results);
  }
  return is_integer(node.type) && lower(&node, zero_bits_of_result(node));
}

}  // namespace kc::cuda
