// How far another device's value may be from the interpreter's without breaking the promise of docs/language.md.
#pragma once
#include <cmath>

#include "runtime/checker/probed_program.hpp"

namespace kc::runtime::checker {

/// A value, and the most by which it may be off. An integer's slack is 0 or `unbounded`.
struct Loose {
  Bits value = 0;
  double slack = 0;
};

inline constexpr double unbounded = INFINITY;

enum class Freedom : std::uint8_t {
  None,
  Order,  ///< The operation works on a total, whose parts a device may combine in any order.
  FastMath,
};

/// The slack of the `result` of a Pure operation.
double slack_of(const ir::Node& node, std::span<const Loose> operands, Bits result, Freedom freedom);

/// What adding `a` and `b` at another turn may change.
double slack_of_order(ir::Type type, Bits a, Bits b);

/// Whether `other` is within the slack of `expected`. Any NaN stands for any other.
bool agrees(ir::Type type, Loose expected, Bits other);

}  // namespace kc::runtime::checker
