// The tunings, one to a file. Each works on the entry, and leaves one that does not suit it as it is.
#pragma once
#include "compiler/analysis/ranges.hpp"
#include "compiler/codegen/cuda/emit.hpp"

namespace kc::cuda {

/// A thread that ran several indices at once would need them several times, and could pass the limit of its memory.
inline bool has_local_arrays(const ir::Module& module) {
  return contains(module.entry().region(), [](const ir::Node& node) { return node.op == ir::Op::Private; });
}

/// How many indices the launch has, as a value of `guard`.
ir::Node* count_indices(const ir::Module&, ir::Builder& guard);

/// If every access that moves with the last launch index is to neighbouring elements and certain to happen, takes
/// them out of the entry as Tuned::packs. Returns what the launch must satisfy, as a value of `guard`, or else null.
ir::Node* pack_neighbours(ir::Module&, Options&, ir::Builder& guard);

/// The same for the neighbouring elements that one index loads or stores, where they fill 128 bits.
ir::Node* pack_runs(ir::Module&, Options&, ir::Builder& guard);

/// If the only loop does nothing but sum or take extremes, gives each lane of a warp every 32nd trip. That pays where
/// it runs along rows, or the launch is too small to fill a GPU. Floats need fast_math. Returns like pack_neighbours.
ir::Node* spread_over_warp(ir::Module&, Options&, ir::Builder& guard);

/// If indices in neighbouring rows load much the same, as in a stencil or a matrix product, gives a thread several of
/// them. Returns like pack_neighbours.
ir::Node* take_columns(ir::Module&, Options&, ir::Builder& guard);

/// If the last index decides which code runs, the lanes of a warp take turns. Returns whether the launch has many rows
/// that are short enough for take_whole_rows, as a value of `guard`, or else null.
ir::Node* has_short_rows(const ir::Module&, ir::Builder& guard);

/// Gives a thread a row of that extent, in which each index is a constant.
void take_whole_rows(ir::Module&, Options&, int extent);

/// The arrays that the kernel only adds to, atomically, in places that several indices may share.
std::vector<std::size_t> find_bins(const ir::Module&, const Options&);

/// Computes the offsets into arrays in 32 bits. What wraps on the way does no harm, since the result fits. Leaves
/// those in loops, where NVRTC can advance an address only if it knows that nothing wraps. Compares an int with an
/// extent in 32 bits too, which tells it that a counter does not wrap, and so lets it unroll the loop.
void narrow_offsets(ir::Module&, const Tuned&);

}  // namespace kc::cuda
