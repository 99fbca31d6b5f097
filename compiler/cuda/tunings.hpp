// The tunings, one to a file. Each works on the entry, and leaves one that does not suit it as it is.
#pragma once
#include "compiler/cuda/emit.hpp"
#include "compiler/passes/ranges.hpp"

namespace kc::cuda {

/// If every access that moves with the last launch index is to neighbouring elements and certain to happen, takes
/// them out of the entry as Tuned::packs. Returns what the launch must satisfy, as a value of `guard`, or else null.
ir::Node* pack_accesses(ir::Module&, Options&, ir::Builder& guard);

/// If the only loop runs along rows, and does nothing but sum them or take their extremes, gives each lane of a warp
/// every 32nd trip. Floats need fast_math. Returns like pack_accesses.
ir::Node* spread_over_warp(ir::Module&, Options&, ir::Builder& guard);

/// The arrays that the kernel only adds to, atomically, in places that several indices may share.
std::vector<std::size_t> find_bins(const ir::Module&, const Options&);

/// Computes the offsets into arrays in 32 bits. What wraps on the way does no harm, since the result fits. Leaves
/// those in loops, where NVRTC can advance an address only if it knows that nothing wraps. Compares an int with an
/// extent in 32 bits too, which tells it that a counter does not wrap, and so lets it unroll the loop.
void narrow_offsets(ir::Module&, const Tuned&);

}  // namespace kc::cuda
