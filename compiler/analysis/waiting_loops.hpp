// Loops in which a launch index may wait for another, as it does for a spin lock.
#pragma once
#include <set>

#include "compiler/ir/module.hpp"

namespace kc::analysis {

/// Whether some loop of the function uses the value that an atomic returns. It does not look into calls.
bool polls_in_a_loop(const ir::Function& function);

/// The loops that poll with an atomic, and whose end may depend on what an atomic returns.
std::set<const ir::Node*> find_waiting_loops(const ir::Module& module);

/// The atomics whose results are used, if the module has a waiting loop. Otherwise none.
std::set<const ir::Node*> find_polls(const ir::Module& module);

}  // namespace kc::analysis
