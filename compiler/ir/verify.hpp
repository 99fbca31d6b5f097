#pragma once
#include "compiler/ir/module.hpp"

namespace kc::ir {

/// The first rule of the IR that `module` breaks.
std::optional<std::string> find_problem(const Module& module);

/// Throws an InternalError that names `culprit`, the step that last touched the module.
void verify(const Module& module, std::string_view culprit);

}  // namespace kc::ir
