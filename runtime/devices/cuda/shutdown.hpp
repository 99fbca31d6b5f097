// What becomes of a GPU's work when the process exits.
#pragma once
#include "runtime/devices/cuda/context.hpp"

namespace kc::runtime::cuda {

/// At exit, and before the driver shuts itself down, finishes the context's work, brings its arrays to the host for
/// the static destructors that are still to run, and closes it. After the last of those, a fault that was never thrown
/// is printed, and the exit status becomes 1.
void close_at_exit(Context& context);

}  // namespace kc::runtime::cuda
