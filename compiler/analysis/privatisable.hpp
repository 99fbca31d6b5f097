// Arrays whose atomic additions can go to a private copy first, as a histogram's can.
#pragma once
#include "compiler/ir/module.hpp"

namespace kc::analysis {

/// For each argument that the kernel does nothing with but add to atomically, without looking at the old value, the
/// type that it adds. Void for the others.
std::vector<ir::Type> privatisable_arguments(const ir::Module&);

}  // namespace kc::analysis
