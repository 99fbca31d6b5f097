// kc::grad, kc::jacobian and kc::with_gradient.
#pragma once
#include "compiler/ir/module.hpp"

namespace kc::autodiff {

/// Whether the kernel calls grad or jacobian.
bool takes_derivatives(const ir::Module& module);

/// Replaces those calls with code, from the innermost on. It follows specialise_calls, and leaves only the entry.
/// `disjoint` says that no array which the kernel writes overlaps another. Throws a Refusal.
void differentiate(ir::Module& module, bool disjoint);

/// Whether the kernel has any operation that only matters to a derivative.
bool has_derivative_notes(const ir::Module& module);

/// Removes those, after which the function cannot be differentiated.
void strip_derivatives(ir::Function& function);

}  // namespace kc::autodiff
