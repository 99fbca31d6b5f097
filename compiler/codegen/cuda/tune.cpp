#include "compiler/codegen/cuda/tune.hpp"

#include <algorithm>

#include "compiler/analysis/waiting_loops.hpp"
#include "compiler/codegen/cuda/tunings.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/ir/verify.hpp"
#include "compiler/transforms/tuning.hpp"

namespace kc::cuda {
namespace {

using namespace ir;

Module copy_of_module(const Module& source) {
  Module module = source.blank();
  for (const Function& function : source.functions) module.functions.push_back(copy_of(function));
  return module;
}

Node* pack_accesses(Module& module, Options& options, Builder& guard) {
  Node* condition = pack_neighbours(module, options, guard);
  return condition ? condition : pack_runs(module, options, guard);
}

/// Most tunings move accesses, which could take one out of a lock, or give a thread several indices, one of which could
/// wait for another.
bool may_rearrange(const Module& module) { return analysis::find_waiting_loops(module).empty(); }

Function blank_guard() { return {"tunings", {}, Types(4, Type::I1)}; }

}  // namespace

Node* count_indices(const Module& module, Builder& guard) {
  Node* count = guard.i64(1);
  for (int axis = 0; axis < module.rank(); ++axis)
    count = guard.mul(count, guard.add(guard.function().leaf(Op::BoxLast, Type::I64, axis), guard.i64(1)));
  return count;
}

schedule::Proved prove(const Module& checked, bool fast_math) {
  constexpr std::size_t largest_flat = 4000;
  if (checked.functions.size() == 1 || checked.is_reduction())
    return schedule::prove(checked, transforms::Proof::Launch, fast_math);
  Module flat = copy_of_module(checked);
  return schedule::prove(transforms::flatten(flat, largest_flat) ? flat : checked, transforms::Proof::Launch,
                         fast_math);
}

Conditions tuning_conditions(const Module& proved, const Options& options, int whole_row) {
  Module module = copy_of_module(proved);
  Options first = options;
  if (whole_row) take_whole_rows(module, first, whole_row);
  const bool is_unrolled = first.tuned.whole_row != 0;
  const bool is_free = may_rearrange(proved);

  Conditions conditions{proved.blank(),
                        is_free && !is_unrolled ? find_bins(proved, options) : std::vector<std::size_t>()};
  conditions.guard.accumulator.clear();
  Function& guard = conditions.guard.functions.emplace_back(blank_guard());
  Builder builder(guard);
  Values answers;
  for (const auto tuning : {pack_accesses, spread_over_warp, take_columns}) {
    Module trial = copy_of_module(module);
    Options tried = first;
    answers.push_back(!is_free || (is_unrolled && tuning != pack_accesses) ? nullptr : tuning(trial, tried, builder));
  }
  answers.push_back(is_free ? has_short_rows(proved, builder) : nullptr);
  std::ranges::replace(answers, static_cast<Node*>(nullptr), builder.boolean(false));
  builder.exit(&guard.body(), answers);
  transforms::remove_dead_code(guard);
  verify(conditions.guard, "tuning_conditions");
  return conditions;
}

Module tune(const Module& proved, Tunings wanted, Options& options) {
  Module module = copy_of_module(proved);
  Function unused = blank_guard();
  Builder guard(unused);
  if (!may_rearrange(proved)) wanted = {.narrow = wanted.narrow};
  Tuned& tuned = options.tuned = {.narrow = wanted.narrow};
  if (wanted.whole_row) take_whole_rows(module, options, wanted.whole_row);
  // Each condition speaks of the body as it is now, so only the first tuning that suits may change it.
  if (wanted.warps) spread_over_warp(module, options, guard);
  if (wanted.bins && !tuned.warps) tuned.bins = find_bins(module, options);
  if (wanted.columns && !tuned.warps && tuned.bins.empty()) take_columns(module, options, guard);
  if (wanted.packs && !tuned.warps && tuned.rows == 1) pack_accesses(module, options, guard);
  if (wanted.narrow) narrow_offsets(module, tuned);
  for (Function& function : module.functions) transforms::move_code(function);
  verify(module, "tune");
  return module;
}

}  // namespace kc::cuda
