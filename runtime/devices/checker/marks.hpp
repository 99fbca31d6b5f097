// How being uninitialised, or being a NaN that the kernel made, passes through pure operations. Neither is a mistake
// until it is used, so it does not matter that the compiler computes some values which the source then discards.
#pragma once
#include "runtime/devices/checker/watched_launch.hpp"

namespace kc::runtime::checker {

enum class Taint : std::uint8_t {
  None,
  Unset,    ///< Uninitialised, and only copied since. The site is the load, or 0 for a variable.
  Derived,  ///< Computed from such a value. For a variable, the site is that of the first computation.
  Nan,      ///< The site made it from numbers.
};

using Origin = Event<Taint>;

/// A value and its two shadows.
struct Marked {
  Bits value = 0;
  Bits undefined = 0;  ///< The bits that are uninitialised.
  Origin origin{};

  bool is_made_nan() const { return origin.kind() == Taint::Nan; }
};

constexpr bool is_nan(ir::Type type, Bits bits) {
  return type == ir::Type::F32   ? (bits & 0x7FFFFFFF) > 0x7F800000
         : type == ir::Type::F64 ? bits << 1 > Bits{0x7FF} << 53
                                 : false;
}

/// Marks the `result` that the probe's operation gave in `thread`.
Marked mark_result(const Instruction& probe, std::span<const Marked> operands, Bits result, Bits thread);

}  // namespace kc::runtime::checker
