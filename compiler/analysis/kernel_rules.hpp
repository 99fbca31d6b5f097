// The rules that can only be judged on a kernel's simplified IR, once its captures are resolved.
#pragma once
#include "compiler/ir/open_module.hpp"

namespace kc::analysis {

/// Adds what no device can run. With `has_failed`, or once there is a problem, it leaves out those that may only be
/// consequences. Needs functions that are fresh from a Builder.
void check_rules(const ir::Module& module, bool has_failed, std::vector<ir::Problem>& problems);

}  // namespace kc::analysis
