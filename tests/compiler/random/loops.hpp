#pragma once
#include <string>

namespace kc::test {

/// An expression that says whether a random kernel of loops along rows gives what the host does. See agrees_on_rows.
std::string random_loop_kernel(unsigned seed);

}  // namespace kc::test
