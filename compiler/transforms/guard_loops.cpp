// Loop versioning: a loop gets a guard of its own, and a copy without the checks that the guard proves.
#include "compiler/analysis/constant_range.hpp"
#include "compiler/transforms/outline.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace ir;
using analysis::Uniformity;

/// A larger loop spends little of its time on checks, and would take long to compile twice.
constexpr std::size_t largest_loop = 400;

std::size_t checks_in(const Region& region) {
  return count_nodes(region, [](const Node& node) { return is_range_check(node.op); });
}

/// The values that a sum of widened ints can take. Nothing if it may be too large for a few more additions.
std::optional<analysis::Interval> interval_of(const Node& value, int depth = 6) {
  constexpr std::int64_t largest = std::int64_t{1} << 48;
  if (value.type != Type::I64 || depth == 0) return std::nullopt;
  if (value.is_constant() && value.integer() > -largest && value.integer() < largest)
    return {{value.integer(), value.integer()}};
  if (value.op == Op::SExt) return {{signed_min(value.operand(0)->type), signed_max(value.operand(0)->type)}};
  if (value.op != Op::AddSat && value.op != Op::SubSat && value.op != Op::SMin && value.op != Op::SMax)
    return std::nullopt;
  const auto a = interval_of(*value.operand(0), depth - 1), b = interval_of(*value.operand(1), depth - 1);
  if (!a || !b) return std::nullopt;
  if (value.op == Op::AddSat) return {{a->low + b->low, a->high + b->high}};
  if (value.op == Op::SubSat) return {{a->low - b->high, a->high - b->low}};
  return {{std::min(a->low, b->low), std::max(a->high, b->high)}};
}

/// A guard computes with saturation, since it knows nothing of its arguments. A loop's bounds are mostly widened ints,
/// which need none, and which settle some of its tests.
void simplify_guard(Rewriter& r, const Node& node) {
  const bool is_sum = node.op == Op::AddSat || node.op == Op::SubSat,
             is_order = node.op == Op::SLt || node.op == Op::SLe;
  const auto left = is_sum || is_order ? interval_of(*node.operand(0)) : std::nullopt;
  const auto right = left ? interval_of(*node.operand(1)) : std::nullopt;
  if (right && is_sum)
    return r.bind(&node,
                  r.builder().emit(node.op == Op::AddSat ? Op::Add : Op::Sub, node.type, r.mapped(node.operands)));
  if (right && left->high + (node.op == Op::SLt) <= right->low) return r.bind(&node, r.builder().boolean(true));
  r.copy_node(node);
}

class LoopGuarder : public Rewriter {
 public:
  LoopGuarder(const Function& source, Builder& builder, const Module& module, bool fast_math, const Uniformity* lanes,
              bool is_one_loop)
      : Rewriter(source, builder), module_(module), fast_math_(fast_math), lanes_(lanes), is_one_loop_(is_one_loop) {}

 private:
  void rewrite(const Node& node) override {
    if (node.op != Op::Loop || (is_one_loop_ && builder().depth() == 0) || !version(node)) Rewriter::rewrite(node);
  }

  bool version(const Node& loop) {
    const Region& body = loop.regions[0];
    const auto is_obstacle = [&](const Node& node) {
      return node.kind() == Kind::Effect || (node.op == Op::Exit && node.owner->id < loop.id);
    };
    if (checks_in(body) == 0 || count_nodes(body) > largest_loop || contains(body, is_obstacle)) return false;
    Function checked("loop", {}, types_of(loop.results));
    const Values inputs = outline(source(), std::array{&loop}, loop.results, checked);
    Function proved = ir::copy_of(checked);
    const Function guard = ir::copy_of(prove_loop(module_, proved, fast_math_), simplify_guard);
    const auto reads_varying = [&](const Node& node) {
      return std::ranges::any_of(node.operands, [&](const Node* operand) {
        return operand->op == Op::Parameter && !lanes_->of(inputs[index_in_owner(*operand)]).is_uniform();
      });
    };
    if (checks_in(proved.region()) == checks_in(checked.region()) ||
        (lanes_ && contains(guard.region(), reads_varying)))
      return false;

    // An inner loop's guard knows more: the values that this loop loads, and those that its counter really takes.
    for (Function* copy : {&proved, &checked}) {
      if (lanes_) break;
      rewrite_with(*copy);
      rewrite_with<LoopGuarder>(*copy, module_, fast_math_, lanes_, true);
    }
    Builder& b = builder();
    const auto write = [&](const Function& function) -> Values {
      b.location = nullptr;  // These are no calls of the user's.
      return Rewriter(function, b).write_inline(mapped(inputs));
    };
    bind(loop.results, b.choose(write(guard)[0], types_of(loop.results),
                                [&](bool holds) { return write(holds ? proved : checked); }));
    return true;
  }

  const Module& module_;
  bool fast_math_;
  const Uniformity* lanes_;
  bool is_one_loop_;  ///< The source is a loop that has its guard already.
};

}  // namespace

void guard_loops(Module& module, bool fast_math, const Uniformity* lanes) {
  rewrite_with<LoopGuarder>(module.entry(), module, fast_math, lanes, false);
}

}  // namespace kc::transforms
