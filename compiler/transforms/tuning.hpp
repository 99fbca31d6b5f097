// Passes that trade a body's generality for speed on one kind of launch.
#pragma once
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {

/// Whether a failed `op` is a fault.
constexpr bool can_fault(ir::Op op) { return info(op).kind == ir::Kind::Check && op != ir::Op::AssumeIndex; }

/// A body that does the work of `factor` consecutive indices on `axis` side by side, with one copy of each loop and of
/// each load that they share. Nothing if those indices may part ways, or if a check is left.
std::optional<ir::Module> jam(const ir::Module&, int axis, int factor);

/// Whether some branch follows from the last launch index and constants alone, so that unrolling would remove it.
bool last_index_steers(const ir::Module&);

/// Makes the entry do the work of each index on the last axis in turn, with that index a constant.
void unroll_last_axis(ir::Module&, std::int64_t extent);

/// Inlines every call, in a module with no recursion left. Gives up, returning false, past `budget` operations.
bool flatten(ir::Module&, std::size_t budget);

/// Drops repeated loads from arrays that the kernel only reads. Requires that no array which it writes overlaps those.
void reuse_loads(ir::Module&);

}  // namespace kc::transforms
