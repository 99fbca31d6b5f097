// A launch whose arguments do not come from a closure.
#pragma once
#include <kernelc/launch.hpp>

#include "runtime/kernel.hpp"

namespace kc::runtime {

/// Fills in all but the slot and the use. `extents` has the argument's rank, and is followed by the strides.
void set_view(ArrayArgument& array, const ir::Argument& argument, detail::Storage* storage, Index offset,
              const Index* extents);

/// `slots` and `arrays` are as in a Launch.
void launch(Kernel& kernel, std::span<ir::Bits> slots, std::span<const ArrayArgument> arrays, const Index* shape,
            const Index* origin, const Options& options);

}  // namespace kc::runtime
