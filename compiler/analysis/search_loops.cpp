#include "compiler/analysis/search_loops.hpp"

#include <set>

#include "compiler/analysis/loop_counter.hpp"
#include "compiler/analysis/ranges.hpp"

namespace kc::analysis {
namespace {

using namespace ir;
using enum Op;

/// A longer trip is seldom a search, and each vector width copies it.
constexpr std::size_t longest_trip = 48;

/// Small enough that no run of trips comes near to wrapping a counter twice.
constexpr std::int64_t longest_step = 1 << 12;

bool is_short(std::int64_t step) { return step >= -longest_step && step <= longest_step; }

/// Follows the path of a trip that goes on. A value that is neither scalar nor vector may serve only the other paths.
class PathFinder {
 public:
  explicit PathFinder(const Node& loop) : loop_(loop) {}

  bool follow(const Region& region) {
    return region.size() <= longest_trip &&
           std::all_of(region.begin(), region.end() - 1, [&](const Node* node) { return visit(*node); });
  }

  SearchLoop found;

 private:
  bool is_scalar(const Node* value) const { return found.steps.contains(value) || is_defined_before(value, loop_); }
  bool is_fixed(const Node* value) const { return is_scalar(value) && found.step_of(value) == 0; }

  bool add_scalar(const Node& node, std::int64_t step) {
    found.steps[&node] = step;
    found.scalars.push_back({&node});
    return true;
  }

  bool add_vector(const Node& node) {
    vectors_.insert(&node);
    found.vectors.push_back({&node});
    return true;
  }

  bool visit(const Node& node) {
    if (node.op == If) return visit_branch(node);
    if (node.op == Require) return require(node.operand(0), true);
    if (node.op == Load) return visit_load(node);
    if (is_range_check(node.op))
      return is_scalar(node.operand(0)) && is_fixed(node.operand(1)) &&
             add_scalar(node, found.step_of(node.operand(0)));
    if (node.kind() != Kind::Pure || node.op == Math) return false;
    if (std::ranges::all_of(node.operands, [&](const Node* value) { return is_fixed(value); }))
      return add_scalar(node, 0);
    // No test of what is loaded may involve a counter, or the proof of a later load could have relied on it.
    if (std::ranges::all_of(node.operands,
                            [&](const Node* value) { return is_fixed(value) || vectors_.contains(value); }))
      return add_vector(node);
    if (const auto step = step_of(node); step && is_short(*step) && width_of(node.type) >= 32) add_scalar(node, *step);
    return true;
  }

  std::optional<std::int64_t> step_of(const Node& node) const {
    if (!std::ranges::all_of(node.operands, [&](const Node* value) { return is_scalar(value); })) return std::nullopt;
    const std::int64_t first = found.step_of(node.operand(0)), last = found.step_of(node.operands.back());
    if (node.op == Add || node.op == Sub) return node.op == Add ? first + last : first - last;
    if (node.has_constant(Mul) && is_short(node.operand(1)->integer())) return first * node.operand(1)->integer();
    return node.op == SExt || node.op == ZExt || node.op == Trunc ? std::optional(first) : std::nullopt;
  }

  bool visit_load(const Node& load) {
    if (has_loaded_bound_ || !is_fixed(load.operand(0)) || !is_scalar(load.operand(1))) return false;
    if (is_fixed(load.operand(1))) return add_scalar(load, 0);
    found.widest = std::max(found.widest, size_of(load.type));
    return load.type != Type::Ptr && std::abs(found.step_of(load.operand(1))) == size_of(load.type) && add_vector(load);
  }

  /// The second form is that of `k < n && x[k] != key`.
  bool visit_branch(const Node& branch) {
    if (const auto arm = leaving_arm(branch)) return require(branch.operand(0), *arm == 1);
    const bool taken = branch.regions[0].size() > 1;
    const Region& arm = branch.regions[!taken];
    if (branch.results.size() != 1 || branch.results[0]->type != Type::I1 || branch.regions[taken].size() != 1 ||
        arm.back()->owner != &branch)
      return false;
    given_[branch.results[0]] = arm.back()->operand(0);
    return require(branch.operand(0), taken) && follow(arm);
  }

  /// As `j < bytes[k]` does, from which the proof of a later `table[j]` could follow. A loaded int has no range.
  bool may_bound_an_index(const Node* condition, bool outcome) const {
    std::vector<Fact> facts;
    add_facts(facts, condition, outcome);
    const auto bounds = [&](const Node* limit, const Node* value) {
      return limit->op != Load && !value->is_constant() && is_fixed(value);
    };
    return std::ranges::any_of(facts, [&](const Fact& fact) {
      return fact.relation != Ne && (bounds(fact.left, fact.right) || bounds(fact.right, fact.left));
    });
  }

  bool require(const Node* condition, bool outcome) {
    if (given_.contains(condition)) return require(given_[condition], outcome);
    const bool is_vector = vectors_.contains(condition);
    if (!is_vector && !is_fixed(condition)) {
      if (condition->op == (outcome ? And : Or))
        return require(condition->operand(0), outcome) && require(condition->operand(1), outcome);
      const Op op = condition->op;
      const bool is_bound = op == SLt || op == SLe || op == ULt || op == ULe || op == (outcome ? Ne : Eq);
      if (!is_bound || !is_scalar(condition->operand(0)) || !is_scalar(condition->operand(1))) return false;
    }
    has_loaded_bound_ |= is_vector && may_bound_an_index(condition, outcome);
    (is_vector ? found.vectors : found.scalars).push_back({condition, outcome});
    return true;
  }

  const Node& loop_;
  bool has_loaded_bound_ = false;
  std::set<const Node*> vectors_;
  std::map<const Node*, const Node*> given_;  ///< The result of a branch, and what it is on this path.
};

}  // namespace

std::optional<SearchLoop> SearchLoop::of(const Node& loop) {
  if (loop.op != Loop || !next_of(loop)) return std::nullopt;
  PathFinder path(loop);
  for (const Node* parameter : loop.parameters) {
    const Node* step = constant_step(*parameter);
    if (!step || !is_short(step->integer()) || width_of(parameter->type) < 32) return std::nullopt;
    path.found.steps[parameter] = step->integer();
  }
  const auto is_test = [](const Operation& operation) { return operation.outcome.has_value(); };
  if (!path.follow(loop.regions[0]) || std::ranges::none_of(path.found.vectors, is_test)) return std::nullopt;
  return std::move(path.found);
}

}  // namespace kc::analysis
