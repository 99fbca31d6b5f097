// Copies a part of a function into a function of its own.
#pragma once
#include <span>

#include "compiler/ir/rewriter.hpp"

namespace kc::transforms {

/// Writes `nodes`, which follow each other in a region of `source` and which no exit leaves, as the whole of `target`.
/// That returns `outputs`, and gains a parameter for each value that the nodes take from outside. Launch and thread
/// indices count as such. Returns those values. Needs ids in program order.
ir::Values outline(const ir::Function& source, std::span<const ir::Node* const> nodes, const ir::Values& outputs,
                   ir::Function& target);

}  // namespace kc::transforms
