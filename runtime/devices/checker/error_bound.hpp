// How far another device's value may be from the interpreter's without breaking the promise of docs/language.md.
#pragma once
#include <cmath>

#include "runtime/devices/checker/probed_program.hpp"

namespace kc::runtime::checker {

/// A value, and the most by which it may be off. An integer's error bound is 0 or `unbounded`.
struct Approximate {
  Bits value = 0;
  double error_bound = 0;
};

inline constexpr double unbounded = INFINITY;

enum class Freedom : std::uint8_t {
  None,
  Order,  ///< The operation works on an accumulator, whose parts a device may combine in any order.
  FastMath,
};

/// The error bound of the `result` of a Pure operation.
double error_bound_of(const ir::Node& node, std::span<const Approximate> operands, Bits result, Freedom freedom);

/// The error that may come of adding `a` and `b` at another point in a sum.
double error_of_reordering(ir::Type type, Bits a, Bits b);

/// Whether `other` is within the error bound of `expected`. Any NaN stands for any other.
bool agrees(ir::Type type, Approximate expected, Bits other);

}  // namespace kc::runtime::checker
