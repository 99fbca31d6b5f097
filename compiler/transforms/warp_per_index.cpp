#include <algorithm>

#include "compiler/analysis/loop_counter.hpp"
#include "compiler/analysis/ranges.hpp"
#include "compiler/analysis/uniformity.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace ir;
using analysis::Uniformity;

/// `for (counter = start; counter < end; ++counter)`, whose other parameters accumulate.
struct RowLoop {
  const Node *loop = nullptr, *test = nullptr, *leaving = nullptr, *counter = nullptr, *end = nullptr;
  std::map<const Node*, Op> joins = {};  ///< What joins the lanes' values of each other parameter.
};

/// Up to this, no lane's counter wraps as it steps past the end.
std::int64_t greatest_end(const RowLoop& row) { return signed_max(row.counter->type) - warp_size; }

/// The one loop, if all before it may run in every lane.
const Node* only_loop(const Function& entry) {
  const auto is_loop_or_call = [](const Node& node) { return node.op == Op::Loop || node.op == Op::Call; };
  if (count_nodes(entry.region(), is_loop_or_call) != 1) return nullptr;
  const auto first = std::ranges::find_if(entry.region(), [](const Node* node) {
    return node->kind() != Kind::Pure && node->kind() != Kind::Check && node->op != Op::Load;
  });
  return (*first)->op == Op::Loop && next_of(**first) ? *first : nullptr;
}

bool find_counter(RowLoop& row) {
  for (const Node* node : row.loop->regions[0]) {
    if (node->kind() == Kind::Pure || node->op == Op::Next || (node->op == Op::Load && row.test)) continue;
    if (row.test || leaving_arm(*node) != 1U) return false;
    row.test = node;
  }
  if (!row.test) return false;
  row.leaving = row.test->regions[1][0];
  const Node& condition = *row.test->operand(0);
  if (row.leaving->owner != row.loop || (condition.op != Op::SLt && condition.op != Op::ULt && condition.op != Op::Ne))
    return false;
  const Node* tested = condition.operand(0);
  row.counter = tested->op == Op::SExt || tested->op == Op::ZExt ? tested->operand(0) : tested;
  row.end = condition.operand(1);
  const Node* step = analysis::counter_step(*row.counter);
  return step && step->is(1) && row.counter->owner == row.loop;
}

/// How `user` folds more into `value`, if the order does not matter to it.
std::optional<Op> accumulation(const Node& user, const Node* value) {
  switch (user.op) {
    case Op::Sub: return user.operand(0) == value ? std::optional(Op::Add) : std::nullopt;
    case Op::Fma: return user.operand(2) == value ? std::optional(Op::Add) : std::nullopt;
    case Op::Add:
    case Op::SMin:
    case Op::SMax:
    case Op::UMin:
    case Op::UMax:
    case Op::FMin:
    case Op::FMax: return user.op;
    default: return std::nullopt;
  }
}

/// Each accumulator leads to its own next value through one kind of operation, and nothing else sees it on the way.
bool find_joins(RowLoop& row, bool fast_math) {
  std::multimap<const Node*, const Node*> users;
  walk(row.loop->regions[0], [&](const Node& node) {
    if (&node == row.leaving) return;
    for (const Node* operand : node.operands) users.emplace(operand, &node);
  });
  for (const Node* parameter : row.loop->parameters) {
    if (parameter == row.counter) continue;
    if (is_float(parameter->type) && !fast_math) return false;
    const Node* following = next_of(*row.loop)->operand(index_in_owner(*parameter));
    for (const Node* value = parameter; value != following; value = users.find(value)->second) {
      const auto join = users.count(value) == 1 ? accumulation(*users.find(value)->second, value) : std::nullopt;
      if (!join || row.joins.emplace(parameter, *join).first->second != *join) return false;
    }
    if (users.count(following) != 1 || !row.joins.contains(parameter)) return false;
  }
  return std::ranges::all_of(row.leaving->operands, [&](const Node* result) { return row.joins.contains(result); });
}

using Loads = WarpLoop::Loads;

/// Worse if giving the trips to lanes would scatter a coalesced load. Otherwise better if it would coalesce one.
Loads effect_on_loads(const Module& module, const RowLoop& row) {
  const Uniformity across(module, Uniformity::along_axis(module.rank() - 1));
  const Uniformity along(module, [&](const Node& node) {
    return &node == row.counter ? std::optional(analysis::Variation::linear(1)) : std::nullopt;
  });
  bool gained = false;
  for (const Node* load : row.loop->regions[0]) {
    if (load->op != Op::Load) continue;
    const auto is_scattered = [&](const Uniformity& lanes) {
      const analysis::Variation offset = lanes.of(load->operand(1));
      return !offset.is_uniform() && (offset.form != analysis::Variation::Form::Linear || std::abs(offset.step) > 16);
    };
    if (is_scattered(along) && !is_scattered(across)) return Loads::Worse;
    gained |= is_scattered(across) && !is_scattered(along);
  }
  return gained ? Loads::Better : Loads::Same;
}

class Spreader : public Rewriter {
 public:
  Spreader(const Function& source, Builder& builder, const RowLoop& row)
      : Rewriter(source, builder), row_(row), lane_(builder.on_axis(Op::ThreadIndex, 0)) {}

 private:
  void rewrite(const Node& node) override {
    if (&node != row_.loop) return Rewriter::rewrite(node);
    Builder& b = builder();
    Node* is_first = b.compare(Op::Eq, lane_, b.i64(0));
    Values starts = mapped(node.operands);
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const Node* parameter = node.parameters[i];
      const Type type = parameter->type;
      if (parameter == row_.counter) {
        starts[i] = b.add(starts[i], b.resize(lane_, type, false));
      } else if (row_.joins.at(parameter) == Op::Add) {
        starts[i] = b.select(is_first, starts[i], is_float(type) ? b.real(type, -0.0) : b.constant(type, 0));
      }
    }
    Values results = b.loop(starts, types_of(node.results), [&](Node* label) { write_trip(label); });
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
      for (std::size_t i = 0; i < results.size(); ++i) {
        Node* other = b.emit(Op::Shuffle, results[i]->type, {results[i], b.binary(Op::Xor, lane_, b.i64(distance))});
        results[i] = b.binary(row_.joins.at(row_.leaving->operand(i)), results[i], other);
      }
    }
    bind(node.results, results);
    b.exit_unless(is_first, &b.function().body());
  }

  void write_trip(Node* label) {
    Builder& b = builder();
    bind(row_.loop->parameters, label->parameters);
    Node* counter = mapped(row_.counter);
    for (const Node* node : row_.loop->regions[0]) {
      b.location = node->location;
      if (node == row_.test) {
        // The guard has checked this limit already. NVRTC needs it to count the trips, and so to unroll them.
        Node* end = b.binary(Op::SMin, b.resize(mapped(row_.end), counter->type, true),
                             b.constant(counter->type, greatest_end(row_)));
        b.exit_unless(b.compare(Op::SLt, counter, end), label, mapped(row_.leaving->operands));
      } else if (node->op == Op::Next) {
        Values following = mapped(node->operands);
        following[index_in_owner(*row_.counter)] = b.add(counter, b.constant(counter->type, warp_size));
        b.next(following);
      } else {
        Rewriter::rewrite(*node);
      }
    }
  }

  const RowLoop& row_;
  Node* lane_;
};

}  // namespace

std::optional<WarpLoop> spread_over_warp(Module& module, bool fast_math, Builder& guard) {
  if (module.is_reduction() || !module.group.empty()) return std::nullopt;
  RowLoop row{only_loop(module.entry())};
  if (!row.loop || !find_counter(row) || !find_joins(row, fast_math)) return std::nullopt;

  analysis::Invariants invariants(module, module.entry(), guard, fast_math);
  const Node* first = row.loop->operand(index_in_owner(*row.counter));
  if (!invariants.holds_for(first) || !invariants.holds_for(row.end)) return std::nullopt;
  // With 0 <= start <= end <= greatest_end, every kind of test means the same.
  Node* start = guard.resize(invariants.in_guard(first), Type::I64, true);
  Node* end = guard.resize(invariants.in_guard(row.end), Type::I64, true);
  Node* is_legal = guard.both(guard.compare(Op::SLe, guard.i64(0), start), guard.compare(Op::SLe, start, end));
  const WarpLoop found{
      .is_legal = guard.both(is_legal, guard.compare(Op::SLe, end, guard.i64(greatest_end(row)))),
      .trips = guard.sub(end, start),
      .loads = effect_on_loads(module, row),
      .reorders_floats = std::ranges::any_of(row.joins, [](const auto& join) { return is_float(join.first->type); })};

  rewrite_with<Spreader>(module.entry(), row);
  remove_dead_code(module.entry());
  module.threads.threads_per_index = warp_size;
  return found;
}

}  // namespace kc::transforms
