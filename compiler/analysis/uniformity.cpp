#include "compiler/analysis/uniformity.hpp"

#include <algorithm>
#include <utility>

namespace kc::analysis {

using namespace ir;
using Form = Variation::Form;

namespace {

/// Small enough that a whole vector spans less than the 2^20 that a flagged SExt keeps clear of wrapping.
constexpr std::int64_t max_narrow_step = 1 << 12;

Variation linear_in(Type type, Bits step) { return Variation::linear(as_signed(type, step & mask_of(type))); }

/// Lanes take consecutive values of `index` on `axis`, and each has private memory of its own.
Uniformity::Seeds consecutive(Op index, int axis) {
  return [index, axis](const Node& node) -> std::optional<Variation> {
    if (node.op == index && static_cast<int>(node.immediate) == axis) return Variation::linear(1);
    return node.op == Op::Private ? std::optional(Variation::varying()) : std::nullopt;
  };
}

}  // namespace

Uniformity::Uniformity(const Module& module, Seeds seeds, bool is_one_warp)
    : module_(module), seeds_(std::move(seeds)), is_one_warp_(is_one_warp) {
  while (changed_) {
    changed_ = false;
    for (const Function& function : module.functions) visit_function(function.body());
  }
}

void Uniformity::visit_function(const Node& body) {
  std::vector<Enclosing> callers = std::exchange(enclosing_, {});
  const Node* callers_cause = std::exchange(divergent_call_, diverged_at(body));
  visit(body);
  enclosing_ = std::move(callers);
  divergent_call_ = callers_cause;
}

Uniformity::Seeds Uniformity::along_axis(int axis) { return consecutive(Op::LaunchIndex, axis); }

Uniformity::Seeds Uniformity::along_thread_axis(int axis) { return consecutive(Op::ThreadIndex, axis); }

Uniformity::Seeds Uniformity::within_group() {
  return [](const Node& node) {
    return node.op == Op::ThreadIndex || node.op == Op::Private ? std::optional(Variation::varying()) : std::nullopt;
  };
}

Variation Uniformity::of(const Node* value) const {
  if (const auto given = seeds_(*value)) return *given;
  return value->kind() == Kind::Leaf ? Variation::uniform() : find_or(variations_, value);
}

void Uniformity::merge(const Node* region_value, Variation incoming) {
  if (incoming.form == Form::Unknown) return;
  Variation& known = variations_[region_value];
  if (incoming.form == Form::Strided || (known.form != Form::Unknown && known != incoming))
    incoming = Variation::varying();
  changed_ |= known != incoming;
  known = incoming;
}

Variation Uniformity::derive(const Node& node) const {
  if (node.kind() == Kind::Write) return Variation::varying();
  if (needs_warp(node.op) && !is_one_warp_) return Variation::varying();
  if (node.op == Op::Ballot) return Variation::uniform();
  const auto has = [&](auto holds) {
    return std::ranges::any_of(node.operands, [&](const Node* operand) { return holds(of(operand)); });
  };
  if (has([](Variation v) { return v.form == Form::Unknown; })) return {};
  if (!has([](Variation v) { return !v.is_uniform(); })) return Variation::uniform();
  const Node* first = node.operand(0);
  const Variation a = of(first);
  if (node.op == Op::Shuffle || node.op == Op::WarpShuffle)
    return a.is_uniform() || of(node.operand(1)).is_uniform() ? Variation::uniform() : Variation::varying();
  if (is_range_check(node.op)) {
    // Had the narrow value wrapped on the way from lane 0 to an active lane, it would be negative there and fail.
    const Variation narrow = first->op == Op::SExt && first->operand(0)->type == Type::I32 ? of(first->operand(0)) : a;
    return narrow.form == Form::Linear && narrow.step > 0 && narrow.step <= max_narrow_step ? narrow : a;
  }
  if (!is_integer(node.type) || has([](Variation v) { return v.is_varying(); })) return Variation::varying();
  const bool constant_steps = !has([](Variation v) { return v.form == Form::Strided; });
  const auto step = static_cast<Bits>(a.step);
  switch (node.op) {
    case Op::Add:
    case Op::Sub: {
      const auto other = static_cast<Bits>(of(node.operand(1)).step);
      return constant_steps ? linear_in(node.type, node.op == Op::Add ? step + other : step - other)
                            : Variation{Form::Strided};
    }
    case Op::Mul:
      if (constant_steps && node.operand(1)->is_constant())
        return linear_in(node.type, step * node.operand(1)->immediate);
      return {a.is_uniform() || of(node.operand(1)).is_uniform() ? Form::Strided : Form::Varying};
    case Op::Shl:
      if (!constant_steps || !node.operand(1)->is_constant()) break;
      return linear_in(node.type, step << (node.operand(1)->immediate % width_of(node.type)));
    case Op::Trunc:
      return node.type == Type::I1 ? Variation::varying() : constant_steps ? linear_in(node.type, step) : a;
    case Op::SExt:
      if (node.immediate && constant_steps && std::abs(a.step) <= max_narrow_step) return a;
      break;
    default: break;
  }
  return Variation::varying();
}

// An exit that crosses a construct whose lanes have diverged takes only some lanes, so each construct that it crosses
// after that diverges too.
void Uniformity::visit_exit(const Node& exit) {
  const Node* cause = nullptr;
  for (std::size_t i = enclosing_.size(); i-- > 0;) {
    Enclosing& crossed = enclosing_[i];
    if (cause) changed_ |= divergent_.emplace(crossed.construct, cause).second;
    if (!crossed.diverged_at) crossed.diverged_at = cause;
    cause = crossed.diverged_at;
    if (crossed.construct == exit.owner) break;
  }
  if (cause) partial_.insert(&exit);
  for (std::size_t i = 0; i < exit.operands.size(); ++i)
    merge(exit.owner->results[i], diverges(*exit.owner) ? Variation::varying() : of(exit.operand(i)));
}

void Uniformity::visit_effect(const Node& effect) {
  const Node* cause = divergent_call_;
  for (const Enclosing& outer : enclosing_)
    if (outer.diverged_at) cause = outer.diverged_at;
  if (!cause) return;
  diverged_.emplace(&effect, cause);
  if (effect.op == Op::Call) changed_ |= diverged_.emplace(&module_.functions[effect.immediate].body(), cause).second;
}

void Uniformity::visit(const Node& construct) {
  const bool forks = construct.op == Op::If && !of(construct.operand(0)).is_uniform();
  if (forks) changed_ |= divergent_.emplace(&construct, &construct).second;
  // The lanes that leave a loop are missing from the start of its later trips.
  const bool thins = construct.op == Op::Loop && diverges(construct);
  const Enclosing entered{&construct, forks ? &construct : thins ? divergent_.at(&construct) : nullptr};
  enclosing_.push_back(entered);
  const auto pass = [&](const Values& values, const Values& region_values) {
    for (std::size_t i = 0; i < values.size(); ++i) merge(region_values[i], of(values[i]));
  };
  for (const Region& region : construct.regions) {
    enclosing_.back() = entered;
    for (const Node* node : region) {
      if (node->kind() == Kind::Effect) visit_effect(*node);
      if (node->op == Op::Loop) pass(node->operands, node->parameters);
      if (node->kind() == Kind::Construct) {
        visit(*node);
      } else if (node->op == Op::Exit) {
        visit_exit(*node);
      } else if (node->op == Op::Next) {
        pass(node->operands, construct.parameters);
      } else if (node->op == Op::Call) {
        const Node& callee = module_.functions[node->immediate].body();
        // At once, or a chain of calls would take a round for each.
        const bool had_changed = std::exchange(changed_, false);
        pass(node->operands, callee.parameters);
        if (changed_) visit_function(callee);
        changed_ |= had_changed;
        pass(callee.results, node->results);
      } else if (node->op == Op::LoadVector) {
        for (const Node* element : node->results) merge(element, Variation::varying());
      } else if (node->type != Type::Void) {
        variations_[node] = derive(*node);
      }
    }
  }
  enclosing_.pop_back();
}

}  // namespace kc::analysis
