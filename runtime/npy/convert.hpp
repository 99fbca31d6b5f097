#pragma once
#include "runtime/npy/header.hpp"

namespace kc::runtime::npy {

/// Converts `count` real numbers. Floats are rounded. Throws a Flaw at the first value that an integer or a bool cannot
/// hold, or that would become infinite.
void convert(const std::byte* from, detail::NumberType from_type, std::byte* to, detail::NumberType to_type,
             std::size_t count);

}  // namespace kc::runtime::npy
