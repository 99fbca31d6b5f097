#pragma once
#include <string>

namespace kc::test {

// Calls of the functions in derivatives_harness.hpp, the same for a seed on every machine. All values stay bounded.

/// With a function of four doubles.
std::string random_function(unsigned seed);

/// With a run of launches on three arrays.
std::string random_launches(unsigned seed);

}  // namespace kc::test
