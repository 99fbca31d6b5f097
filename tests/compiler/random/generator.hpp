#pragma once
#include <string>

namespace kc::test {

/// A call of harness.hpp's agrees() with a lambda, the same for a seed on every machine. It has no undefined behaviour
/// but signed overflow, and it never faults.
std::string random_kernel(unsigned seed);

}  // namespace kc::test
