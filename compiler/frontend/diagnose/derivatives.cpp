// Takes a kernel's derivatives once at the build, so that a refusal comes then, and in the editor.
#include "compiler/autodiff/in_kernel.hpp"
#include "compiler/frontend/lower/kernel.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::frontend {

void check_derivatives(KernelLowering& kernel) {
  if (!autodiff::takes_derivatives(kernel.module)) return;
  ir::Module trial = copy_of(kernel.module);
  try {
    transforms::bind_arguments(trial, {.arguments = {}, .disjoint = true});
    transforms::specialise_calls(trial);
    autodiff::differentiate(trial, true);
  } catch (const transforms::Refusal& refusal) {  // Any other may be for want of a Const's value.
    if (refusal.cause == transforms::Refusal::Cause::Derivative)
      kernel.report(refusal.where, {Diagnostic::Derivative, refusal.reason});
  }
}

}  // namespace kc::frontend
