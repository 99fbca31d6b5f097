#include "compiler/analysis/lane_loops.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

/// Bounds the time and the depth of the comparison.
constexpr std::size_t largest_loop = 400;

/// Whether the loop only counts, and its body has no branch and no check.
bool is_plain(const Node& loop, const CountedLoop& counted) {
  const auto fits = [&](const Node* node) {
    return node->kind() == Kind::Pure || node == counted.test || node->op == Op::Next ||
           (node->is_load_or_store() && node->operand(0)->op == Op::Argument);
  };
  const Region& body = loop.regions[0];
  return body.size() <= largest_loop && !counted.bound->is_constant() && std::ranges::all_of(body, fits) &&
         std::ranges::count(body, Op::Store, &Node::op) > 1 &&
         std::ranges::all_of(loop.parameters, [](const Node* parameter) { return constant_step(*parameter); });
}

/// Sees a body as copies of its work on one element, each for the next element of every array.
class Copies {
 public:
  Copies(const Node& loop, const Uniformity& across_trips) : loop_(loop), across_trips_(across_trips) {
    for (const Node* node : loop.regions[0])
      if (node->op == Op::Store) stores_[node->operand(0)].push_back(node);
    for (auto& [array, stores] : stores_)
      std::ranges::sort(stores, {}, [](const Node* store) { return split_offset(*store).constant; });
    count = std::ssize(stores_.begin()->second);
  }

  bool are_alike() {
    return count > 1 && std::ranges::all_of(stores_, [&](const auto& entry) {
             const std::vector<const Node*>& stores = entry.second;
             if (std::ssize(stores) != count) return false;
             for (std::int64_t copy = 0; copy < count; ++copy)
               if (!matches(stores[0], stores[copy], copy)) return false;
             return true;
           });
  }

  std::int64_t count;
  std::set<const Node*> first;  ///< The operations of the first copy, apart from its addresses.

 private:
  bool matches(const Node* model, const Node* node, std::int64_t copy) {
    if (is_defined_before(model, loop_)) return model == node;
    if (!compared_.emplace(model, node, copy).second) return true;
    if (model->op != node->op || model->type != node->type || model->immediate != node->immediate ||
        model->operands.size() != node->operands.size() || model->op == Op::Parameter || model->op == Op::Result)
      return false;
    first.insert(model);
    if (model->is_load_or_store() && !is_next_element(*model, *node, copy)) return false;
    for (std::size_t i = model->is_load_or_store() ? 2 : 0; i < model->operands.size(); ++i)
      if (!matches(model->operand(i), node->operand(i), copy)) return false;
    return true;
  }

  // A copy may read an array that the loop writes only at its own element, before it writes that.
  bool is_next_element(const Node& model, const Node& access, std::int64_t copy) const {
    const SplitOffset from = split_offset(model), to = split_offset(access);
    const std::int64_t size = size_of(model.accessed_type());
    const auto written = stores_.find(access.operand(0));
    if (access.op == Op::Load && written != stores_.end()) {
      const Node* store = std::ssize(written->second) > copy ? written->second[copy] : nullptr;
      if (!store || split_offset(*store) != to || store->id < access.id) return false;
    }
    return model.operand(0) == access.operand(0) && from.base == to.base &&
           to.constant == from.constant + copy * size && across_trips_.of(model.operand(1)).is_linear(count * size) &&
           only_counts(model.operand(1));
  }

  bool only_counts(const Node* value, int depth = 12) const {
    const auto counts = [&](const Node* operand) { return only_counts(operand, depth - 1); };
    return is_defined_before(value, loop_) || value->op == Op::Parameter ||
           (depth > 0 && value->kind() == Kind::Pure && std::ranges::all_of(value->operands, counts));
  }

  const Node& loop_;
  const Uniformity& across_trips_;
  std::map<const Node*, std::vector<const Node*>> stores_;  ///< To each array, by rising address.
  std::set<std::tuple<const Node*, const Node*, std::int64_t>> compared_;
};

class Reroller : public Rewriter {
 public:
  Reroller(const Function& source, Builder& builder, const LaneLoops& loops, const Uniformity& across_trips)
      : Rewriter(source, builder), loops_(loops), across_trips_(across_trips) {}

 private:
  void rewrite(const Node& node) override {
    if (!loops_.contains(&node)) return Rewriter::rewrite(node);
    Copies copies(node, across_trips_);
    copies.are_alike() ? write_loop(node, copies) : Rewriter::rewrite(node);
  }

  /// What a value that only counts is on the first trip.
  Node* at_start(const Node* value, const Node& loop) {
    if (is_defined_before(value, loop)) return mapped(value);
    if (value->op == Op::Parameter) return mapped(analysis::start_value(*value));
    Values operands;
    for (const Node* operand : value->operands) operands.push_back(at_start(operand, loop));
    return builder().emit(value->op, value->type, operands, value->immediate);
  }

  void write_loop(const Node& loop, const Copies& copies) {
    Builder& b = builder();
    const CountedLoop& counted = loops_.at(&loop).counted;
    Node* trips = counted.trips(b, at_start(counted.counter, loop), mapped(counted.bound));
    b.repeat(b.mul(trips, b.i64(copies.count)), [&](Node* element) {
      for (const Node* node : loop.regions[0]) {
        if (!copies.first.contains(node)) continue;
        b.location = node->location;
        if (node->is_load_or_store()) {
          Node* start = at_start(node->operand(1), loop);
          Values operands{mapped(node->operand(0)),
                          b.add(start, b.mul(element, b.i64(size_of(node->accessed_type()))))};
          if (node->op == Op::Store) operands.push_back(mapped(node->operand(2)));
          bind(node, b.emit(node->op, node->type, operands, node->immediate));
        } else {
          copy_node(*node);
        }
      }
    });
    for (const Node* parameter : loop.parameters) {
      Node* moved = b.mul(b.resize(trips, parameter->type, false), mapped(constant_step(*parameter)));
      bind(parameter, b.add(at_start(parameter, loop), moved));
    }
    bind(loop.results, mapped(counted.exit->operands));
  }

  const LaneLoops& loops_;
  const Uniformity& across_trips_;
};

LaneLoops find_plain_loops(const Function& function) {
  LaneLoops loops;
  walk(function.region(), [&](const Node& loop) {
    const std::optional<CountedLoop> counted = CountedLoop::of(loop);
    if (counted && is_plain(loop, *counted)) loops.emplace(&loop, LaneLoop{*counted});
  });
  return loops;
}

}  // namespace

void reroll_loops(Module& module) {
  rewrite_with(module.entry());  // Puts the ids in program order.
  const LaneLoops loops = find_plain_loops(module.entry());
  if (loops.empty()) return;
  rewrite_with<Reroller>(module.entry(), loops, Uniformity(module, trip_seeds(module, loops)));
}

}  // namespace kc::transforms
