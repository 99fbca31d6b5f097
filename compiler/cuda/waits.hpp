// Kernels in which one index may wait for another, as on a lock.
#pragma once
#include <set>

#include "compiler/ir/module.hpp"

namespace kc::cuda {

inline bool is_atomic(const ir::Node& node) { return node.kind() == ir::Kind::Write && node.op != ir::Op::Store; }

/// Empty unless some loop reads memory atomically, and what it reads may decide when it ends. Then, all the atomics
/// whose results are used.
std::set<const ir::Node*> find_polls(const ir::Module& module);

}  // namespace kc::cuda
