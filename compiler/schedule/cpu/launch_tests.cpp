#include "compiler/schedule/cpu/launch_tests.hpp"

#include "compiler/analysis/ranges.hpp"
#include "compiler/schedule/cpu/crowding.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::schedule {
namespace {

using namespace ir;

/// Loops of constant length do not count, since the cost model knew them.
Node* are_loops_short(const Module& body, const VectorPlan& plan, Builder& b) {
  analysis::Invariants invariants(body, body.entry(), b, false);
  const Lanes lanes(body, plan);
  Node* longest = nullptr;
  const bool has_unknown = contains(body.entry().region(), [&](const Node& loop) {
    if (!lanes.loops.contains(&loop)) return false;
    const analysis::CountedLoop& counted = lanes.loops.at(&loop).counted;
    const Node* first = analysis::start_value(*counted.counter);
    if (!invariants.holds_for(first) || !invariants.holds_for(counted.bound)) return true;
    Node* start = invariants.in_guard(first);
    Node* trips = counted.trips(b, start, invariants.in_guard(counted.bound));
    if (!trips->is_constant()) longest = longest ? b.binary(Op::UMax, longest, trips) : trips;
    return false;
  });
  return has_unknown || !longest ? b.boolean(false) : b.compare(Op::ULt, longest, b.i64(plan.short_trips));
}

}  // namespace

std::optional<Module> launch_tests(const Module& body, const VectorPlan& plan) {
  if (plan.alternatives == StepSet()) return std::nullopt;
  Module tests = body.blank();
  Builder b(tests.functions.emplace_back("tests", Types(), Types(launch_tested_steps.size(), Type::I1)));
  Values answers;
  for (const Step step : launch_tested_steps) {
    const auto test = step == Step::Vector ? are_loops_short : is_crowded;
    answers.push_back(plan.alternatives.has(step) ? test(body, plan, b) : b.boolean(false));
  }
  if (std::ranges::all_of(answers, [](const Node* answer) { return answer->is(0); })) return std::nullopt;
  b.return_and_finish(answers);
  transforms::remove_dead_code(tests.entry());
  return tests;
}

}  // namespace kc::schedule
