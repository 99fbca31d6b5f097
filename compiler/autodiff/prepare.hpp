// What comes before and after each differentiation.
#pragma once
#include "compiler/ir/module.hpp"

namespace kc::autodiff {

/// Leaves only the entry, in which each access names its object directly and the ids are in program order. It follows
/// specialise_calls. Throws a Refusal if that is too large.
void prepare(ir::Module& module);

/// Removes what was computed again for nothing, and puts the ids in program order.
void tidy(ir::Function& function);

}  // namespace kc::autodiff
