#include "compiler/schedule/pipeline.hpp"

#include <fmt/core.h>

#include "compiler/analysis/waiting_loops.hpp"
#include "compiler/ir/log_topics.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/ir/verify.hpp"
#include "compiler/transforms/tuning.hpp"

namespace kc::schedule {
namespace {

using namespace analysis;
using namespace ir;
using namespace transforms;

/// Runs passes over its own copy of a module. After each it verifies, and prints if KERNELC_LOG has `passes`.
class Runner {
 public:
  explicit Runner(const Module& source) : module(source.blank()) {
    for (const Function& function : source.functions) module.functions.push_back(copy_of(function));
  }

  template <class Pass>
  void operator()(std::string_view name, Pass pass) {
    if constexpr (std::is_invocable_v<Pass, Module&>) {
      pass(module);
    } else {
      for (Function& function : module.functions) pass(function);
    }
    if (logs(Topic::Passes)) fmt::print(stderr, "; after {}\n{}", name, print(module));
    verify(module, name);
  }

  Module module;
};

}  // namespace

Module specialise(const Module& source, const Bindings& bindings) {
  Runner run(source);
  run("bind_arguments", [&](Module& module) { bind_arguments(module, bindings); });
  run("specialise_calls", specialise_calls);  // Constants decide where recursion ends, and which loops unroll.
  run("settle_group", settle_group);
  run("split_reduction", split_reduction);
  run("lay_out_memory", lay_out_memory);  // Only now is it known what stays in memory, and how large it is.
  run("move_code", move_code);
  return std::move(run.module);
}

Proved prove(const Module& checked, Proof proof, bool fast_math) {
  Runner run(checked);
  Module guard = checked.blank();
  guard.accumulator.clear();
  run("prove_bounds", [&](Module& module) { guard.functions.push_back(prove_bounds(module, proof, fast_math)); });
  verify(guard, "prove_bounds");
  run("simplify", simplify);    // Without its checks, a branch may be a select and a load may repeat another.
  run("move_code", move_code);  // Without its checks, a row's address can leave the loop.
  return {std::move(run.module), std::move(guard)};
}

std::optional<Proved> unrolled(const Module& source, const Bindings& bindings, std::int64_t extent, bool disjoint,
                               bool fast_math) {
  constexpr std::size_t largest_checked = 20000, largest_proved = 2500;
  if (count_nodes(source.entry().region()) * extent > largest_checked) return std::nullopt;
  Runner run(source);
  run("unroll_last_axis", [&](Module& module) { unroll_last_axis(module, extent); });
  try {
    run.module = specialise(run.module, bindings);
  } catch (const Refusal&) {  // The copies together may be past a limit that one is within.
    return std::nullopt;
  }
  if (!flatten(run.module, largest_checked)) return std::nullopt;  // Only the entry's checks can be proved.
  Proved proved = prove(run.module, Proof::Interior, fast_math);
  if (contains(proved.body.entry().region(), [](const Node& node) { return can_fault(node.op); })) return std::nullopt;
  run.module = std::move(proved.body);
  if (disjoint) run("reuse_loads", reuse_loads);
  run("remove_dead_code", remove_dead_code);
  if (count_nodes(run.module.entry().region()) > largest_proved) return std::nullopt;
  run("suspend_waiting_loops", suspend_waiting_loops);
  return Proved{std::move(run.module), std::move(proved.guard)};
}

std::optional<Module> for_interpreter(const Module& body) {
  if (find_waiting_loops(body).empty()) return std::nullopt;
  Runner run(body);
  run("suspend_waiting_loops", suspend_waiting_loops);
  return std::move(run.module);
}

std::optional<Module> for_cpu(const Module& body) {
  if (body.group.empty()) return for_interpreter(body);
  Runner run(body);
  run("split_at_barriers", split_at_barriers);
  run("remove_dead_code", remove_dead_code);  // Not simplify, which would take a thread's memory for the group's.
  run("suspend_waiting_loops", suspend_waiting_loops);
  return std::move(run.module);
}

}  // namespace kc::schedule
