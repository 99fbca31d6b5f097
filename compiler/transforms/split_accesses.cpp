#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

/// Bounds the search, and so the number of accesses that one can become.
constexpr int max_depth = 5;

bool may_leave_memory(const Node* object, int depth = max_depth) {
  if (object->op != Op::Select) return object->op == Op::Private || object->op == Op::Capture;
  return depth > 0 &&
         (may_leave_memory(object->operand(1), depth - 1) || may_leave_memory(object->operand(2), depth - 1));
}

/// Whether selects are all that keeps `offset` from being a constant. If so, sets `condition` to that of one.
bool is_chosen_constant(const Node* offset, Node*& condition, int depth = max_depth) {
  if (offset->is_constant()) return true;
  if (depth == 0 || (offset->op != Op::Select && offset->op != Op::Add)) return false;
  if (offset->op == Op::Select && !condition) condition = offset->operand(0);
  const std::size_t last = offset->operands.size() - 1;
  return is_chosen_constant(offset->operand(last - 1), condition, depth - 1) &&
         is_chosen_constant(offset->operand(last), condition, depth - 1);
}

Node* condition_to_split(const Node* object, const Node* offset) {
  if (!may_leave_memory(object)) return nullptr;
  if (object->op == Op::Select) return object->operand(0);
  Node* condition = nullptr;
  return is_chosen_constant(offset, condition) ? condition : nullptr;
}

/// `value`, given that `condition` is `taken`.
Node* given(Builder& b, Node* value, const Node* condition, bool taken, int depth) {
  if (depth == 0) return value;
  const auto operand = [&](std::size_t i) { return given(b, value->operand(i), condition, taken, depth - 1); };
  if (value->op == Op::Select && value->operand(0) == condition) return operand(taken ? 1 : 2);
  if (value->op == Op::Add || value->op == Op::Sub) return b.binary(value->op, operand(0), operand(1));
  if (value->op == Op::Result && value->owner->op == Op::If && value->owner->operand(0) == condition) {
    const Region& arm = value->owner->regions[taken ? 0 : 1];
    if (arm.back()->owner == value->owner && !exits_to({arm.begin(), arm.end() - 1}, *value->owner)) {
      Node* result = arm.back()->operand(index_in_owner(*value));
      if (result->kind() == Kind::Leaf) return result;
    }
  }
  return value;
}

Node* access(Builder& b, const Node& node, const Values& operands, int depth) {
  Node* condition = depth > 0 ? condition_to_split(operands[0], operands[1]) : nullptr;
  if (!condition) return b.emit(node.op, node.type, operands, node.immediate, node.name);
  const bool loads = node.op == Op::Load;
  const Values results = b.choose(condition, loads ? Types{node.type} : Types{}, [&](bool taken) {
    Values narrowed = operands;
    for (std::size_t i = 0; i < 2; ++i) narrowed[i] = given(b, operands[i], condition, taken, 2 * max_depth);
    Node* value = access(b, node, narrowed, depth - 1);
    return loads ? Values{value} : Values{};
  });
  return loads ? results[0] : nullptr;
}

}  // namespace

void split_accesses(Function& function) {
  rewrite_with(function, [](Rewriter& r, const Node& node) {
    if (!node.is_load_or_store()) return r.copy_node(node);
    r.bind(&node, access(r.builder(), node, r.mapped(node.operands), max_depth));
  });
}

}  // namespace kc::transforms
