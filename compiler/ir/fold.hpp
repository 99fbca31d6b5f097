// Algebra for the Builder.
#pragma once
#include "compiler/ir/builder.hpp"

namespace kc::ir {

/// A simpler way to the same value, or null. Exact: it never changes a bit of a float. A commutative operation comes
/// with its constant on the right. Sums are kept as `x + constant`, so that the offsets of fields are constants.
Node* fold(Builder& builder, Op op, Type type, const Values& operands, std::uint64_t immediate);

}  // namespace kc::ir
