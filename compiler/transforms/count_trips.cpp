#include "compiler/analysis/loop_counter.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;
using analysis::constant_step;
using enum Op;

/// The comparison that a loop tests before anything else, if the loop goes on while it holds.
const Node* condition_of(const Node& loop) {
  if (loop.op != Loop || !next_of(loop)) return nullptr;
  const Node* test =
      *std::ranges::find_if(loop.regions[0], [](const Node* node) { return node->kind() != Kind::Pure; });
  const Node* condition = leaving_arm(*test) == 1 ? test->operand(0) : nullptr;
  return condition && (condition->op == SLt || condition->op == SLe || condition->op == ULt) ? condition : nullptr;
}

/// What each trip adds to a counter of this loop. Otherwise 0.
std::int64_t step_in(const Node& loop, const Node* value) {
  constexpr std::int64_t longest_step = 1 << 10;
  const std::int64_t step = value->owner == &loop && constant_step(*value) ? constant_step(*value)->integer() : 0;
  return step >= -longest_step && step <= longest_step ? step : 0;
}

/// Two counters that run until they meet. The front end writes `p < q` as `p - q < 0`.
struct Meeting {
  static std::optional<Meeting> of(const Node& loop) {
    const Node* condition = condition_of(loop);
    if (!condition) return std::nullopt;
    const bool is_difference = condition->op != ULt && condition->operand(0)->op == Sub &&
                               condition->operand(1)->is(0) && condition->operand(0)->type == Type::I64;
    const Values& ends = is_difference ? condition->operand(0)->operands : condition->operands;
    const std::int64_t up = step_in(loop, ends[0]), down = -step_in(loop, ends[1]);
    // Unsigned counters may wrap, unless the test stops them first.
    if (up <= 0 || down <= 0 || width_of(ends[0]->type) < 32 || (condition->op == ULt && up + down > 2))
      return std::nullopt;
    return Meeting{condition, ends[0], ends[1], up + down, is_difference};
  }

  const Node *condition, *low, *high;
  std::int64_t pace;
  bool is_difference;
};

/// The extension of a counter of 8 or 16 bits that an innermost loop compares with a bound from outside.
const Node* narrow_counter_of(const Node& loop) {
  const Node* condition = condition_of(loop);
  const Node* tested = condition && condition->op == SLt ? condition->operand(0) : nullptr;
  return tested && (tested->op == SExt || tested->op == ZExt) && width_of(tested->operand(0)->type) < 32 &&
                 width_of(tested->type) >= 32 && step_in(loop, tested->operand(0)) == 1 &&
                 is_defined_before(condition->operand(1), loop) &&
                 !contains(
                     loop.regions[0], [](const Node& node) { return node.op == Loop; })
             ? tested
             : nullptr;
}

class TripCounter : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Node& node) override {
    if (Node* condition = find_or(conditions_, &node)) return bind(&node, condition);
    if (narrow_ && node.op == narrow_->op && node.operand(0) == narrow_->operand(0))
      return bind(&node, builder().resize(wide_, node.type, true));
    if (const std::optional<Meeting> meeting = Meeting::of(node)) return count_to_meeting(node, *meeting);
    if (const Node* tested = narrow_counter_of(node)) return widen(node, *tested);
    Rewriter::rewrite(node);
  }

  void write_body(const Node& loop) { rewrite_region({loop.regions[0].begin(), loop.regions[0].end() - 1}); }
  Node* start_of(const Node* parameter) { return mapped(analysis::start_value(*parameter)); }

  Node* distance_of(const Meeting& meeting) {
    Builder& b = builder();
    const Op relation = meeting.condition->op;
    Node *low = b.resize(start_of(meeting.low), Type::I64, relation != ULt),
         *high = b.resize(start_of(meeting.high), Type::I64, relation != ULt), *distance = b.sub(high, low);
    if (meeting.is_difference || meeting.low->type != Type::I64) return distance;
    constexpr std::int64_t endless = std::int64_t{1} << 62;
    return b.select(b.compare(relation, low, high), b.binary(UMin, distance, b.i64(endless)), b.i64(-1));
  }

  void count_to_meeting(const Node& loop, const Meeting& meeting) {
    Builder& b = builder();
    Node* distance = distance_of(meeting);
    extend_loop(loop, {b.i64(0)}, [&](const Values& own) {
      conditions_[meeting.condition] = b.compare(meeting.condition->op == SLe ? SLe : SLt, own[0], distance);
      write_body(loop);
      return Values{b.add(own[0], b.i64(meeting.pace))};
    });
  }

  /// If the counter could wrap before it reaches the bound, the loop runs as it is written.
  void widen(const Node& loop, const Node& tested) {
    Builder& b = builder();
    const Type type = tested.operand(0)->type;
    Node* largest = b.constant(tested.type, tested.op == SExt ? Bits(signed_max(type)) : mask_of(type));
    Node* fits = b.compare(SLe, mapped(condition_of(loop)->operand(1)), largest);
    bind(loop.results, b.choose(fits, types_of(loop.results), [&](bool holds) {
      b.location = loop.location;
      if (holds) {
        extend_loop(loop, {b.resize(start_of(tested.operand(0)), Type::I32, tested.op == SExt)},
                    [&](const Values& own) {
                      narrow_ = &tested;
                      wide_ = own[0];
                      write_body(loop);
                      narrow_ = nullptr;
                      return Values{b.add(own[0], b.constant(Type::I32, 1))};
                    });
      } else {
        Rewriter::rewrite(loop);
      }
      return mapped(loop.results);
    }));
  }

  std::map<const Node*, Node*> conditions_;  ///< What takes the place of each Meeting's.
  const Node* narrow_ = nullptr;             ///< In a loop that is being widened, the extension that it tests,
  Node* wide_ = nullptr;                     ///< and the new counter.
};

}  // namespace

void count_trips(Function& function) {
  const auto may_gain = [](const Node& loop) {
    const auto is_narrow = [](const Node* value) { return width_of(value->type) < 32 && constant_step(*value); };
    return Meeting::of(loop) || (condition_of(loop) && std::ranges::any_of(loop.parameters, is_narrow));
  };
  if (!contains(function.region(), may_gain)) return;
  move_code(function);     // Takes the bounds out of the loops.
  rewrite_with(function);  // Puts the ids in program order.
  rewrite_with<TripCounter>(function);
  remove_dead_code(function);
}

}  // namespace kc::transforms
