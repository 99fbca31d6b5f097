#include "compiler/ir/builder.hpp"

#include <algorithm>

#include "compiler/ir/fold.hpp"

namespace kc::ir {

std::size_t Builder::KeyHash::operator()(const Key& key) const {
  std::size_t hash = static_cast<std::size_t>(key.op) + (key.immediate << 8) + (std::size_t{key.memory_state} << 20);
  for (const Node* operand : key.operands) hash = hash * 0x9E3779B97F4A7C15 + (operand ? operand->id : 0);
  return hash;
}

Builder::Builder(Function& function) : function_(function), scopes_{&function.region()} {}

bool Builder::reachable() const {
  const Region& region = *scopes_.back();
  return region.empty() || region.back()->kind() != Kind::Terminator;
}

std::optional<Builder::Key> Builder::key_of(Op op, Type type, const Values& operands, std::uint64_t immediate) const {
  if (info(op).kind != Kind::Pure && op != Op::Load && !is_range_check(op)) return std::nullopt;
  // A repeated check adds nothing, whatever it would have said.
  Key key{op, type, is_range_check(op) ? 0 : immediate, {}, op == Op::Load ? memory_state_ : 0};
  std::ranges::copy(operands, key.operands.begin());
  if (is_commutative(op) && key.operands[1]->id < key.operands[0]->id) std::swap(key.operands[0], key.operands[1]);
  return key;
}

// A condition's known value is kept in `available_`, under the key of an If on it.
void Builder::assume(Node* condition, bool holds) {
  available_.insert({Op::If, Type::I1, 0, {condition}, 0}, boolean(holds));
  if (condition->op == (holds ? Op::And : Op::Or))
    for (Node* part : condition->operands) assume(part, holds);
}

Node* Builder::known(Node* condition) const {
  const auto* found = available_.find({Op::If, Type::I1, 0, {condition}, 0});
  return found ? *found : condition;
}

Node* Builder::append(Op op, Type type, Values operands, std::uint64_t immediate) {
  Node* node = function_.create(op, type, std::move(operands), immediate);
  node->location = location;
  if (node->kind() == Kind::Write || node->kind() == Kind::Effect) ++memory_state_;
  return scopes_.back()->emplace_back(node);
}

Node* Builder::emit(Op op, Type type, Values operands, std::uint64_t immediate, const std::string& name) {
  if (!reachable()) return type == Type::Void ? nullptr : undefined(type);
  if (op == Op::Select || op == Op::Require) operands[0] = known(operands[0]);
  if (op == Op::Require && operands[0]->is(1)) return nullptr;
  if (is_commutative(op) && operands[0]->is_constant()) std::swap(operands[0], operands[1]);

  const std::optional<Key> key = key_of(op, type, operands, immediate);
  Node* node = nullptr;
  if (key) {
    const auto* found = available_.find(*key);
    node = found ? *found : fold(*this, op, type, operands, immediate);
  }
  if (!node) {
    node = append(op, type, std::move(operands), immediate);
    if (key) available_.insert(*key, node);
  }
  if (node->name.empty() && node->kind() != Kind::Leaf) node->name = name;

  if (op == Op::Store) {
    Node* value = node->operand(2);
    available_.insert({Op::Load, value->type, immediate, {node->operand(0), node->operand(1)}, memory_state_}, value);
  } else if (op == Op::Require) {
    if (node->operand(0)->is(0)) unreachable();
    assume(node->operand(0), true);
  }
  return type == Type::Void ? nullptr : node;
}

Node* Builder::emit_outside(std::size_t depth, Op op, Type type, Values operands, std::uint64_t immediate) {
  Node* node = function_.create(op, type, std::move(operands), immediate);
  node->location = location;
  Region& region = *scopes_[depth];
  if (region.empty() || region.back()->kind() != Kind::Terminator) region.push_back(node);
  ++memory_state_;
  return node;
}

Node* Builder::position_in(std::span<const std::int64_t> group) {
  Node* position = i64(0);
  for (std::size_t axis = 0; axis < group.size(); ++axis)
    position = add(mul(position, i64(group[axis])), on_axis(Op::ThreadIndex, axis));
  return position;
}

Node* Builder::resize(Node* value, Type type, bool is_signed) {
  if (value->type == type) return value;
  return emit(width_of(type) < width_of(value->type) ? Op::Trunc : is_signed ? Op::SExt : Op::ZExt, type, {value});
}

Node* Builder::recompute(const Node* value, NodeMap<Node*>& copies) {
  if (value->kind() == Kind::Leaf) return function_.leaf(value->op, value->type, value->immediate);
  if (copies[value]) return copies[value];
  Values operands;
  for (const Node* operand : value->operands) operands.push_back(recompute(operand, copies));
  return copies[value] = emit(value->op, value->type, operands, value->immediate);
}

Values Builder::undefined(const Types& types) const {
  Values values;
  for (const Type type : types) values.push_back(undefined(type));
  return values;
}

Values Builder::call(Op op, std::uint64_t callee, Values operands, const Types& results) {
  if (!reachable()) return undefined(results);
  if (op == Op::CallPointer && operands[0]->op == Op::FunctionRef) {
    op = Op::Call;
    callee = operands[0]->immediate;
    operands.erase(operands.begin());
  }
  Node* node = append(op, Type::Void, std::move(operands), callee);
  for (const Type type : results) function_.add_result(*node, type);
  return node->results;
}

void Builder::terminate(Op op, Node* construct, Values values) {
  if (reachable()) append(op, Type::Void, std::move(values), 0)->owner = construct;
}

Node* Builder::open(Op op, Values operands, const Types& results) {
  Node* construct = function_.create(op, Type::Void, std::move(operands));
  construct->location = location;
  for (const Type type : results) function_.add_result(*construct, type);
  return construct;
}

void Builder::fill(Node* construct, std::size_t region, const Body& body) {
  const std::size_t outside = available_.size();
  scopes_.push_back(&construct->regions[region]);
  if (construct->op == Op::If) assume(construct->operand(0), region == 0);
  body(construct);
  KC_ASSERT(!reachable());
  available_.truncate(outside);
  scopes_.pop_back();
  location = construct->location;
}

Values Builder::close(Node* construct) {
  Region& region = *scopes_.back();
  const std::size_t first = region.size();
  Values results = place_construct(function_, region, construct);
  // What was lifted out of the construct is available again here, and a guard's condition is known after it.
  for (std::size_t i = first; i < region.size(); ++i) {
    Node* node = region[i];
    if (const auto arm = leaving_arm(*node)) assume(node->operand(0), *arm == 1);
    if (node->op == Op::Load) continue;
    if (const auto key = key_of(node->op, node->type, node->operands, node->immediate)) available_.insert(*key, node);
  }
  return results;
}

Values Builder::block(const Types& results, const Body& body) {
  if (!reachable()) return undefined(results);
  Node* construct = open(Op::Block, {}, results);
  fill(construct, 0, body);
  return close(construct);
}

void Builder::each_thread(const Body& body) {
  if (!reachable()) return;
  Node* construct = open(Op::EachThread, {}, {});
  ++memory_state_;  // A later thread sees what an earlier one stored.
  fill(construct, 0, body);
  close(construct);
}

Values Builder::branch(Node* condition, const Types& results, const Body& then, const Body& otherwise) {
  if (!reachable()) return undefined(results);
  condition = known(condition);
  if (condition->is_constant()) return block(results, condition->is(1) ? then : otherwise);
  if (condition->op == Op::Xor && condition->operand(1)->is(1))
    return branch(condition->operand(0), results, otherwise, then);  // NOLINT(*-suspicious-call-argument)
  Node* construct = open(Op::If, {condition}, results);
  fill(construct, 0, then);
  fill(construct, 1, otherwise);
  return close(construct);
}

Values Builder::loop(const Values& initial, const Types& results, const Body& body) {
  if (!reachable()) return undefined(results);
  Node* construct = open(Op::Loop, initial, results);
  for (const Node* value : initial) function_.add_parameter(*construct, value->type);
  ++memory_state_;  // A later trip sees what an earlier one stored.
  fill(construct, 0, body);
  return close(construct);
}

Values Builder::choose(Node* condition, const Types& results, const std::function<Values(bool)>& arm) {
  return branch(
      condition, results, [&](Node* label) { exit(label, arm(true)); }, [&](Node* label) { exit(label, arm(false)); });
}

void Builder::when(Node* condition, const std::function<void()>& body) {
  choose(condition, {}, [&](bool holds) {
    if (holds) body();
    return Values{};
  });
}

void Builder::exit_unless(Node* condition, Node* construct, const Values& values) {
  branch(condition, {}, [&](Node* self) { exit(self); }, [&](Node*) { exit(construct, values); });
}

void Builder::repeat(Node* count, const std::function<void(Node*)>& body) {
  loop({i64(0)}, {}, [&](Node* label) {
    Node* i = label->parameters[0];
    exit_unless(compare(Op::SLt, i, count), label);
    body(i);
    next({add(i, i64(1))});
  });
}

void Builder::finish() {
  KC_ASSERT(scopes_.size() == 1 && !reachable());
  merge_exits(function_, function_.region(), function_.body());
}

void Builder::return_and_finish(Values results) {
  exit(&function_.body(), std::move(results));
  finish();
}

}  // namespace kc::ir
