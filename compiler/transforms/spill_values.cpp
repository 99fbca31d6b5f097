#include "compiler/analysis/stack_frame.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

constexpr unsigned long_life = 200;  // In operations.
constexpr std::int64_t fewest_slots = 128, most_bytes = analysis::max_private_bytes / 2;

/// Notes the id up to which each value lives: its last use, or the end of a loop that may come back to that.
void find_ends(const Region& region, std::vector<const Node*>& loops, NodeMap<unsigned>& ends) {
  for (const Node* node : region) {
    for (const Node* operand : node->operands) {
      const auto outer = std::ranges::find_if(loops, [&](const Node* loop) { return loop->id > operand->id; });
      ends[operand] = std::max(ends[operand], outer == loops.end() ? node->id : (*outer)->regions[0].back()->id);
    }
    if (node->op == Op::Loop) loops.push_back(node);
    for (const Region& inner : node->regions) find_ends(inner, loops, ends);
    if (node->op == Op::Loop) loops.pop_back();
  }
}

/// Where each long-lived value of a type is kept. Values that never live together share a slot.
struct Slots {
  Slots(const Function& function, Type type) {
    NodeMap<unsigned> ends(function, 0);
    std::vector<const Node*> loops;
    find_ends(function.region(), loops, ends);
    std::multimap<unsigned, std::int64_t> taken;  // By the id after which they are free.
    walk(function.region(), [&](const Node& node) {
      if (node.type != type || ends[&node] <= node.id + long_life) return;
      const bool is_free = !taken.empty() && taken.begin()->first < node.id;
      offsets[&node] = is_free ? taken.extract(taken.begin()).mapped() : size_of(type) * count++;
      taken.emplace(ends[&node], offsets[&node]);
    });
  }

  std::map<const Node*, std::int64_t> offsets;
  std::int64_t count = 0;
};

}  // namespace

void spill_values(Function& function, Type type) {
  const Slots slots(function, type);
  const std::int64_t bytes = slots.count * size_of(type);
  if (slots.count < fewest_slots || bytes > most_bytes) return;
  Node* array = nullptr;
  rewrite_with(function, [&](Rewriter& r, const Node& node) {
    Builder& b = r.builder();
    if (!array) array = b.emit(Op::Private, Type::Ptr, {b.i64(bytes)}, size_of(type), "spilled");
    const Values own = r.mapped(node.operands);
    for (const Node* operand : node.operands)
      if (slots.offsets.contains(operand) && node.id > operand->id + long_life)
        r.bind(operand, b.load(operand->type, array, b.i64(slots.offsets.at(operand))));
    r.copy_node(node);
    r.bind(node.operands, own);
    if (slots.offsets.contains(&node)) b.store(array, b.i64(slots.offsets.at(&node)), r.mapped(&node));
  });
  rewrite_with(function);  // Puts the ids in program order again.
}

}  // namespace kc::transforms
