#include "compiler/cuda/tune.hpp"

#include "compiler/cuda/tunings.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/ir/verify.hpp"
#include "compiler/passes/tuning.hpp"

namespace kc::cuda {
namespace {

using namespace ir;

Module copy_of_module(const Module& source) {
  Module module = source.blank();
  for (const Function& function : source.functions) module.functions.push_back(copy_of(function));
  return module;
}

Function blank_guard() { return {"tunings", {}, {Type::I1, Type::I1}}; }

}  // namespace

passes::Proved prove(const Module& checked) {
  constexpr std::size_t largest_flat = 4000;
  if (checked.functions.size() == 1 || checked.is_reduction()) return passes::prove(checked, passes::Proof::Launch);
  Module flat = copy_of_module(checked);
  return passes::prove(passes::flatten(flat, largest_flat) ? flat : checked, passes::Proof::Launch);
}

Conditions tuning_conditions(const Module& proved, const Options& options) {
  Conditions conditions{proved.blank(), find_bins(proved, options)};
  conditions.guard.total.clear();
  Function& guard = conditions.guard.functions.emplace_back(blank_guard());
  Builder builder(guard);
  Values answers;
  for (const auto tuning : {pack_accesses, spread_over_warp}) {
    Module trial = copy_of_module(proved);
    Options tried = options;
    Node* condition = tuning(trial, tried, builder);
    answers.push_back(condition ? condition : builder.boolean(false));
  }
  builder.exit(&guard.body(), answers);
  passes::remove_dead_code(guard);
  verify(conditions.guard, "tuning_conditions");
  return conditions;
}

Module tune(const Module& proved, Tunings wanted, Options& options) {
  Module module = copy_of_module(proved);
  Function unused = blank_guard();
  Builder guard(unused);
  Tuned& tuned = options.tuned = {.narrow = wanted.narrow};
  if (wanted.warps) spread_over_warp(module, options, guard);
  if (wanted.bins && !tuned.warps) tuned.bins = find_bins(module, options);
  if (wanted.packs) pack_accesses(module, options, guard);
  if (wanted.narrow) narrow_offsets(module, tuned);
  for (Function& function : module.functions) passes::schedule(function);
  verify(module, "tune");
  return module;
}

}  // namespace kc::cuda
