#include "compiler/autodiff/reverse.hpp"

#include "compiler/autodiff/rules.hpp"

namespace kc::autodiff {

using namespace ir;
using enum Op;

void Reverse::add(const Node* value, Node* adjoint) {
  if (activity_.is_active(value)) adjoints_[value] = sum(builder(), adjoints_[value], adjoint);
}

Values Reverse::take_all(const std::vector<const Node*>& values) {
  Values adjoints;
  for (const Node* value : values) {
    Node* adjoint = take(value);
    adjoints.push_back(adjoint ? adjoint : builder().real(derivative_type(value->type), 0));
  }
  return adjoints;
}

void Reverse::set_all(const std::vector<const Node*>& values, const Values& adjoints) {
  for (std::size_t i = 0; i < values.size(); ++i) adjoints_[values[i]] = sum(builder(), nullptr, adjoints[i]);
}

void Reverse::branch(Node* condition, const std::vector<const Node*>& values, const std::function<void(bool)>& arm) {
  const Values before = take_all(values);
  set_all(values, builder().choose(condition, types_of(before), [&](bool taken) {
    set_all(values, before);
    arm(taken);
    return take_all(values);
  }));
}

void Reverse::reverse_all(Code code, bool has_run) {
  for (const auto& [object, unused] : activity_.objects())
    if (object->op == Private && activity_.has_shadow(object) && is_defined_before(object, *code.front()))
      shadows_[object] = Shadow::make(builder(), activity_, *object);
  const std::int64_t threads = std::accumulate(group.begin(), group.end(), std::int64_t{1}, std::multiplies());
  for (const Node* node : activity_.nodes()) {
    const Type type = derivative_type(node->type);
    if ((node->op == Shuffle || node->op == WarpShuffle) && activity_.is_active(node) && !exchanges_.contains(type))
      exchanges_[type] = builder().emit(Shared, Type::Ptr, {builder().i64(threads * size_of(type))}, 8);
  }
  sweep({code, slicer_.to_reverse(code), nullptr, true, has_run});
}

// Returns what gives memory its present contents again. That is not needed for an object that ends with the code, and
// that nothing up to this node reads.
std::function<void()> Reverse::save_before(const Sweep& whole, std::size_t position, bool& is_logged) {
  Builder& b = builder();
  const Node& node = *whole.code[position];
  const auto is_kept = [&](const Node* object) {
    const bool is_own = object->op == Private ? !is_defined_before(object, *whole.code.front()) : whole.is_outermost;
    const Node* first_read = find_or(whole.slice.first_reads, object);
    return !is_own || (first_read && first_read->id < whole.code[std::min(position + 1, whole.code.size() - 1)]->id);
  };
  const Checkpoints::Contents changes = changes_in(whole.code.subspan(position, 1), whole.slice, is_kept);
  is_logged = changes.log;
  if (!changes.has_memory() || activity_.rule_of(node)) return nullptr;
  if (node.op == Store && !is_logged) {
    Node *object = mapped(node.operand(0)), *offset = mapped(node.operand(1));
    return [&b, object, offset, old = b.load(node.accessed_type(), object, offset)] { b.store(object, offset, old); };
  }
  const Checkpoints saved(b, changes, 1);
  saved.save(b.i64(0));
  return [&b, saved] { saved.restore(b.i64(0)); };
}

void Reverse::sweep(const Sweep& whole, std::size_t first) {
  Builder& b = builder();
  std::vector<std::pair<const Node*, std::function<void()>>> passed;
  for (std::size_t position = first; position < whole.code.size(); ++position) {
    const Node& node = *whole.code[position];
    if (only_leaves(node, whole.loop)) continue;
    if (node.kind() == Kind::Object && activity_.has_shadow(&node))
      shadows_[&node] = Shadow::make(b, activity_, node, group);
    passed.emplace_back(&node, nullptr);
    if (whole.has_run || node.kind() == Kind::Terminator) continue;
    bool is_logged = false;
    passed.back().second = save_before(whole, position, is_logged);
    if (!escapes(node)) {
      run(node, whole.slice, is_logged, [] {});
      continue;
    }
    if (!whole.slice.has(&node)) break;  // Nothing after it has any work.
    Types types = types_of(node.results);
    types.push_back(Type::I1);
    Values results = b.block(types, [&](Node* label) {
      Values left;
      for (const Type type : types) left.push_back(b.constant(type, 0));
      run(node, whole.slice, is_logged, [&] { b.exit(label, left); });
      Values completed = mapped(node.results);
      completed.push_back(b.boolean(true));
      b.exit(label, completed);
    });
    Node* has_completed = results.back();
    results.pop_back();
    bind(node.results, results);
    branch(has_completed, activity_.active_inputs(whole.code.subspan(position + 1)), [&](bool goes_on) {
      if (goes_on) sweep(whole, position + 1);
    });
    break;
  }
  for (; !passed.empty(); passed.pop_back()) {
    const auto& [node, restore] = passed.back();
    if (restore) restore();
    if (activity_.has_work(*node)) reverse(*node);
    for (const Node* result : node->results) take(result);
  }
}

void Reverse::reverse(const Node& node) {
  Builder& b = builder();
  b.location = node.location;
  if (const CustomRule* rule = activity_.rule_of(node)) return reverse_rule(*rule);
  if (node.accesses_memory()) return reverse_access(node);
  switch (node.op) {
    case Exit:
      for (std::size_t i = 0; i < node.operands.size(); ++i) add(node.operand(i), adjoints_[node.owner->results[i]]);
      return;
    case Next: return;  // Its loop has seen to it.
    case Loop: return reverse_loop(node);
    case Block: return sweep({node.regions[0], slicer_.to_reverse(node.regions[0])});
    case If: {
      Node* const self = const_cast<Node*>(&node);
      return branch(mapped(node.operand(0)), activity_.active_inputs({&self, 1}),
                    [&](bool taken) { sweep({node.regions[!taken], slicer_.to_reverse(node.regions[!taken])}); });
    }
    case Barrier:
    case WarpBarrier: b.emit(node.op, Type::Void, {}); return;
    case Shuffle:
    case WarpShuffle: return reverse_shuffle(node);
    default: break;
  }
  Node* adjoint = is_mark(node, Marker::Variable) ? nullptr : take(&node);
  if (!adjoint) return;
  if (node.kind() != Kind::Pure) return add(node.operand(0), adjoint);
  Values values = mapped(node.operands);
  values.push_back(mapped(&node));
  for (std::size_t i = 0; i < node.operands.size(); ++i)
    if (activity_.is_active(node.operand(i)) && follows(node, i))
      add(node.operand(i), chain(b, node, i, values, adjoint, derivative_type(node.operand(i)->type)));
}

void Reverse::reverse_access(const Node& access) {
  Builder& b = builder();
  const Shadow shadow = access.operand(0)->op == Argument ? array_shadow(access) : shadows_.at(access.operand(0));
  Node* offset = mapped(access.operand(1));
  const int size = size_of(access.accessed_type());
  const Type type = derivative_type(access.accessed_type());
  if (access.op == Load || access.op == AtomicLoad) {
    if (Node* adjoint = take(&access)) shadow.add(b, offset, adjoint);
  } else if (access.op == AtomicAdd) {
    add(access.operand(2), shadow.load(b, type, offset));
  } else if (activity_.stores_derivative(access)) {
    add(access.operand(2), shadow.take(b, type, offset));
  } else if (activity_.floats_at(access) == size && size > 1) {
    shadow.take(b, type, offset);
  } else {
    shadow.clear(b, offset, size);
  }
}

// Each thread sends its adjoint to the thread whose value it took.
void Reverse::reverse_shuffle(const Node& shuffle) {
  Builder& b = builder();
  Node *adjoint = take_all({&shuffle})[0], *exchange = exchanges_.at(adjoint->type);
  Node *own = b.position_in(group), *other = mapped(shuffle.operand(1)), *size = b.i64(size_of(adjoint->type));
  if (shuffle.op == WarpShuffle) other = b.add(b.both(own, b.i64(-warp_size)), other);
  const auto wait = [&] { b.emit(shuffle.op == Shuffle ? Barrier : WarpBarrier, Type::Void, {}); };
  b.store(exchange, b.mul(own, size), b.real(adjoint->type, 0));
  wait();
  b.emit(AtomicAdd, adjoint->type, {exchange, b.mul(other, size), adjoint});
  wait();
  add(shuffle.operand(0), b.load(adjoint->type, exchange, b.mul(own, size)));
}

void Reverse::reverse_rule(const CustomRule& rule) {
  const Values seeds = take_all(rule.results);
  const Region& code = rule.branch->regions[0];
  for (const Node* node : Code(code.begin(), code.end() - 1)) {
    if (const auto seed = std::ranges::find(rule.seeds, node); seed != rule.seeds.end()) {
      bind(node, seeds[seed - rule.seeds.begin()]);
    } else if (const auto given = std::ranges::find(rule.given, node); given != rule.given.end()) {
      bind(node, mapped(node->operand(0)));
      add(rule.arguments[given - rule.given.begin()]->operand(0), mapped(node));
    } else {
      copy(*node);
    }
  }
}

}  // namespace kc::autodiff
