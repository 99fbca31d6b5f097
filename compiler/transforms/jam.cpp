#include <algorithm>

#include "compiler/analysis/uniformity.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

bool only_reads(const Node* node) { return node->kind() == Kind::Pure || node->op == Op::Load; }

/// Moves each pure operation up to the last thing that it needs. A load that several copies share is then used by all
/// of them at once, and need not wait in a register.
void compute_early(Region& region) {
  std::map<const Node*, std::pair<std::size_t, unsigned>> places;
  for (Node* node : region) {
    std::size_t after = node->kind() == Kind::Pure ? 0 : places.size() + 1;
    for (const Node* operand : node->operands)
      if (const auto found = places.find(operand->op == Op::Result ? operand->owner : operand); found != places.end())
        after = std::max(after, found->second.first);
    places.emplace(node, std::pair(after, places.size()));
    for (Region& inner : node->regions) compute_early(inner);
  }
  std::ranges::sort(region, {}, [&](const Node* node) { return places.at(node); });
}

/// Writes each operation once for each copy, in which `index` on `axis` is one more than in the last.
/// The builder merges those that come out the same.
class Jammer {
 public:
  Jammer(const Function& source, Builder& builder, const Uniformity& uniformity, Op index, int axis, int factor)
      : b_(builder), uniformity_(uniformity), index_(index), axis_(axis), copies_(factor, NodeMap<Node*>(source)) {
    body_of(source.body(), 0)(&builder.function().body());
  }

 private:
  Node* mapped(const Node* value, std::size_t copy) {
    if (value->kind() != Kind::Leaf) return copies_[copy][value];
    Node* leaf = b_.function().leaf(value->op, value->type, value->immediate);
    if (moves(value) && index_ == Op::ThreadIndex) leaf = b_.mul(leaf, b_.i64(std::ssize(copies_)));
    return moves(value) ? b_.add(leaf, b_.i64(static_cast<std::int64_t>(copy))) : leaf;
  }

  bool moves(const Node* value) const { return value->op == index_ && static_cast<int>(value->immediate) == axis_; }

  std::size_t copies_of(const Node* region_value) const {
    return uniformity_.of(region_value).is_uniform() ? 1 : copies_.size();
  }

  Values passed(const Values& operands, const Values& region_values) {
    Values values;
    for (std::size_t i = 0; i < region_values.size(); ++i)
      for (std::size_t copy = 0; copy < copies_of(region_values[i]); ++copy)
        values.push_back(mapped(operands[i], copy));
    return values;
  }

  void bind(const Values& region_values, const Values& values) {
    std::size_t first = 0;
    for (const Node* region_value : region_values) {
      for (std::size_t copy = 0; copy < copies_.size(); ++copy)
        copies_[copy][region_value] = values[first + copy % copies_of(region_value)];
      first += copies_of(region_value);
    }
  }

  Builder::Body body_of(const Node& construct, std::size_t region) {
    return [this, &construct, region](Node* label) {
      copies_[0][&construct] = label;
      bind(construct.parameters, label->parameters);
      const Region& nodes = construct.regions[region];
      for (auto first = nodes.begin(); first != nodes.end() && b_.reachable();) {
        const auto end = std::find_if_not(first, nodes.end(), only_reads);
        // Neighbouring indices often share a load that stands at different places in their code, as in a stencil.
        // Threads share only the same load, and so take each step together.
        const std::ptrdiff_t together = index_ == Op::ThreadIndex ? 1 : end - first;
        for (; first != end; first += together)
          for (std::size_t copy = 0; copy < copies_.size(); ++copy)
            for (const Node* node : std::span(first, together)) write_operation(*node, copy);
        write(**end, construct);
        first = end + 1;
      }
    };
  }

  void write(const Node& node, const Node& parent) {
    b_.location = node.location;
    Types results;
    for (const Node* result : node.results) results.insert(results.end(), copies_of(result), result->type);
    switch (node.op) {
      case Op::Block: return bind(node.results, b_.block(results, body_of(node, 0)));
      case Op::If:
        return bind(node.results, b_.branch(mapped(node.operand(0), 0), results, body_of(node, 0), body_of(node, 1)));
      case Op::Loop:
        return bind(node.results, b_.loop(passed(node.operands, node.parameters), results, body_of(node, 0)));
      case Op::Exit: return b_.exit(copies_[0][node.owner], passed(node.operands, node.owner->results));
      case Op::Next: return b_.next(passed(node.operands, parent.parameters));
      case Op::Unreachable: return b_.unreachable();
      case Op::Barrier: return write_operation(node, 0);
      case Op::Shared:
        write_operation(node, 0);
        for (NodeMap<Node*>& copy : copies_) copy[&node] = copies_[0][&node];
        return;
      default: break;
    }
    for (std::size_t copy = 0; copy < copies_.size(); ++copy) write_operation(node, copy);
  }

  void write_operation(const Node& node, std::size_t copy) {
    b_.location = node.location;
    // In this form, one copy's `y + 1` is the next one's `y`.
    if (node.op == Op::Trunc && copy > 0 && moves(node.operand(0))) {
      copies_[copy][&node] = b_.add(copies_[0][&node], b_.constant(node.type, static_cast<std::int64_t>(copy)));
      return;
    }
    Values operands;
    for (const Node* operand : node.operands) operands.push_back(mapped(operand, copy));
    copies_[copy][&node] = b_.emit(node.op, node.type, operands, node.immediate, node.name);
  }

  Builder& b_;
  const Uniformity& uniformity_;
  Op index_;
  int axis_;
  std::vector<NodeMap<Node*>> copies_;
};

void jam_entry(Module& module, const Uniformity& uniformity, Op index, Coarsening coarsening) {
  Function function = module.entry().blank();
  Builder builder(function);
  const Jammer jammer(module.entry(), builder, uniformity, index, coarsening.axis, coarsening.count);
  remove_dead_code(function);
  compute_early(function.region());
  move_code(function);
  module.entry() = std::move(function);
}

}  // namespace

bool can_jam(const Module& module, int axis) {
  if (module.functions.size() > 1 || !module.group.empty()) return false;
  const Uniformity uniformity(module, Uniformity::along_axis(axis));
  const auto is_obstacle = [&](const Node& node) { return can_fault(node.op) || uniformity.diverges(node); };
  return !contains(module.entry().region(), is_obstacle);
}

void jam(Module& module, Coarsening coarsening) {
  jam_entry(module, Uniformity(module, Uniformity::along_axis(coarsening.axis)), Op::LaunchIndex, coarsening);
  module.threads.coarsening = coarsening;
}

void jam_threads(Module& module, int count) {
  const int axis = module.rank() - 2;
  if (module.functions.size() > 1 || module.group.size() < 2 || module.group[axis] % count != 0) return;
  const Uniformity uniformity(module, Uniformity::along_thread_axis(axis));
  const auto is_obstacle = [&](const Node& node) {
    return can_fault(node.op) || uniformity.diverges(node) || node.op == Op::Private ||
           (node.kind() == Kind::Write && node.op != Op::Store) || (is_collective(node.op) && node.op != Op::Barrier);
  };
  if (contains(module.entry().region(), is_obstacle)) return;
  int loads = 0, shared_loads = 0;
  walk(module.entry().region(), [&](const Node& node) {
    loads += node.op == Op::Load;
    shared_loads += node.op == Op::Load && uniformity.of(node.operand(1)).is_uniform();
  });
  if (4 * shared_loads <= loads) return;
  jam_entry(module, uniformity, Op::ThreadIndex, {axis, count});
  module.group[axis] /= count;
}

}  // namespace kc::transforms
