#include "compiler/native/plan.hpp"

#include <algorithm>

#include "compiler/passes/frame.hpp"

namespace kc::native {
namespace {

using namespace ir;
using passes::Uniformity;
using passes::Variation;

/// Above this many nodes, a second copy of the body costs more to compile than it saves.
constexpr std::size_t largest_to_copy = 1200;

bool is_loop(const Node& node) { return node.op == Op::Loop; }

/// Erring high only costs a wake-up, while erring low leaves cores idle.
double operations_in(const Module& module, const Region& region, std::vector<double>& functions) {
  constexpr double assumed_trips = 256, heavy = 20;
  double total = 0;
  for (const Node* node : region) {
    total += node->op == Op::Math || (node->kind() == Kind::Write && node->op != Op::Store) ? heavy : 1;
    for (const Region& inner : node->regions)
      total += operations_in(module, inner, functions) * (is_loop(*node) ? assumed_trips
                                                          : node->op == Op::EachThread
                                                              ? static_cast<double>(module.group_size())
                                                              : 1);
    if (node->op != Op::Call) continue;
    double& callee = functions[node->immediate];
    if (callee == 0) callee = operations_in(module, module.functions[node->immediate].region(), functions);
    total += callee;
  }
  return total;
}

/// How many of the loop's accesses would be gathers or scatters.
int count_gathers(const Node& loop, const Uniformity& uniformity) {
  int gathers = 0;
  walk(loop.regions[0], [&](const Node& node) {
    if (!node.accesses_memory()) return;
    const Variation offset = uniformity.of(node.operand(1));
    gathers += !offset.is_uniform() && !offset.is_linear(size_of(node.accessed_type()));
  });
  return gathers;
}

/// Whether LLVM can widen this loop, with contiguous accesses: it has one test, and does nothing but compute, load and
/// store. A sum of floats needs fast_math, and a store needs to know that arrays are disjoint.
bool can_widen_trips(const Module& module, const Node& loop, const Plan& plan) {
  const Node* next = next_of(loop);
  int tests = 0;
  for (const Node* node : loop.regions[0]) {
    const bool is_plain = node->kind() == Kind::Pure
                              ? node->op != Op::Math
                              : node->op == Op::Load || node == next || (node->op == Op::Store && plan.disjoint);
    if (!is_plain && !(leaving_arm(*node) && ++tests == 1)) return false;
  }
  if (!next) return false;
  std::map<const Node*, Variation> given;
  for (const Node* parameter : loop.parameters) {
    const Node* following = next->operand(port_index(*parameter));
    const bool adds = following->op == Op::Add && std::ranges::count(following->operands, parameter) == 1;
    const bool accumulates = adds || (following->op == Op::Fma && following->operand(2) == parameter);
    if (!accumulates || (is_float(parameter->type) && !plan.fast_math)) return false;
    const bool counts = adds && is_integer(parameter->type) && following->operand(1)->is_constant();
    given[parameter] = counts ? Variation::linear(following->operand(1)->integer()) : Variation::varying();
  }
  const Uniformity across_trips(module, [&](const Node& node) {
    const auto found = given.find(&node);
    return found == given.end() ? std::nullopt : std::optional(found->second);
  });
  return count_gathers(loop, across_trips) == 0;
}

/// Whether masked code would take LLVM many seconds to compile, as a switch with hundreds of cases does.
bool is_too_tangled(const Module& module, const Uniformity& uniformity) {
  constexpr int most_divergent_constructs = 200;
  int divergent = 0;
  walk(module, [&](const Node& node) { divergent += uniformity.diverges(node); });
  return divergent > most_divergent_constructs;
}

/// The last that fills a vector, or else the longest.
int thread_lane_axis(const Module& body, int lanes) {
  int best = 0;
  for (int axis = 1; axis < body.rank(); ++axis)
    if (body.group[axis] >= std::min<std::int64_t>(body.group[best], lanes)) best = axis;
  return best;
}

/// How many vectors run at once. Each operation waits for the one before it, and several vectors hide that wait while
/// the values that they carry fit in the registers.
int vectors_in_flight(int carried_words, bool diverges) {
  return carried_words == 1 && !diverges ? 4 : carried_words <= 4 ? 2 : 1;
}

}  // namespace

Uniformity::Seeds lane_seeds(const Module& body, int axis) {
  if (!body.group.empty()) return Uniformity::along_thread_axis(axis);
  if (!body.is_reduction()) return Uniformity::along_axis(axis);
  return [&body, others = Uniformity::along_axis(axis)](const Node& node) {
    const bool is_total = node.op == Op::Parameter && (node.owner == &body.functions[step_phase].body() ||
                                                       node.owner == &body.functions[combine_phase].body());
    return is_total ? std::optional(Variation::varying()) : others(node);
  };
}

Plan make_plan(const Module& body, const Request& request, int vector_bytes) {
  Plan plan{request.lane_axis, vector_bytes / 4, vector_bytes, request.fast_math, request.disjoint};
  if (!body.group.empty()) plan.lane_axis = thread_lane_axis(body, plan.lanes);
  const Uniformity uniformity(body, lane_seeds(body, plan.lane_axis));
  int innermost_loops = 0, better_across_trips = 0, carried_words = 0;
  bool diverges = false, gathers = false;
  std::size_t size = 0;
  walk(body, [&](const Node& node) {
    ++size;
    if (!is_loop(node) || contains(node.regions[0], is_loop)) return;
    const bool has_gathers = count_gathers(node, uniformity) > 0;
    ++innermost_loops;
    better_across_trips += has_gathers && can_widen_trips(body, node, plan);
    gathers = gathers || has_gathers;
    diverges = diverges || uniformity.diverges(node);
    int words = 0;
    for (const Node* parameter : node.parameters)
      words += uniformity.of(parameter).is_varying() ? (size_of(parameter->type) + 3) / 4 : 0;
    carried_words = std::max(carried_words, words);
  });

  const bool is_small = size <= largest_to_copy && body.functions.size() == (body.is_reduction() ? phase_count : 1);
  // The lanes of a reduction decide its order, so only fast_math lets them depend on more than the kernel's source.
  const bool keeps_order = body.is_reduction() && !plan.fast_math;
  if ((innermost_loops > 0 && better_across_trips == innermost_loops && !keeps_order) ||
      is_too_tangled(body, uniformity)) {
    plan.lanes = 1;
  } else if (body.is_reduction()) {
    int words = 0;
    for (const Type part : body.total) words += (size_of(part) + 3) / 4;
    if (request.is_light && !request.short_rows) plan.lanes *= vectors_in_flight(words, false);
  } else if (carried_words > 0 && !gathers && is_small && !request.short_rows &&
             (!body.group.empty() || passes::frame_of(body, Op::Private).size == 0)) {
    int vectors = vectors_in_flight(carried_words, diverges);
    while (vectors > 1 && !body.group.empty() && body.group[plan.lane_axis] % (vectors * plan.lanes) != 0) vectors /= 2;
    plan.lanes *= vectors;
  }
  plan.unmasked_main = plan.lanes == 1 || (request.guard && is_small);
  std::vector<double> functions(body.functions.size());
  plan.cost = operations_in(body, body.entry().region(), functions) / vector_bytes;
  return plan;
}

}  // namespace kc::native
