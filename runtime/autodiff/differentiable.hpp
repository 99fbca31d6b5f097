// What is derived from one kernel for its derivatives. Like kernels, all of it lives as long as the process.
#pragma once
#include "compiler/autodiff/adjoint.hpp"
#include "runtime/core/kernel.hpp"

namespace kc::runtime {

/// Each member throws an Error where the compiler refuses.
class Differentiable {
 public:
  using Arrays = std::vector<autodiff::ArrayActivity>;

  /// For the launch's constants.
  static Differentiable& of(const Kernel& kernel, const Kernel::Request& request, const Launch& launch);

  Differentiable(const ir::Module& source, const transforms::Bindings& bindings);

  /// An ordinary kernel with the same derivative. Null for a reduction that is not a sum.
  const ir::Module* primal() const { return primal_ ? &*primal_ : nullptr; }

  /// For a reduction, the argument that takes its total.
  std::optional<std::size_t> total;

  struct Tree {
    Kernel leaves, merge, finish;
    Index accumulator_size;
  };
  Tree& tree();

  struct Analysis {
    autodiff::Activity activity;
    autodiff::ArrayNeeds needs;
    std::vector<const autodiff::Activity::Object*> arrays;  ///< For each argument. Null if it is not used.
  };
  const Analysis& analyse(const Arrays& arrays);

  struct AdjointKernel {
    autodiff::Adjoint form;  ///< Without its module.
    std::unique_ptr<Kernel> kernel;
  };
  const AdjointKernel& adjoint(const Analysis& analysis, const autodiff::AdjointPlan& plan, autodiff::Pass pass);

 private:
  std::mutex mutex_;
  std::optional<ir::Module> primal_, reduction_;
  std::unique_ptr<Tree> tree_;
  std::map<Arrays, Analysis> analyses_;
  std::map<std::tuple<const Analysis*, autodiff::Pass, autodiff::AdjointPlan>, AdjointKernel, std::less<>> adjoints_;
};

}  // namespace kc::runtime
