#include "compiler/analysis/overlaps.hpp"

#include "compiler/analysis/loop_counter.hpp"

namespace kc::analysis {
namespace {

using namespace ir;

/// Each pair of accesses is looked at, and each test is made for each vector.
constexpr std::size_t most_accesses = 64, most_tests = 8;

/// No stage of a lane loop has more.
constexpr int most_lanes = 64;

/// So that a whole vector's span cannot overflow.
constexpr std::int64_t longest_step = 1 << 20;

bool is_same_place(const Node& a, const Node& b) {
  return a.operand(0) == b.operand(0) && split_offset(a).base == split_offset(b).base;
}

class OverlapFinder {
 public:
  OverlapFinder(const Node& loop, const Uniformity& uniformity, const Aliasing& aliasing, int lanes)
      : loop_(loop), uniformity_(uniformity), aliasing_(aliasing), lanes_(lanes) {}

  /// Returns whether the two accesses are apart, or can be tested.
  bool add(const Node& earlier, const Node& later) {
    if (!may_conflict(earlier, later)) return true;
    if (!moves_evenly(earlier) || !moves_evenly(later)) return false;
    if (is_same_place(earlier, later)) {
      const Overlap alone{&earlier, &earlier, {pair_of(earlier, earlier, later, earlier, true)}};
      if (!may_meet(alone, most_lanes)) return true;
      if (may_meet(alone, lanes_)) return false;
    }
    for (Overlap& test : found.tests) {
      if (is_same_place(earlier, *test.from) && is_same_place(later, *test.to)) {
        test.pairs.push_back(pair_of(earlier, *test.from, later, *test.to, true));
        return true;
      }
      if (is_same_place(later, *test.from) && is_same_place(earlier, *test.to)) {
        test.pairs.push_back(pair_of(later, *test.from, earlier, *test.to, false));
        return true;
      }
    }
    found.tests.push_back({&earlier, &later, {pair_of(earlier, earlier, later, later, true)}});
    return found.tests.size() <= most_tests && can_address(earlier) && can_address(later);
  }

  Overlaps found;

 private:
  bool may_conflict(const Node& a, const Node& b) const {
    return (a.op == Op::Store || b.op == Op::Store) && (a.operand(0) == b.operand(0) || aliasing_.may_overlap(a, b));
  }

  /// Whether a load may be made at the start of its trip: no branch or check guards it, and no store changes it.
  bool can_load_early(const Node& load) const {
    const Region& body = loop_.regions[0];
    const auto place = std::ranges::find(body, &load);
    const auto conflicts = [&](const Node& node) { return node.op == Op::Store && may_conflict(node, load); };
    return place != body.end() && !contains(body, conflicts) &&
           !contains(Region(body.begin(), place), [](const Node& node) { return can_fault(node.op); });
  }

  bool moves_evenly(const Node& access) const {
    const Variation offset = uniformity_.of(access.operand(1));
    return access.is_load_or_store() && uniformity_.of(access.operand(0)).is_uniform() &&
           offset.form <= Variation::Form::Linear && offset.step >= -longest_step && offset.step <= longest_step;
  }

  Overlap::Access beside(const Node& access, const Node& anchor) const {
    return {split_offset(access).constant - split_offset(anchor).constant, uniformity_.of(access.operand(1)).step,
            size_of(access.accessed_type())};
  }

  // A strided access may be made at another place in the body, together with its neighbours.
  Overlap::Pair pair_of(const Node& x, const Node& from, const Node& y, const Node& to, bool is_x_earlier) const {
    const Overlap::Access first = beside(x, from), second = beside(y, to);
    const bool may_move = std::abs(first.step) > first.size || std::abs(second.step) > second.size;
    return {first, second, may_move || is_x_earlier, may_move || !is_x_earlier};
  }

  /// For one pair at one place. Accesses within a window that moves on by its own length never meet.
  static bool may_meet(const Overlap& overlap, int lanes) {
    const Overlap::Access &x = overlap.pairs[0].near_from, &y = overlap.pairs[0].near_to;
    const std::int64_t window = std::max(x.shift + x.size, y.shift + y.size) - std::min(x.shift, y.shift);
    const Interval unsafe = overlap.unsafe_distances(lanes);
    return std::abs(x.step) < window && unsafe.low <= 0 && unsafe.high >= 0;
  }

  bool can_address(const Node& access) { return can_compute(access.operand(0)) && can_compute(access.operand(1)); }

  bool can_compute(const Node* value) {
    if (is_defined_before(value, loop_) || std::ranges::count(found.addressing, value)) return true;
    if (value->op == Op::Parameter) return constant_step(*value) != nullptr;
    const auto is_ready = [&](const Node* operand) { return can_compute(operand); };
    const bool is_harmless = value->kind() == Kind::Pure || (value->op == Op::Load && can_load_early(*value));
    if (is_range_check(value->op) ? !is_ready(value->operand(0))
                                  : !is_harmless || !std::ranges::all_of(value->operands, is_ready))
      return false;
    found.addressing.push_back(value);
    return true;
  }

  const Node& loop_;
  const Uniformity& uniformity_;
  const Aliasing& aliasing_;
  int lanes_;
};

}  // namespace

// The access that a vector makes first must not meet what the other does in an earlier lane. Such pairs of lanes form
// a triangle, and the distances at which they meet are least and greatest at its corners.
Interval Overlap::unsafe_distances(int lanes) const {
  Interval all{INT64_MAX, INT64_MIN};
  for (const Pair& pair : pairs) {
    const Access &x = pair.near_from, &y = pair.near_to;
    const auto include = [&](int lane_of_x, int lane_of_y) {
      const std::int64_t same_start = x.shift + lane_of_x * x.step - y.shift - lane_of_y * y.step;
      all = {std::min(all.low, same_start - y.size + 1), std::max(all.high, same_start + x.size - 1)};
    };
    for (const auto& [later, earlier] : {std::pair(1, 0), std::pair(lanes - 1, 0), std::pair(lanes - 1, lanes - 2)}) {
      if (pair.from_may_lead) include(later, earlier);
      if (pair.to_may_lead) include(earlier, later);
    }
  }
  return all;
}

std::optional<Overlaps> Overlaps::of(const Node& loop, const Uniformity& uniformity, const Aliasing& aliasing,
                                     int lanes) {
  // The trips that fail a test run in scalar code, whose maths functions round differently.
  std::vector<const Node*> accesses;
  const bool has_obstacle = contains(loop.regions[0], [&](const Node& node) {
    if (node.accesses_memory()) accesses.push_back(&node);
    return node.op == Op::Loop || node.op == Op::Math || (node.kind() == Kind::Write && node.op != Op::Store);
  });
  if (has_obstacle || accesses.size() > most_accesses) return std::nullopt;
  OverlapFinder finder(loop, uniformity, aliasing, lanes);
  for (auto later = accesses.begin(); later != accesses.end(); ++later)
    for (auto earlier = accesses.begin(); earlier != later; ++earlier)
      if (!finder.add(**earlier, **later)) return std::nullopt;
  return std::move(finder.found);
}

}  // namespace kc::analysis
