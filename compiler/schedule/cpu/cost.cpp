#include "compiler/schedule/cpu/cost.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/analysis/search_loops.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/schedule/cpu/vector_plan.hpp"

namespace kc::schedule {
namespace {

using namespace ir;
using Pattern = Accesses::Pattern;

/// A launch binds the small arguments that bound loops, so one that is left is large. A loop that the data ends, as
/// in a sparse row or a search, is most often short.
constexpr double long_trips = 512, short_trips = 16;

/// A length that doubles or halves, as in a tree or an FFT, passes through every size. This one lies in the middle.
constexpr double scaled_trips = 32;

/// The lanes of a loop wait for the one with the most trips. Of eight that each may end at any trip, that has about
/// three times the mean.
constexpr double slowest_lane = 3;

/// How many instructions a core could run while it waits for one addition of floats.
constexpr double float_latency = 14;

/// The same for a branch that was mispredicted, and for a load with the choice that follows from it.
constexpr double misprediction = 60, load_latency = 60;

/// The same for a gather. With several in flight, each costs about as much as a load.
constexpr double gather_latency = 3 * load_latency;

/// A load of one lane from a row of its own. With a row in each lane, the CPU prefetches none of them in time.
constexpr double unprefetched_load = 10;

/// What it takes to enter and leave one of the three stages of a lane loop, if the branches are predicted.
constexpr double stage = 10;

/// A lane loop of constant length is unrolled up to so many vectors.
constexpr double unrolled_vectors = 8;

/// Whether each trip multiplies or divides a loop's parameter by a constant.
bool is_scaled(const Node& parameter) {
  const Node* next = next_of(*parameter.owner);
  const Node* value = next ? next->operand(index_in_owner(parameter)) : nullptr;
  const auto scales = [&](Op op) { return value->has_constant(op) && value->operand(0) == &parameter; };
  return value && std::ranges::any_of(std::array{Op::Mul, Op::Shl, Op::SDiv, Op::UDiv, Op::AShr, Op::LShr}, scales);
}

/// The most trips that a loop is expected to have, if this value is one of its ends.
double trips_up_to(const Node* value, int depth = 4) {
  if (value->op == Op::Load || value->op == Op::Result) return short_trips;
  if (value->op == Op::Parameter && value->owner->op == Op::Loop)
    return is_scaled(*value) ? scaled_trips : std::max(expected_trips(*value->owner) / 2, 1.0);
  double trips = long_trips;
  if (depth > 0 && value->kind() == Kind::Pure)
    for (const Node* operand : value->operands) trips = std::min(trips, trips_up_to(operand, depth - 1));
  return trips;
}

/// How many loads each trip must wait for, one after the other, before the next can start: as in a search or a merge.
int chained_loads(const Node& loop) {
  std::map<const Node*, int> depths;
  for (const Node* parameter : loop.parameters)
    if (const Node* step = analysis::counter_step(*parameter); !step || !is_defined_before(step, loop))
      depths[parameter] = 0;
  int longest = 0;
  for (const Node* node : loop.regions[0]) {
    int depth = -1;
    for (const Node* operand : node->operands) depth = std::max(depth, find_or(depths, operand, -1));
    if (depth >= 0) depths[node] = depth + (node->op == Op::Load);
    for (const Node* result : node->op == Op::If && depth >= 0 ? node->results : Values()) depths[result] = depth;
    if (node->op == Op::Next) longest = std::max(depth, 0);
  }
  return longest;
}

/// Whether a condition has that value only out of bounds, or for a NaN, as in a product of complex numbers.
bool is_rare(const Node& condition, bool holds) {
  const auto has_part = [&](const Node* part) { return is_rare(*part, holds); };
  if (condition.op == (holds ? Op::And : Op::Or)) return std::ranges::any_of(condition.operands, has_part);
  if (condition.op == (holds ? Op::Or : Op::And)) return std::ranges::all_of(condition.operands, has_part);
  if (condition.is_bounds_test()) return !holds;
  return condition.op == (holds ? Op::Ne : Op::Eq) && condition.operand(0) == condition.operand(1);
}

double latency_of(const Node& node) {
  if (node.op == Op::Div || node.op == Op::Sqrt) return 4 * float_latency;
  if (node.op == Op::Fma) return 1.5 * float_latency;
  return node.op == Op::Add || node.op == Op::Sub || node.op == Op::Mul ? float_latency : 0;
}

/// How long a trip waits for the floats of the trips before it, whether the loop carries them or stores and loads them.
double recurrence_latency(const Node& loop) {
  const Region& body = loop.regions[0];
  const auto feeds = [](const Node* store, const Node* load) {
    if (store->op != Op::Store || store->operand(0) != load->operand(0)) return false;
    const analysis::SplitOffset to = analysis::split_offset(*store), from = analysis::split_offset(*load);
    return to.base == from.base && std::abs(to.constant - from.constant) == size_of(load->type);
  };
  constexpr std::size_t longest_search = 100;  // It takes quadratic time, and a long trip hides such a wait.
  std::map<const Node*, double> waits;
  for (const Node* parameter : loop.parameters)
    if (is_float(parameter->type)) waits[parameter] = 0;
  double longest = waits.empty() ? 0 : float_latency;
  if (body.size() > longest_search) return longest;
  for (const Node* node : body) {
    double wait = -1;
    for (const Node* operand : node->operands) wait = std::max(wait, find_or(waits, operand, -1));
    if (node->op == Op::Load && is_float(node->type) &&
        std::ranges::any_of(body, [&](const Node* store) { return feeds(store, node); }))
      waits[node] = load_latency;
    if (wait < 0) continue;
    if (node->kind() == Kind::Pure) waits[node] = wait + latency_of(*node);
    if (node->op == Op::Next || std::ranges::any_of(waits, [&](const auto& known) {
          return known.first->op == Op::Load && feeds(node, known.first);
        }))
      longest = std::max(longest, wait);
  }
  return longest;
}

}  // namespace

std::optional<double> constant_trips(const analysis::CountedLoop& counted) {
  const Node* first = analysis::start_value(*counted.counter);
  if (!first->is_constant() || !counted.bound->is_constant()) return std::nullopt;
  Function scratch("trips", {}, {});
  Builder b(scratch);
  const auto copy = [&](const Node* constant) { return b.constant(constant->type, constant->immediate); };
  return static_cast<double>(counted.trips(b, copy(first), copy(counted.bound))->immediate);
}

double expected_trips(const Node& loop) {
  const std::optional<analysis::CountedLoop> counted = analysis::CountedLoop::of(loop);
  if (!counted) return short_trips;
  if (const std::optional<double> trips = constant_trips(*counted)) return *trips;
  const Node *first = analysis::start_value(*counted->counter), *bound = counted->bound;
  if (bound->op == Op::Add && std::ranges::count(bound->operands, first))
    return trips_up_to(bound->operand(bound->operand(0) == first));
  const Node *low = counted->step > 0 ? first : bound, *high = counted->step > 0 ? bound : first;
  if (!high->is_constant()) return trips_up_to(high);
  const double most = high->integer() > 0 ? std::max(static_cast<double>(high->integer()), short_trips) : long_trips;
  return std::min(trips_up_to(low), most);
}

double count_runs(const Region& region, const std::function<double(const Node&)>& weight) {
  double total = 0;
  for (const Node* node : region) {
    total += weight(*node);
    for (const Region& inner : node->regions)
      total += count_runs(inner, weight) * (node->op == Op::Loop ? expected_trips(*node) : 1);
  }
  return total;
}

Estimator::Estimator(const Module& module, const analysis::Uniformity& uniformity, const Accesses& accesses, int lanes)
    : module_(module),
      uniformity_(uniformity),
      accesses_(accesses),
      lanes_(lanes),
      functions_(module.functions.size()) {}

// What is the same for a whole row of indices leaves the loop over them.
double Estimator::of_index() {
  double total = 0;
  for (const Node* node : module_.entry().region()) {
    if (node->kind() == Kind::Pure && uniformity_.of(node).is_uniform() && module_.group.empty()) continue;
    total += node->regions.empty() ? of_operation(*node, false) : of_construct(*node, false);
  }
  return total / lanes_;
}

double Estimator::of(const Region& region, bool masked) {
  double total = 0;
  for (const Node* node : region)
    total += node->regions.empty() ? of_operation(*node, masked) : of_construct(*node, masked);
  return total;
}

double Estimator::trips_of(const Node& loop) const {
  const std::optional<analysis::CountedLoop> counted = analysis::CountedLoop::of(loop);
  const bool is_open = open_trips && counted && !constant_trips(*counted) && expected_trips(loop) == long_trips;
  return is_open ? *open_trips : expected_trips(loop);
}

double Estimator::of_construct(const Node& node, bool masked) {
  if (lane_loops && lane_loops->contains(&node)) return along_loops->of_lane_loop(node, lane_loops->at(&node));
  const bool diverges = uniformity_.diverges(node);
  // A short loop of constant length is unrolled, and most of its scalar work then folds away.
  const std::optional<analysis::CountedLoop> counted = analysis::CountedLoop::of(node);
  const std::optional<double> known_trips = counted ? constant_trips(*counted) : std::nullopt;
  const double outer_share = scalar_share_;
  if (lanes_ > 1 && known_trips && *known_trips >= 1 && *known_trips <= short_trips) scalar_share_ /= *known_trips;
  double total = !diverges ? scalar_share_ : lanes_ > 1 ? 4 + static_cast<double>(node.results.size()) : 3;
  const Node* outer_sweep = sweep_;
  if (node.op == Op::Loop) sweep_ = loops_++ == 0 ? &node : nullptr;
  for (const Region& region : node.regions)
    if (node.op != Op::If || !is_rare(*node.operand(0), &region == node.regions.data()))
      total += of(region, masked || diverges);
  loops_ -= node.op == Op::Loop;
  sweep_ = outer_sweep;
  scalar_share_ = outer_share;
  if (node.op == Op::EachThread) return total * static_cast<double>(module_.group_size());
  if (node.op != Op::Loop) return total;
  const double trips = errs_high ? known_trips.value_or(assumed_trips) : trips_of(node);
  // Scalar code skips a vector of a search's trips at a time, and then runs the last one.
  if (lanes_ == 1 && analysis::SearchLoop::of(node)) return misprediction / 2 + total * (1 + trips / short_trips);
  // A trip cannot be shorter than its wait for the floats and the loads of the one before. Vectors that are in flight
  // together share that wait. Lanes that have left a loop are wasted.
  const bool shares_waits = lanes_ > 1 && !errs_high;
  if (trips > short_trips) total = std::max(total, recurrence_latency(node) / (shares_waits ? 2 : 1));
  total = std::max(total, (lanes_ > 1 && !shares_waits ? gather_latency : load_latency) * chained_loads(node));
  return total * trips * (diverges && lanes_ > 1 ? slowest_lane : 1);
}

double Estimator::of_lane_loop(const Node& loop, const LaneLoop& lanes) {
  const double trips = trips_of(loop), serial = static_cast<double>(lanes.serial_nodes.size());
  const double width = lanes.lanes, at_once = lanes.most_lanes();
  const bool is_constant = constant_trips(lanes.counted).has_value();
  is_unrolled_ = is_constant && trips <= unrolled_vectors * width;
  // After tested vectors come a few short ones and a few scalar trips, in place of one under a mask.
  const double last_vector = is_constant && std::fmod(trips, width) == 0 ? 0
                             : lanes.is_tested()                         ? 3 * of(loop.regions[0], false)
                                                                         : of(loop.regions[0], true);
  scalar_share_ = 1 / (is_unrolled_ ? std::max(trips, 1.0) : lanes.vectors);
  const double tests = 3 * scalar_share_ * static_cast<double>(lanes.overlaps.tests.size());
  const double per_vector = of(loop.regions[0], false) + tests;
  const double control = is_unrolled_ ? 0 : is_constant ? stage : open_trips ? 3 * stage : misprediction;
  scalar_share_ = 1;
  is_unrolled_ = false;
  // Of values in random order, the nth is the greatest so far once in n times.
  const double serial_trips =
      lanes.seldom_changes && trips > at_once ? at_once * (1 + std::log(trips / at_once)) : trips;
  double combining = 0;  // That of several totals overlaps.
  for (const auto& [total, operation] : lanes.reductions)
    if (!lanes.running_sums.contains(total) && !lanes.mask_totals.contains(total))
      combining = std::max(combining, is_float(total->type) ? 3 * float_latency : float_latency);
  if (!lanes.choices.empty()) combining = 6 * float_latency;  // The extreme, and then the first lane that has it.
  // Past a branch that it has predicted, the CPU starts on the next work meanwhile.
  const double ends = control + (is_constant || open_trips ? combining / 2 : combining);
  return ends + per_vector * trips / width + last_vector +
         (serial > 0 ? serial_trips * std::max({2 * serial, float_latency, recurrence_latency(loop)}) : 0);
}

double Estimator::of_access(const Node& node, bool masked) const {
  const double touches = node.is_load_or_store() ? 1 : 2;  // A locked instruction costs the same in any form.
  const Pattern form = lanes_ > 1 ? accesses_.pattern_of(node) : Pattern::Broadcast;
  if (form == Pattern::Broadcast) return touches * (node.is_load_or_store() ? 1 : lanes_);
  if (form == Pattern::Contiguous && is_unrolled_ && !masked && node.operand(0)->op == Op::Private)
    return 0;  // In a register.
  if (form == Pattern::Contiguous) return touches * (masked ? 3 : 1);
  if (const Tile* tile = accesses_.tile_of(node); tile && tile->is_dense && !masked) return 4;  // With its shuffles.
  if (!masked && !tiled.contains(&node) && accesses_.is_loaded_whole(node)) return 8;
  if (accesses_.may_be_near(node)) return 4.0 * std::max(size_of(node.type), 4);
  if (form == Pattern::Strided && node.op == Op::Load && sweep_ && !is_defined_before(node.operand(1), *sweep_) &&
      !tiled.contains(&node))
    return lanes_ * unprefetched_load;
  const bool is_word = size_of(node.accessed_type()) >= 4;  // No instruction gathers less.
  if (form == Pattern::Gathered || masked)
    return touches * lanes_ * (accesses_.tile_of(node) ? 1.5 : node.op != Op::Load ? 4 : is_word ? 3 : 6);
  if (form == Pattern::Transposed || tiled.contains(&node))
    return touches * lanes_ * 0.75 * words_of(node.accessed_type());
  return touches * lanes_ * (node.op == Op::Load ? 2 : 3);
}

double Estimator::of_operation(const Node& node, bool masked) {
  if (node.accesses_memory()) return of_access(node, masked);
  if (node.op == Op::Call) {
    double& callee = functions_[node.immediate];
    if (callee == 0) callee = 10 + of(module_.functions[node.immediate].region(), true);
    return callee;
  }
  const bool is_wide = lanes_ > 1 && uniformity_.of(&node).is_varying();
  if (ir::can_fault(node.op)) return is_wide ? 3 : 1;
  if (node.kind() != Kind::Pure) return 0;
  const double registers = is_wide ? (size_of(node.type) + 3) / 4 : scalar_share_;  // NOLINT(bugprone-integer-division)
  switch (node.op) {
    case Op::Math:
      return 40 * (is_wide && math_functions()[node.immediate].vector_form == VectorForm::Never ? lanes_ : registers);
    case Op::Div:
    case Op::Sqrt: return 12 * registers;
    case Op::SDiv:
    case Op::UDiv:
    case Op::SRem:
    case Op::URem:
      if (node.operand(1)->is_constant() && std::has_single_bit(node.operand(1)->immediate)) return registers;
      return (node.operand(1)->is_constant() ? 4 : 20) * (registers > 1 ? lanes_ : 1);
    case Op::PopCount:
    case Op::LeadingZeros:
    case Op::TrailingZeros: return is_wide ? 7 * registers : 1;
    case Op::Mul:  // Before AVX-512, a product of 64 bits takes three of 32. One by a constant is mostly an offset.
      if (is_wide && node.type == Type::I64 &&
          !(node.operand(1)->is_constant() && node.operand(1)->immediate <= UINT32_MAX))
        return 7 * registers;
      [[fallthrough]];
    case Op::Add:
    case Op::SExt:
    case Op::ZExt:
    case Op::Trunc:  // Scalar addressing takes these in.
      return is_float(node.type) || is_wide ? registers : 0.4 * registers;
    default: return registers;
  }
}

}  // namespace kc::schedule
