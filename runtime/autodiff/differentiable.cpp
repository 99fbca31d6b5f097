#include "runtime/autodiff/differentiable.hpp"

#include <fmt/core.h>

#include "compiler/autodiff/reductions.hpp"
#include "compiler/ir/log_topics.hpp"
#include "compiler/ir/text.hpp"
#include "runtime/system/log.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc::runtime {
namespace {

template <class Work>
void compile(const ir::Module& kernel, const Work& work) {
  try {
    const InRuntime inside;
    inside.run(work);
  } catch (const transforms::Refusal& refusal) {
    if (refusal.cause == transforms::Refusal::Cause::Limit) throw ShapeError(refusal.what());
    throw CompileError(fmt::format("{}, in {}", refusal.what(), describe_kernel(kernel.name, kernel)));
  }
}

}  // namespace

Differentiable& Differentiable::of(const Kernel& kernel, const Kernel::Request& request, const Launch& launch) {
  using Key = std::tuple<const Kernel*, std::vector<std::optional<ir::Bits>>, bool, int>;
  static auto& known = *new std::map<Key, std::unique_ptr<Differentiable>>;
  static constinit std::mutex mutex;
  const ir::Module& source = kernel.module();
  transforms::Bindings bindings{.arguments = {}, .disjoint = request.disjoint};
  request.device->bind(bindings);
  bindings.arguments.resize(source.arguments.size());
  for (std::size_t i = 0; i < source.arguments.size(); ++i)
    if (source.arguments[i].role == ir::Role::Constant) bindings.arguments[i] = launch.slots[i];
  const std::lock_guard lock(mutex);
  std::unique_ptr<Differentiable>& found = known[{&kernel, bindings.arguments, bindings.disjoint, bindings.warp_size}];
  if (!found) compile(source, [&] { found = std::make_unique<Differentiable>(source, bindings); });
  return *found;
}

Differentiable::Differentiable(const ir::Module& source, const transforms::Bindings& bindings)
    : primal_(autodiff::make_primal(source, bindings)) {
  if (!source.is_reduction()) return;
  reduction_ = std::move(primal_);
  primal_ = autodiff::as_terms(*reduction_);
  total = autodiff::total_argument(*reduction_);
}

Differentiable::Tree& Differentiable::tree() {
  const std::lock_guard lock(mutex_);
  if (tree_) return *tree_;
  const autodiff::ReductionTree made(*reduction_);
  // NOLINTNEXTLINE(*-make-unique): a Kernel cannot be moved.
  tree_.reset(new Tree{Kernel(print(made.leaves)), Kernel(print(made.merge)), Kernel(print(made.finish)),
                       made.accumulator_size});
  return *tree_;
}

const Differentiable::Analysis& Differentiable::analyse(const Arrays& arrays) {
  const std::lock_guard lock(mutex_);
  if (const auto found = analyses_.find(arrays); found != analyses_.end()) return found->second;
  compile(*primal_, [&] {
    const ir::Function& entry = primal_->entry();
    Analysis& made =
        analyses_
            .try_emplace(arrays,
                         Analysis{{entry, entry.region(), arrays}, {std::vector(arrays.size(), true), true}, {}})
            .first->second;
    made.arrays.resize(arrays.size());
    for (const auto& [node, object] : made.activity.objects())
      if (node->op == ir::Op::Argument) made.arrays[node->immediate] = &object;
    try {
      made.activity.check();
      made.needs = autodiff::find_needs(*primal_, made.activity);
    } catch (const transforms::Refusal&) {  // NOLINT(*-empty-catch)
      // adjoint() throws it again, if the way back needs this kernel.
    }
  });
  return analyses_.at(arrays);
}

const Differentiable::AdjointKernel& Differentiable::adjoint(const Analysis& analysis,
                                                             const autodiff::AdjointPlan& plan, autodiff::Pass pass) {
  const std::lock_guard lock(mutex_);
  const Analysis* key = &analysis;
  if (const auto found = adjoints_.find(std::tie(key, pass, plan)); found != adjoints_.end()) return found->second;
  AdjointKernel made{};
  compile(*primal_, [&] {
    analysis.activity.check();
    made.form = autodiff::make_adjoint(*primal_, analysis.activity, plan, pass);
    const std::string text = print(std::exchange(made.form.module, {}));
    if (ir::logs(ir::Topic::Passes)) fmt::print(stderr, "; after make_adjoint\n{}", text);
    made.kernel = std::make_unique<Kernel>(text);
  });
  return adjoints_[{key, pass, plan}] = std::move(made);
}

}  // namespace kc::runtime
