#include <cmath>

#include "compiler/analysis/lane_loops.hpp"
#include "compiler/analysis/search_loops.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

// The most nodes that one loop may become.
constexpr std::size_t plain_budget = 1280;
constexpr std::size_t private_budget = 2500;  // Unrolling lets a private array live in registers.
constexpr std::size_t call_budget = 20000;    // A recursive call may need the counter as a constant.

/// Runs just the part of a loop that depends on constants.
class TripCounter {
 public:
  explicit TripCounter(const Node& loop) : loop_(loop) { enter(loop.operands); }

  /// How many times the body starts before a test at its top level is sure to leave, if that is at most `limit`.
  std::optional<std::size_t> count_passes(std::size_t limit) {
    for (std::size_t passes = 1; passes <= limit; ++passes) {
      bool any_known = false;
      for (const Node* node : loop_.regions[0]) {
        const auto arm = leaving_arm(*node);
        const auto condition = arm ? value_of(node->operand(0)) : std::nullopt;
        if (condition && (*condition == 1) == (*arm == 0)) return passes;
        any_known = any_known || condition;
      }
      if (!any_known) break;
      enter(next_of(loop_)->operands);
    }
    return std::nullopt;
  }

 private:
  void enter(const Values& values) {
    decltype(known_) parameters;
    for (std::size_t i = 0; i < values.size(); ++i) parameters[loop_.parameters[i]] = value_of(values[i]);
    known_ = std::move(parameters);
  }

  std::optional<Bits> value_of(const Node* node) {
    if (node->is_constant()) return node->immediate;
    if (const auto found = known_.find(node); found != known_.end()) return found->second;
    if (node->kind() != Kind::Pure || node->id < loop_.id) return std::nullopt;
    std::vector<Bits> operands;
    for (const Node* operand : node->operands) {
      const auto value = value_of(operand);
      if (!value) return known_[node] = std::nullopt;
      operands.push_back(*value);
    }
    // The builder leaves an operation that makes a NaN in place, so it could not see where such a loop ends.
    const Bits result = evaluate(*node, operands);
    const bool is_nan = is_float(node->type) && std::isnan(as_real(node->type, result));
    return known_[node] = is_nan ? std::nullopt : std::optional(result);
  }

  const Node& loop_;
  std::map<const Node*, std::optional<Bits>> known_;
};

/// Unrolling gives a maths function of constants other bits, and lets the pointers in a private array be followed.
bool could_fill_lanes(const Node& loop) {
  const auto needs_constants = [](const Node& node) {
    return node.op == Op::Math || (node.accesses_memory() && node.accessed_type() == Type::Ptr);
  };
  if (contains(loop.regions[0], needs_constants)) return false;
  const std::optional<analysis::LaneLoop> form = analysis::LaneLoop::of(loop, true);
  return form && form->seldom_changes &&
         contains(loop.regions[0], [](const Node& node) { return node.is_load_or_store(); });
}

/// Unrolling would turn the elements of other objects into constants, or put them in registers.
bool searches_array(const Node& loop) {
  const auto loads_array = [](const Node& node) { return node.op == Op::Load && node.operand(0)->op == Op::Argument; };
  const auto is_local = [](const Node& node) { return node.op == Op::Load && node.operand(0)->op == Op::Private; };
  return contains(loop.regions[0], loads_array) && !contains(loop.regions[0], is_local) &&
         analysis::SearchLoop::of(loop);
}

bool is_spared(const Node& loop, std::size_t passes, Unrolling how) {
  constexpr std::size_t fewest_lanes = 8;
  if (how == Unrolling::Full || passes <= fewest_lanes) return false;
  return searches_array(loop) || (how == Unrolling::SpareLaneLoops && could_fill_lanes(loop));
}

bool has_work(const Region& region, Unrolling how);

/// The passes to write out, if `loop` is worth unrolling. Inner loops go first, unless they cannot.
std::optional<std::size_t> passes_to_unroll(const Node& loop, Unrolling how) {
  if (loop.op != Op::Loop || !next_of(loop)) return std::nullopt;
  std::size_t size = 0, budget = plain_budget;
  bool has_loop = false;
  walk(loop.regions[0], [&](const Node& node) {
    size += node.op == Op::Private ? 1 + node.operand(0)->immediate / 8 : node.op == Op::Math ? 8 : 1;
    has_loop = has_loop || node.op == Op::Loop;
    if (node.op == Op::Call) budget = call_budget;
    if (node.accesses_memory() && node.operand(0)->op == Op::Private) budget = std::max(budget, private_budget);
  });
  const auto passes = TripCounter(loop).count_passes(budget / size + 1);
  if (!passes || is_spared(loop, *passes, how)) return std::nullopt;
  if (!has_loop) return passes;
  const bool inner_first = has_work(loop.regions[0], how);
  return !inner_first && (budget > plain_budget || *passes <= 5) ? passes : std::nullopt;
}

bool has_work(const Region& region, Unrolling how) {
  return contains(region, [&](const Node& node) { return passes_to_unroll(node, how).has_value(); });
}

void unroll(Rewriter& r, const Node& node, Unrolling how) {
  const auto passes = passes_to_unroll(node, how);
  if (!passes) return r.copy_node(node);
  const Region body(node.regions[0].begin(), node.regions[0].end() - 1);
  r.bind(node.results, r.builder().block(types_of(node.results), [&](Node* label) {
    r.bind(&node, label);
    for (std::size_t pass = 0; pass < *passes && r.builder().reachable(); ++pass) {
      r.bind(node.parameters, r.mapped(pass == 0 ? node.operands : next_of(node)->operands));
      r.rewrite_region(body);
    }
  }));
}

}  // namespace

bool has_loops_to_unroll(const Function& function) { return has_work(function.region(), Unrolling::Full); }

void unroll_loops(Function& function, Unrolling how) {
  while (has_work(function.region(), how)) {
    rewrite_with(function, [&](Rewriter& r, const Node& node) { unroll(r, node, how); });
    simplify(function);
  }
}

}  // namespace kc::transforms
