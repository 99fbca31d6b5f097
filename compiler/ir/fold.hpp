// The Builder's simplifications, of operations and of finished constructs. They need its ids, which grow in program
// order.
#pragma once
#include "compiler/ir/builder.hpp"

namespace kc::ir {

/// A simpler way to the same value, or null. Exact: it never changes a bit of a float. A commutative operation comes
/// with its constant on the right. Sums are kept as `x + constant`, so that the offsets of fields are constants.
Node* fold(Builder& builder, Op op, Type type, const Values& operands, std::uint64_t immediate);

/// Appends `construct`, or something simpler that does the same, to `region`, and returns the values of its results.
/// A block that is left only at its end dissolves, a cheap if becomes selects, and an if with one arm that never
/// completes becomes a guard with the other arm after it. Ends `region` if the construct never completes.
Values place_construct(Function& function, Region& region, Node* construct);

/// Turns `if (c) { A; exit T } B; exit T`, which is what early returns leave, into `if (c) A else B; exit T`.
void merge_exits(Function& function, Region& region, Node& target);

}  // namespace kc::ir
