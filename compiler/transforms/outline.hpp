// Copies a part of a function into a function of its own.
#pragma once
#include <span>

#include "compiler/ir/rewriter.hpp"

namespace kc::transforms {

/// Writes `nodes`, which follow each other in a region of `source`, as the whole of `target`. That gains a parameter
/// for each value that the nodes take from outside. Launch and thread indices count as such. Returns those values.
/// Needs ids in program order.
///
/// `left` holds the outer constructs that the nodes may exit. `target` returns `outputs`, and then for each of those
/// constructs whether it was left, and its results. A value that `is_repeated` is computed again from its operands.
ir::Values outline(const ir::Function& source, std::span<const ir::Node* const> nodes, const ir::Values& outputs,
                   ir::Function& target, const ir::Values& left = {}, bool (*is_repeated)(const ir::Node&) = nullptr);

}  // namespace kc::transforms
