#include <algorithm>

#include "compiler/analysis/ranges.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;
using enum Op;

/// A constant up to this is taken for the near edge of an axis, and anything else for the far edge.
constexpr std::int64_t near_edge = 16;

class Prover : public Rewriter {
 public:
  Prover(const Function& source, Builder& builder, const Module& module, Builder& guard, Proof proof, bool fast_math,
         Values& conditions)
      : Rewriter(source, builder),
        invariants_(module, source, guard, fast_math),
        guard_(guard),
        interior_(proof == Proof::Interior),
        conditions_(conditions) {
    walk(source.region(), [&](const Node& node) {
      if (node.accesses_memory()) note_address(node.operand(1));
    });
    note_facts(source.body(), {});
  }

 private:
  void note_address(const Node* part) {
    if (!in_addresses_.insert(part).second || (part->op != Add && part->op != Sub && part->op != Mul)) return;
    for (const Node* operand : part->operands) note_address(operand);
  }

  void note_facts(const Node& construct, const std::vector<Fact>& outer) {
    for (std::size_t arm = 0; arm < construct.regions.size(); ++arm) {
      std::vector<Fact> facts = outer;
      if (construct.op == If) add_facts(facts, construct.operand(0), arm == 0);
      for (const Node* node : construct.regions[arm]) {
        if (node->kind() == Kind::Check || (interior_ && node->type == Type::I1)) facts_[node] = facts;
        note_facts(*node, facts);
        if (const auto leaving = leaving_arm(*node)) add_facts(facts, node->operand(0), *leaving == 1);
      }
    }
  }

  void rewrite(const Node& node) override {
    if (is_range_check(node.op) && prove_in_range(node)) return;
    if (node.op == SExt && in_addresses_.contains(&node) && widen_address(node)) return;
    if (node.op == Require && invariants_.holds_for(node.operand(0)) && facts_[&node].empty()) {
      conditions_.push_back(invariants_.in_guard(node.operand(0)));
      if (!conditions_.back()->is(0)) return;
      conditions_.pop_back();
    }
    if (interior_ && (node.op == SLt || node.op == SLe || node.op == Eq || node.op == Ne) && settle_edge_test(node))
      return;
    Rewriter::rewrite(node);
  }

  /// Replaces `node` and adds the query's conditions to the guard, unless the guard could then never pass.
  bool commit(const Node& node, Node* replacement, const RangeQuery& query) {
    if (std::ranges::any_of(query.conditions, [](const Node* condition) { return condition->is(0); })) return false;
    conditions_.insert(conditions_.end(), query.conditions.begin(), query.conditions.end());
    bind(&node, replacement);
    return true;
  }

  bool prove_in_range(const Node& check) {
    RangeQuery query(invariants_, facts_[&check], interior_);
    const Node *index = check.operand(0), *extent = check.operand(1);
    const Range range = query.range(index);
    if (!range) return false;
    query.assume(SLe, guard_.i64(0), range.low);
    const bool tested = std::ranges::any_of(facts_[&check], [&](const Fact& fact) {
      return fact.relation == SLt && fact.right == extent &&
             (fact.left == index || (index->op == SExt && fact.left == index->operand(0)));
    });
    if (!tested) {
      const Range limit = query.range(extent);
      if (!limit || (range.rises & limit.rises) || (range.falls & limit.falls)) return false;
      query.assume(SLt, range.high, limit.low);
    }
    return commit(check, widened(index, query), query);
  }

  /// An index that has no check, as in at_or, still gains from being visibly linear.
  bool widen_address(const Node& index) {
    if (invariants_.holds_for(&index) || !is_shifted_index(&index)) return false;
    RangeQuery query(invariants_, {}, false);
    return query.range(&index) && commit(index, widened(&index, query), query);
  }

  /// `value` as an i64, with the arithmetic that cannot wrap done in 64 bits, where it is visibly linear.
  Node* widened(const Node* value, RangeQuery& query) {
    Builder& b = builder();
    const auto operand = [&](std::size_t i) { return widened(value->operand(i), query); };
    if (const auto found = query.unclamped.find(value); found != query.unclamped.end())
      return widened(found->second, query);
    if (value->op == SExt || (value->op == Trunc && value->immediate)) return operand(0);
    if (query.exact.contains(value)) {
      if (value->operands.size() == 1) return operand(0);
      Node *left = operand(0), *right = operand(1);
      return b.binary(value->op, left, right);
    }
    const Range range = value->op == Parameter && value->type == Type::I32 ? query.range(value) : Range{};
    if (!range) return b.resize(mapped(value), Type::I64, true);
    constexpr std::int64_t clear = INT32_MAX - (1 << 20);
    query.assume(SLt, guard_.i64(-clear), range.low);
    query.assume(SLt, range.high, guard_.i64(clear));
    return b.emit(SExt, Type::I64, {mapped(value)}, 1);
  }

  /// Replaces a test for an edge, such as `i + 1 < n`, with the answer that it has in the interior.
  bool settle_edge_test(const Node& test) {
    const bool edge_first = invariants_.holds_for(test.operand(0));
    const Node *moving = test.operand(edge_first ? 1 : 0), *edge = test.operand(edge_first ? 0 : 1);
    if (!invariants_.holds_for(edge) || !is_shifted_index(moving)) return false;
    RangeQuery query(invariants_, facts_[&test], false);
    const Range range = query.range(moving);
    if (!range || !range.follows_launch()) return false;
    Node* at = query.range(edge).low;
    const bool above = edge->is_constant() && edge->integer() <= near_edge;
    const bool is_order = test.op == SLt || test.op == SLe;
    const bool answer = is_order ? above == edge_first : test.op == Ne;
    const Op relation = is_order && (test.op == SLe) == answer ? SLe : SLt;
    if (above) {
      query.assume(relation, at, range.low);
    } else {
      query.assume(relation, range.high, at);
    }
    return commit(test, builder().boolean(answer), query);
  }

  /// Whether `value` is a sum of scaled indices and counters. A test of `i % 2`, say, is no test for an edge.
  bool is_shifted_index(const Node* value, int depth = 8) const {
    if (value->op == LaunchIndex || value->op == ThreadIndex || value->op == Parameter || invariants_.holds_for(value))
      return true;
    if (value->op != Add && value->op != Sub && value->op != Mul && value->op != SExt && value->op != Trunc)
      return false;
    return depth > 0 && std::ranges::all_of(value->operands,
                                            [&](const Node* operand) { return is_shifted_index(operand, depth - 1); });
  }

  Invariants invariants_;
  Builder& guard_;
  bool interior_;
  Values& conditions_;
  std::map<const Node*, std::vector<Fact>> facts_;
  std::set<const Node*> in_addresses_;
};

}  // namespace

Function prove_bounds(Module& module, Proof proof, bool fast_math) {
  Function guard("guard", {}, {Type::I1});
  Builder builder(guard);
  Values conditions;
  rewrite_with(module.entry());  // Puts the ids in program order.
  rewrite_with<Prover>(module.entry(), module, builder, proof, fast_math, conditions);
  Node* all = builder.boolean(true);
  std::set<const Node*> seen;
  for (Node* condition : conditions)
    if (seen.insert(condition).second) all = builder.both(all, condition);
  builder.exit(&guard.body(), {all});
  remove_dead_code(guard);
  return guard;
}

}  // namespace kc::transforms
