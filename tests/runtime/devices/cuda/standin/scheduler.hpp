// Runs a grid whose threads work together, each on a fibre.
#pragma once
#include <stdexcept>

#include "tests/runtime/devices/cuda/standin/thread.hpp"

namespace kc::standin {

/// The threads of a block did something that would hang a GPU, or give it undefined results.
struct Divergence : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Blocks, the warps of a block and the lanes of a warp run in random order, which changes at each barrier and from
/// one launch to the next but is the same in each process. A warp runs as far ahead as the barriers let it, or to a
/// fence. Shared memory is poisoned for each block. Requires that the sizes in `kernel.running` are set.
void run_on_fibres(const StandinKernel& kernel, void** parameters, bool blocks_in_order);

}  // namespace kc::standin
