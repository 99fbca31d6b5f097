#include <algorithm>

#include "compiler/analysis/alignment.hpp"
#include "compiler/analysis/lane_loops.hpp"
#include "compiler/analysis/ranges.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

/// A short trip is mostly a wait for memory, which is shorter the more loads are under way. The copies of a loop's
/// body that stand side by side have at most so many operations.
constexpr std::size_t operations_side_by_side = 400;

/// The loops that no other holds, in program order.
Values outer_loops(const Region& region) {
  Values loops;
  for (Node* node : region) {
    if (node->op == Op::Loop) loops.push_back(node);
    for (std::size_t arm = 0; node->op != Op::Loop && arm < node->regions.size(); ++arm)
      std::ranges::copy(outer_loops(node->regions[arm]), std::back_inserter(loops));
  }
  return loops;
}

/// The last of the function's own statements that is or holds a loop. One lane is enough for what follows it.
const Node* last_with_loop(const Function& function) {
  const auto found = std::find_if(function.region().rbegin(), function.region().rend(), [](const Node* node) {
    return is_or_contains(*node, [](const Node& inner) { return inner.op == Op::Loop; });
  });
  return found == function.region().rend() ? nullptr : *found;
}

bool is_plain(const Node& node) {
  constexpr std::array kinds{Kind::Pure, Kind::Construct, Kind::Terminator};
  return std::ranges::count(kinds, node.kind()) || node.is_load_or_store();
}

bool stores(const Node& node) {
  return is_or_contains(node, [](const Node& inner) { return inner.op == Op::Store; });
}

/// Nothing unless the lanes can share out each outer loop, and can all run the rest of the code up to `last_shared`.
std::optional<LaneLoops> share_out(const Function& entry, const Node& last_shared, bool fast_math) {
  const auto is_obstacle = [](const Node& node) { return !is_plain(node) && node.kind() != Kind::Check; };
  for (const Node* node : entry.region())
    if (node->id <= last_shared.id && is_or_contains(*node, is_obstacle)) return std::nullopt;
  LaneLoops loops;
  for (const Node* loop : outer_loops(entry.region())) {
    std::optional<LaneLoop> lanes = LaneLoop::of(*loop, fast_math);
    if (!lanes || !lanes->only_reduces() || contains(loop->regions[0], std::not_fn(is_plain))) return std::nullopt;
    loops.emplace(loop, std::move(*lanes));
  }
  return loops;
}

using Accesses = WarpLoops::Accesses;

/// Worse if giving the trips to lanes would scatter a coalesced access. Otherwise better if it would coalesce one.
Accesses effect_on_accesses(const Module& module, const LaneLoops& loops, const Uniformity& along) {
  const Uniformity across(module, Uniformity::along_axis(module.rank() - 1));
  bool gains = false, loses = false;
  for (const auto& [loop, lanes] : loops) {
    walk(loop->regions[0], [&](const Node& access) {
      if (!access.is_load_or_store()) return;
      const auto is_scattered = [&](const Uniformity& uniformity) {
        const Variation offset = uniformity.of(access.operand(1));
        return !offset.is_uniform() && (offset.form != Variation::Form::Linear || std::abs(offset.step) > 16);
      };
      loses |= is_scattered(along) && !is_scattered(across);
      gains |= is_scattered(across) && !is_scattered(along);
    });
  }
  return loses ? Accesses::Worse : gains ? Accesses::Better : Accesses::Same;
}

/// How many copies of its body each unrolled version of a shared loop has.
std::vector<int> unrollings_of(const Node& loop) {
  std::vector<int> counts{16, 4};
  std::erase_if(counts, [&](int count) { return count * count_nodes(loop.regions[0]) > operations_side_by_side; });
  return counts;
}

/// A loop's loads that walk along rows. A lane makes each for up to `run` neighbouring trips at once.
struct RowLoads {
  Values loads;
  int run = 1;
};

/// None unless the loop's other accesses are loads that stay in place, since longer runs would scatter them.
RowLoads find_row_loads(const Module& module, const Node& loop, const Uniformity& along, std::int64_t vector_bytes) {
  const std::vector<int> unrollings = unrollings_of(loop);
  RowLoads found{.loads = {}, .run = unrollings.empty() ? 1 : unrollings[0]};
  for (Node* load : loop.regions[0]) {
    if (load->op != Op::Load || load->type == Type::Ptr || load->operand(0)->op != Op::Argument ||
        module.arguments[load->operand(0)->immediate].role != Role::Buffer ||
        !along.of(load->operand(1)).is_linear(size_of(load->type)))
      continue;
    found.loads.push_back(load);
    found.run = std::min(found.run, static_cast<int>(vector_bytes / size_of(load->type)));
  }
  const bool has_other = contains(loop.regions[0], [&](const Node& node) {
    return node.accesses_memory() && !std::ranges::count(found.loads, &node) &&
           (node.op != Op::Load || !along.of(node.operand(1)).is_uniform());
  });
  return has_other || found.loads.empty() || found.run < 2 ? RowLoads() : found;
}

class Spreader : public Rewriter {
 public:
  Spreader(const Function& source, Builder& builder, const LaneLoops& loops,
           const std::map<const Node*, RowLoads>& row_loads, const Node* last_shared, int lanes)
      : Rewriter(source, builder),
        loops_(loops),
        row_loads_(row_loads),
        last_shared_(last_shared),
        lanes_(lanes),
        lane_(builder.on_axis(Op::ThreadIndex, 0)) {}

 private:
  Node* is_first() { return builder().compare(Op::Eq, lane_, builder().i64(0)); }
  Node* i32(std::int64_t value) const { return builder().constant(Type::I32, value); }

  void rewrite(const Node& node) override {
    Builder& b = builder();
    const bool is_shared_loop = loops_.contains(&node), is_shared_store = node.op == Op::Store && lanes_agree_;
    // What one lane stores, another may load before or afterwards.
    const bool needs_barriers = is_shared_store || (is_shared_loop && stores(node));
    if (needs_barriers && !follows_barrier_) b.emit(Op::WarpBarrier, Type::Void, {});
    follows_barrier_ &= node.kind() == Kind::Pure;
    if (is_shared_loop) {
      lanes_agree_ = false;
      share(node, loops_.at(&node));
      lanes_agree_ = true;
    } else if (is_shared_store) {
      b.when(is_first(), [&] { Rewriter::rewrite(node); });
    } else {
      Rewriter::rewrite(node);
    }
    if (needs_barriers) b.emit(Op::WarpBarrier, Type::Void, {});
    if (node.kind() != Kind::Pure) follows_barrier_ = needs_barriers;
    if (&node != last_shared_) return;
    b.exit_unless(is_first(), &b.function().body());
    lanes_agree_ = false;
  }

  void share(const Node& loop, const LaneLoop& form) {
    Builder& b = builder();
    const Values starts = mapped(loop.operands);
    const CountedLoop& counted = form.counted;
    Node* trips = counted.trips(b, starts[index_in_owner(*counted.counter)], mapped(counted.bound));
    Values values;
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const Node* parameter = loop.parameters[i];
      values.push_back(form.reductions.contains(parameter) ? start_of(form.reductions.at(parameter), starts[i])
                                                           : advanced(*parameter, starts[i], lane_));
    }
    values.push_back(b.resize(trips, Type::I32, false));
    const std::vector<int> unrollings = unrollings_of(loop);
    for (const int at_once : unrollings) {
      const int run = std::min(at_once, row_loads_.at(&loop).run);
      advance(loop, form, values, b.mul(lane_, b.i64(run - 1)));
      values = write_loop(loop, form, values, at_once, run);
      advance(loop, form, values, b.mul(lane_, b.i64(1 - run)));
    }
    if (unrollings.empty()) {
      values = write_loop(loop, form, values, 1, 1);
    } else {
      values = b.choose(b.compare(Op::SLt, i32(0), values.back()), types_of(values), [&](bool has_rest) {
        return has_rest ? write_rest(loop, form, values, unrollings.back()) : values;
      });
    }

    for (std::size_t i = 0; i < starts.size(); ++i) {
      const Node* parameter = loop.parameters[i];
      bind(parameter, form.reductions.contains(parameter)
                          ? joined(*parameter, form.reductions.at(parameter), values[i], starts[i])
                          : advanced(*parameter, starts[i], trips));
    }
    bind(loop.results, mapped(counted.exit->operands));
  }

  /// The last of `initial` counts the trips that are left for all the lanes. Until the last round, they all take part.
  Values write_loop(const Node& loop, const LaneLoop& form, const Values& initial, int at_once, int run) {
    Builder& b = builder();
    return b.loop(initial, types_of(initial), [&](Node* label) {
      Values values = label->parameters;
      Node* needed = at_once == 1 ? b.resize(lane_, Type::I32, false) : i32(at_once * lanes_ - 1);
      b.location = form.counted.test->location;
      b.exit_unless(b.compare(Op::SLt, needed, values.back()), label, values);
      for (int trip = 0; trip < at_once; ++trip) {
        write_trip(loop, form, values, trip % run, run);
        advance(loop, form, values, b.i64(trip % run + 1 < run ? 1 : (lanes_ - 1) * run + 1));
      }
      values.back() = b.sub(values.back(), i32(at_once * lanes_));
      b.next(values);
    });
  }

  /// At most `count` more trips for each lane, with no loop.
  Values write_rest(const Node& loop, const LaneLoop& form, Values values, int count) {
    Builder& b = builder();
    for (int trip = 0; trip < count; ++trip) {
      Node* own = b.add(b.resize(lane_, Type::I32, false), i32(trip * lanes_));
      values = b.choose(b.compare(Op::SLt, own, values.back()), types_of(values), [&](bool is_taken) {
        Values updated = values;
        if (is_taken) write_trip(loop, form, updated, 0, 1);
        return updated;
      });
      advance(loop, form, values, b.i64(lanes_));
    }
    return values;
  }

  /// Updates the reductions in `values`.
  void write_trip(const Node& loop, const LaneLoop& form, Values& values, int place_in_run, int run) {
    Builder& b = builder();
    bind(loop.parameters, {values.begin(), values.end() - 1});
    for (const Node* node : loop.regions[0]) {
      b.location = node->location;
      if (run > 1 && std::ranges::count(row_loads_.at(&loop).loads, node)) {
        if (place_in_run == 0)
          vectors_[node] = b.call(Op::LoadVector, 0, mapped(node->operands), Types(run, node->type));
        bind(node, vectors_[node][place_in_run]);
      } else if (node != form.counted.test && node->op != Op::Next) {
        rewrite(*node);
      }
    }
    for (std::size_t i = 0; i < loop.parameters.size(); ++i) {
      const auto reduction = form.reductions.find(loop.parameters[i]);
      if (reduction == form.reductions.end()) continue;
      const auto [parameter, join] = *reduction;
      const Node* next = next_of(loop)->operand(i);
      values[i] =
          selects_extreme(*parameter, join) ? b.binary(join, values[i], mapped(next->operand(1))) : mapped(next);
    }
  }

  /// Whether it is updated as by `std::max`. One instruction does the same, unless it starts as a NaN.
  static bool selects_extreme(const Node& parameter, Op join) {
    const Node* next = analysis::next_value(parameter);
    return (join == Op::FMin || join == Op::FMax) && next->op == Op::Select &&
           std::ranges::count(next->operand(0)->operands, &parameter);
  }

  /// Moves the counters in `values` on by so many trips.
  void advance(const Node& loop, const LaneLoop& form, Values& values, Node* trips) {
    for (std::size_t i = 0; i < loop.parameters.size(); ++i)
      if (!form.reductions.contains(loop.parameters[i])) values[i] = advanced(*loop.parameters[i], values[i], trips);
  }

  Node* advanced(const Node& counter, Node* from, Node* trips) {
    Builder& b = builder();
    return b.add(from, b.mul(b.resize(trips, counter.type, false), mapped(counter_step(counter))));
  }

  /// Only the first lane counts the value that a reduction starts from, where counting it twice would matter.
  Node* start_of(Op join, Node* start) {
    Builder& b = builder();
    if (join != Op::Add && join != Op::Mul && join != Op::Xor) return start;
    const Type type = start->type;
    const bool is_product = join == Op::Mul;
    return b.select(is_first(), start,
                    is_float(type) ? b.real(type, is_product ? 1 : -0.0) : b.constant(type, is_product));
  }

  Node* joined(const Node& parameter, Op join, Node* value, Node* start) {
    Builder& b = builder();
    const auto in_lane = [&](Node* lane) { return b.emit(Op::Shuffle, value->type, {value, lane}); };
    for (int distance = lanes_ / 2; distance > 0; distance /= 2)
      value = b.binary(join, value, in_lane(b.binary(Op::Xor, lane_, b.i64(distance))));
    if (join == Op::FMin || join == Op::FMax) value = in_lane(b.i64(0));  // They may differ in the sign of a zero.
    return selects_extreme(parameter, join) ? b.select(b.compare(Op::Eq, start, start), value, start) : value;
  }

  const LaneLoops& loops_;
  const std::map<const Node*, RowLoads>& row_loads_;
  std::map<const Node*, Values> vectors_;  ///< What each of those loads has brought for the current run.
  const Node* last_shared_;
  int lanes_;
  Node* lane_;
  bool lanes_agree_ = true;       ///< All of them run this code, with the same values.
  bool follows_barrier_ = false;  ///< With nothing but arithmetic since.
};

}  // namespace

std::optional<WarpLoops> spread_over_warp(Module& module, const WarpShare& share, Builder& guard) {
  if (module.is_reduction() || !module.group.empty()) return std::nullopt;
  Module spread = copy_of(module);
  Function& entry = spread.entry();
  widen_counters(entry);
  rewrite_with(entry);
  const Node* last_shared = last_with_loop(entry);
  const std::optional<LaneLoops> loops = last_shared ? share_out(entry, *last_shared, share.fast_math) : std::nullopt;
  if (!loops) return std::nullopt;

  const Uniformity along(spread, trip_seeds(spread, *loops));
  Invariants invariants(spread, entry, guard, share.fast_math);
  AlignmentCondition alignment(invariants);
  std::map<const Node*, RowLoads> row_loads;
  WarpLoops found{.is_legal = guard.boolean(true),
                  .trips = guard.i64(0),
                  .accesses = effect_on_accesses(spread, *loops, along),
                  .reorders_floats = false,
                  .is_aligned = guard.boolean(true)};
  for (const Node* loop : outer_loops(entry.region())) {
    const CountedLoop& counted = loops->at(loop).counted;
    const Node* first = analysis::start_value(*counted.counter);
    if (!invariants.holds_for(first) || !invariants.holds_for(counted.bound) ||
        !has_independent_trips(*loop, along, share.disjoint, false))
      return std::nullopt;
    Node* bound = invariants.in_guard(counted.bound);
    Node* trips = counted.trips(guard, invariants.in_guard(first), bound);
    found.is_legal = guard.both(found.is_legal, guard.compare(Op::ULe, trips, guard.i64(INT32_MAX)));
    found.trips = guard.binary(Op::SMax, found.trips, trips);
    for (const auto& [parameter, join] : loops->at(loop).reductions) found.reorders_floats |= is_float(parameter->type);

    RowLoads& rows = row_loads[loop] = find_row_loads(spread, *loop, along, share.vector_bytes);
    Node* is_aligned = guard.boolean(true);
    for (const Node* load : rows.loads) {
      const int bytes = rows.run * size_of(load->type);
      is_aligned = guard.both(is_aligned, guard.both(alignment.is_aligned(load->operand(0), bytes),
                                                     alignment.is_multiple(load->operand(1), bytes, 1)));
    }
    if (is_aligned->is(0)) rows = {};
    if (rows.run > 1) found.is_aligned = guard.both(found.is_aligned, is_aligned);
  }
  if (std::ranges::none_of(row_loads, [](const auto& each) { return each.second.run > 1; }))
    found.is_aligned = guard.boolean(false);

  rewrite_with<Spreader>(entry, *loops, row_loads, last_shared, share.lanes);
  remove_dead_code(entry);
  spread.threads.threads_per_index = share.lanes;
  module = std::move(spread);
  return found;
}

}  // namespace kc::transforms
