// The runtime's way to a vendor's matrix product, such as cuBLAS's.
#pragma once
#include <kernelc/detail/number_type.hpp>
#include <kernelc/launch.hpp>

namespace kc::detail {

/// Queues the product on the vendor's library of the options' device. False if there is none that takes these operands.
KC_API bool multiply_with_library(NumberType type, const Elements& out, const Elements& a, const Elements& b,
                                  const Options& options);

}  // namespace kc::detail
