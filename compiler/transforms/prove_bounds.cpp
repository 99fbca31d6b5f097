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

struct ProofOptions {
  Proof proof;
  bool fast_math;
  Doubts doubts = 0;
};

/// What a guard must find true. Of comparisons that differ only by constants, it keeps the strictest.
class Conditions {
 public:
  /// The condition does not matter where `is_skipped`.
  void add(Node* condition, Node* is_skipped, Doubts assumption) {
    const bool is_order = condition->op == SLt || condition->op == SLe;
    const Sum less = sum_of(is_order ? condition->operand(0) : condition),
              more = is_order ? sum_of(condition->operand(1)) : Sum();
    const auto [latest, is_new] =
        latest_.emplace(std::tuple(is_skipped, condition->op, less.base, more.base), all_.size());
    const Entry added{condition, is_skipped, assumption, less.constant, more.constant};
    Entry* known = is_new ? nullptr : &all_[latest->second];
    if (!known || (!known->implies(added) && !added.implies(*known))) {
      latest->second = all_.size();
      return all_.push_back(added);
    }
    const Doubts both = known->assumptions | assumption;
    if (added.implies(*known)) *known = added;
    known->assumptions = both;
  }

  /// Whether all hold, and the Doubts about those that do not.
  Values write(Builder& b) const {
    Node *all = b.boolean(true), *doubts = b.i64(0);
    for (const Entry& entry : all_) {
      Node* holds = b.binary(Or, entry.condition, entry.is_skipped);
      all = b.both(all, holds);
      doubts = b.binary(Or, doubts, b.select(holds, b.i64(0), b.constant(Type::I64, entry.assumptions)));
    }
    return {all, doubts};
  }

 private:
  struct Sum {
    const Node* base = nullptr;
    std::int64_t constant = 0;
  };
  struct Entry {
    Node *condition, *is_skipped;
    Doubts assumptions;
    std::int64_t less, more;
    bool implies(const Entry& other) const { return less >= other.less && more <= other.more; }
  };

  static Sum sum_of(const Node* value) {
    if (value->is_constant()) return {nullptr, value->integer()};
    return value->has_constant(AddSat) ? Sum{value->operand(0), value->operand(1)->integer()} : Sum{value};
  }

  std::vector<Entry> all_;
  std::map<std::tuple<const Node*, Op, const Node*, const Node*>, std::size_t> latest_;
};

bool asks_for_range(const Node& node) { return is_range_check(node.op) || node.is_bounds_test(); }

class Prover : public Rewriter {
 public:
  Prover(const Function& source, Builder& builder, const Module& module, Builder& guard, const ProofOptions& options,
         Conditions& conditions)
      : Rewriter(source, builder),
        invariants_(module, source, guard, options.fast_math),
        guard_(guard),
        interior_(options.proof == Proof::Interior),
        doubts_(options.doubts),
        conditions_(conditions) {
    walk(source.region(), [&](const Node& node) {
      if (node.accesses_memory()) note_address(node.operand(1));
    });
    note_context(source.body(), {{}, guard.boolean(true)});
  }

 private:
  void note_address(const Node* part) {
    if (!in_addresses_.insert(part).second || (part->op != Add && part->op != Sub && part->op != Mul)) return;
    for (const Node* operand : part->operands) note_address(operand);
  }

  /// What holds at a place in the source.
  struct Context {
    std::vector<Fact> facts;
    Node* is_reached;  ///< A value of the guard, which is false only if no index comes here.
    int number = 0;    ///< Of the place's first assumption. It may have a second, for when that is in doubt.
  };

  void note_condition(Context& context, const Node* condition, bool holds) {
    if (invariants_.holds_for(condition)) {
      Node* value = invariants_.in_guard(condition);
      context.is_reached = guard_.both(context.is_reached, holds ? value : guard_.negate(value));
    } else if (condition->op == (holds ? And : Or)) {
      for (const Node* part : condition->operands) note_condition(context, part, holds);
    }
  }

  void note_context(const Node& construct, const Context& outer) {
    for (std::size_t arm = 0; arm < construct.regions.size(); ++arm) {
      Context context = outer;
      const auto enter = [&](const Node& branch, bool holds) {
        add_facts(context.facts, branch.operand(0), holds);
        note_condition(context, branch.operand(0), holds);
      };
      if (construct.op == If) enter(construct, arm == 0);
      for (const Node* node : construct.regions[arm]) {
        if (node->kind() == Kind::Check || node->is_bounds_test() || is_shifted_address(*node) || is_edge_test(*node) ||
            divides_index(*node)) {
          context.number = numbers_;
          numbers_ += 1 + asks_for_range(*node);
          contexts_.emplace(node, context);
        }
        note_context(*node, context);
        if (const auto leaving = leaving_arm(*node)) enter(*node, *leaving == 1);
      }
    }
  }

  void rewrite(const Node& node) override {
    if (!contexts_.contains(&node) || !assume_about(node)) Rewriter::rewrite(node);
  }

  /// Replaces the node, if an assumption that is not in doubt allows that.
  bool assume_about(const Node& node) {
    int number = contexts_.at(&node).number;
    const auto is_trusted = [&] {
      assumption_ = Doubts{1} << number++ % 64;
      return (doubts_ & assumption_) == 0;
    };
    if (asks_for_range(node)) {
      if (is_trusted()) return prove_in_range(node, interior_);
      RangeQuery doubted(invariants_, contexts_.at(&node).facts, interior_);
      doubted.range(node.operand(0));
      return doubted.uses_interior && is_trusted() && prove_in_range(node, false);
    }
    if (!is_trusted()) return false;
    if (node.op == Require) return prove_required(node);
    return node.op == SExt ? widen_address(node) : node.type == Type::I1 ? settle_edge_test(node) : drop_signs(node);
  }

  /// Replaces `node` and adds the query's conditions to the guard, unless the guard could then never pass.
  bool commit(const Node& node, Node* replacement, const RangeQuery& query) {
    if (std::ranges::any_of(query.conditions, [](const Node* condition) { return condition->is(0); })) return false;
    Node* is_skipped = guard_.negate(contexts_.at(&node).is_reached);
    for (Node* condition : query.conditions) conditions_.add(condition, is_skipped, assumption_);
    bind(&node, replacement);
    return true;
  }

  bool prove_required(const Node& check) {
    if (!invariants_.holds_for(check.operand(0)) || (!interior_ && !contexts_.at(&check).facts.empty())) return false;
    RangeQuery query(invariants_, {}, false);
    query.conditions.push_back(invariants_.in_guard(check.operand(0)));
    return commit(check, nullptr, query);
  }

  /// Unsigned division is quicker, and the cpu device can split a row where its quotient changes.
  bool drop_signs(const Node& division) {
    RangeQuery query(invariants_, contexts_.at(&division).facts, false);
    const Range dividend = query.range(division.operand(0));
    if (!dividend) return false;
    query.assume(SLe, guard_.i64(0), dividend.low);
    query.assume(SLt, guard_.i64(0), query.range(division.operand(1)).low);
    return commit(division, builder().emit(division.op == SDiv ? UDiv : URem, division.type, mapped(division.operands)),
                  query);
  }

  bool divides_index(const Node& node) const {
    return interior_ && (node.op == SDiv || node.op == SRem) && !invariants_.holds_for(&node) &&
           invariants_.holds_for(node.operand(1));
  }

  bool is_shifted_address(const Node& node) const {
    return node.op == SExt && in_addresses_.contains(&node) && !invariants_.holds_for(&node) && is_shifted_index(&node);
  }

  bool is_edge_test(const Node& node) const {
    if (!interior_ || (node.op != SLt && node.op != SLe && node.op != Eq && node.op != Ne)) return false;
    const bool edge_first = invariants_.holds_for(node.operand(0));
    return invariants_.holds_for(node.operand(!edge_first)) && is_shifted_index(node.operand(edge_first));
  }

  bool prove_in_range(const Node& check, bool assumes_interior) {
    const std::vector<Fact>& facts = contexts_.at(&check).facts;
    RangeQuery query(invariants_, facts, assumes_interior);
    const Node *index = check.operand(0), *extent = check.operand(1);
    const Range range = query.range(index);
    if (!range) return false;
    query.assume(SLe, guard_.i64(0), range.low);
    const bool tested = std::ranges::any_of(facts, [&](const Fact& fact) {
      return fact.relation == SLt && fact.right == extent &&
             (fact.left == index || (index->op == SExt && fact.left == index->operand(0)));
    });
    if (!tested) {
      const Range limit = query.range(extent);
      if (!limit || (range.rises & limit.rises) || (range.falls & limit.falls)) return false;
      query.assume(SLt, range.high, limit.low);
    }
    return commit(check, check.is_bounds_test() ? builder().boolean(true) : widened(index, query), query);
  }

  /// An index that has no check, as in at_or, still gains from being visibly linear.
  bool widen_address(const Node& index) {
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
    if (query.wrapped_once.contains(value)) {
      Node* dividend = operand(0);
      return b.sub(dividend, operand(1));
    }
    if (query.exact.contains(value)) {
      if (value->operands.size() == 1) return operand(0);
      Node *left = operand(0), *right = operand(1);
      return b.binary(value->op, left, right);
    }
    const bool is_remainder = interior_ && (value->op == SRem || value->op == URem || value->op == And);
    const bool may_be_linear = (value->op == Parameter && !invariants_.holds_for(value)) || is_remainder;
    const Range range = may_be_linear && value->type == Type::I32 ? query.range(value) : Range{};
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
    RangeQuery query(invariants_, contexts_.at(&test).facts, false);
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
  Doubts doubts_, assumption_ = 0;
  int numbers_ = 0;
  Conditions& conditions_;
  std::map<const Node*, Context> contexts_;
  std::set<const Node*> in_addresses_;
};

Function prove(const Module& module, Function& function, const Types& parameters, const ProofOptions& options) {
  const bool names_doubts = options.proof == Proof::Interior;
  Function guard("guard", parameters, names_doubts ? Types{Type::I1, Type::I64} : Types{Type::I1});
  Builder b(guard);
  Conditions conditions;
  rewrite_with(function);  // Puts the ids in program order.
  rewrite_with<Prover>(function, module, b, options, conditions);
  const Values answer = conditions.write(b);
  b.exit(&guard.body(), names_doubts ? Values{b.compare(Eq, answer[1], b.i64(0)), answer[1]} : Values{answer[0]});
  remove_dead_code(guard);
  return guard;
}

}  // namespace

Function prove_bounds(Module& module, Proof proof, bool fast_math, Doubts doubts) {
  return prove(module, module.entry(), {}, {proof, fast_math, doubts});
}

Function prove_loop(const Module& module, Function& loop, bool fast_math) {
  return prove(module, loop, types_of(loop.body().parameters), {Proof::Launch, fast_math});
}

}  // namespace kc::transforms
