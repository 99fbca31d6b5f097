// How autodiff.hpp tells the compiler what to differentiate.
#pragma once
#include <kernelc/detail/config.hpp>

namespace kc::detail {

/// The roles of the IR's `mark`. Module files hold these numbers.
///
/// A call of grad or jacobian is, in one region: Open, each Variable, the function, each Output, a Derivative for each
/// output and variable, and Close. A call of a function with a rule of its own is: OpenRule, each Argument, the
/// function, each Result, and a branch on Wanted. That holds a Seed for each result, the rule, and what it has Given
/// for each argument.
enum class Marker : std::uint8_t {
  Open,
  Variable,
  Output,
  Derivative,
  Close,
  OpenRule,
  Argument,
  Result,
  Wanted,
  Seed,
  Given,
  Placeholder,  ///< The compiler's own: a constant that is filled in later.
};

/// `value`, with the derivative of `model`. It is for code that computes on the bits of a float.
template <class T, class Model>
KC_BUILTIN("like")
constexpr T like(T value, Model /*model*/) {
  return value;
}

/// The formats that have derivatives. Without its last bit, each is its size.
enum class FloatFormat : std::uint8_t { None = 0, Half = 2, Brain = 3, Single = 4, Double = 8 };

}  // namespace kc::detail
