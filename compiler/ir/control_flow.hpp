// The simplest form of a finished construct. For the Builder, whose ids grow in program order.
#pragma once
#include "compiler/ir/function.hpp"

namespace kc::ir {

/// Appends `construct`, or something simpler that does the same, to `region`, and returns the values of its results.
/// A block that is left only at its end dissolves, a cheap if becomes selects, and an if with one arm that never
/// completes becomes a guard with the other arm after it. Ends `region` if the construct never completes.
Values place_construct(Function& function, Region& region, Node* construct);

/// Turns `if (c) { A; exit T } B; exit T`, which is what early returns leave, into `if (c) A else B; exit T`.
void merge_exits(Function& function, Region& region, Node& target);

}  // namespace kc::ir
