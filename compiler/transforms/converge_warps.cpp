// Each construct that holds a collective operation is flattened: the whole group goes through all of its arms, and
// round a loop for as long as any thread does. A thread that would be elsewhere is idle. Its `awaited` then has the
// number of the place where it goes on, and it skips the plain code between the collective operations.
//
// All values pass through private memory, which simplify() then removes.
#include <set>
#include <utility>

#include "compiler/analysis/uniformity.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

bool holds_collective(const Node& node) {
  return is_or_contains(node, [](const Node& inner) { return is_collective(inner.op); });
}

class Flattener : public Rewriter {
 public:
  Flattener(const Function& source, Builder& builder) : Rewriter(source, builder), b_(builder) {}

  void write() {
    awaited_ = new_slot(Op::Private, Type::I32);
    store(awaited_, number(0));
    write_flat(source().body());
    b_.exit(&b_.function().body());
  }

 private:
  Node* number(std::int64_t value) const { return b_.constant(Type::I32, value); }
  Node* end_of(const Node& construct) const { return number(2 * std::int64_t{construct.id} + 1); }
  Node* second_arm_of(const Node& branch) const { return number(2 * std::int64_t{branch.id} + 2); }

  Node* new_slot(Op op, Type type) { return b_.emit_outside(0, op, Type::Ptr, {b_.i64(size_of(type))}, size_of(type)); }
  void store(Node* slot, Node* value) { b_.store(slot, b_.i64(0), value); }
  Node* load(Node* slot, Type type) { return b_.load(type, slot, b_.i64(0)); }
  Node* is_awaited(Node* place) { return b_.compare(Op::Eq, load(awaited_, Type::I32), place); }
  Node* is_active() { return is_awaited(number(0)); }

  void await_if(Node* condition, Node* place) {
    store(awaited_, b_.select(condition, place, load(awaited_, Type::I32)));
  }

  void save(const Node* value, Node* content) {
    Node*& slot = slots_[value];
    if (!slot) slot = new_slot(Op::Private, value->type);
    store(slot, content);
  }

  Node* restored(const Node* value) {
    if (slots_.contains(value)) bind(value, load(slots_[value], value->type));
    return mapped(value);
  }

  void when_active(const std::function<void()>& body) {
    const auto then = [&](Node* label) {
      active_arm_ = label;
      body();
      b_.exit(label);
    };
    b_.branch(is_active(), {}, then, [&](Node* label) { b_.exit(label); });
  }

  void pass(const Values& operands, const Values& region_values) {
    for (std::size_t i = 0; i < region_values.size(); ++i) save(region_values[i], mapped(operands[i]));
  }

  void rewrite(const Node& node) override {
    if (node.op != Op::Exit || !flat_.contains(node.owner)) return Rewriter::rewrite(node);
    pass(node.operands, node.owner->results);
    store(awaited_, end_of(*node.owner));
    b_.exit(active_arm_);
  }

  void write_plain(const Region& nodes, const Node& parent) {
    when_active([&] {
      walk(nodes, [&](const Node& node) {
        for (const Node* operand : node.operands)
          if (slots_.contains(operand)) restored(operand);
      });
      for (Node* node : nodes) {
        if (node->op == Op::Next) return b_.reachable() ? pass(node->operands, parent.parameters) : void();
        rewrite_region({node});
        const auto keep = [&](const Node* value) {
          save(value, b_.reachable() ? mapped(value) : b_.undefined(value->type));
        };
        if (node->type != Type::Void) keep(node);
        std::ranges::for_each(node->results, keep);
      }
    });
  }

  void write_region(const Region& region, const Node& parent) {
    Region plain;
    for (Node* node : region) {
      if (node->kind() == Kind::Object) {
        bind(node, b_.emit_outside(0, node->op, node->type, mapped(node->operands), node->immediate));
      } else if (!holds_collective(*node)) {
        plain.push_back(node);
      } else {
        write_plain(std::exchange(plain, {}), parent);
        b_.location = node->location;
        node->regions.empty() ? write_collective(*node) : write_flat(*node);
      }
    }
    write_plain(plain, parent);
  }

  // An idle thread's shuffle must name a source that exists.
  void write_collective(const Node& node) {
    Values operands;
    for (const Node* operand : node.operands) operands.push_back(restored(operand));
    if (operands.size() == 2) operands[1] = b_.select(is_active(), operands[1], b_.i64(0));
    if (Node* result = b_.emit(node.op, node.type, operands)) save(&node, result);
  }

  void write_flat(const Node& construct) {
    flat_.insert(&construct);
    for (const Node* result : construct.results) save(result, b_.undefined(result->type));
    if (construct.op == Op::Loop) {
      write_loop(construct);
    } else if (construct.op == Op::If) {
      await_if(b_.both(is_active(), b_.negate(restored(construct.operand(0)))), second_arm_of(construct));
      write_region(construct.regions[0], construct);
      await_if(is_awaited(second_arm_of(construct)), number(0));
      write_region(construct.regions[1], construct);
    } else {
      write_region(construct.regions[0], construct);
    }
    await_if(is_awaited(end_of(construct)), number(0));
  }

  void write_loop(const Node& loop) {
    for (const Node* operand : loop.operands) restored(operand);
    pass(loop.operands, loop.parameters);
    Node* any_active = new_slot(Op::Shared, Type::I32);
    const auto barrier = [&] { b_.emit(Op::Barrier, Type::Void, {}); };
    b_.loop({}, {}, [&](Node* label) {
      write_region(loop.regions[0], loop);
      barrier();
      store(any_active, number(0));
      barrier();
      when_active([&] { store(any_active, number(1)); });
      barrier();
      b_.exit_unless(b_.compare(Op::Ne, load(any_active, Type::I32), number(0)), label);
      b_.next({});
    });
  }

  Builder& b_;
  Node *awaited_ = nullptr, *active_arm_ = nullptr;
  std::set<const Node*> flat_;
  std::map<const Node*, Node*> slots_;
};

}  // namespace

void converge_warps(Module& module) {
  Function& entry = module.entry();
  if (!contains(entry.region(), [](const Node& node) { return needs_warp(node.op); })) return;
  const analysis::Uniformity threads(module, analysis::Uniformity::within_group());
  if (!contains(entry.region(), [&](const Node& node) { return needs_warp(node.op) && threads.diverged_at(node); }))
    return;
  Function flat = entry.blank();
  Builder builder(flat);
  Flattener(entry, builder).write();
  entry = std::move(flat);
  simplify(entry);
}

}  // namespace kc::transforms
