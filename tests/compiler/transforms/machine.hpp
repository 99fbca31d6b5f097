// Runs the integer and control part of one function, for one launch index, as plainly as can be.
#pragma once
#include <cstdint>
#include <vector>

#include "compiler/ir/function.hpp"

namespace kc::test {

struct Inputs {
  std::vector<std::int64_t> arguments;
  std::int64_t first = 0, last = 0;  ///< The box that a guard is asked about, on axis 0.
  std::int64_t index = 0;
};

struct Trace {
  enum class End : std::uint8_t { Returned, Faulted, OutOfSteps };
  End end = End::Returned;
  std::vector<ir::Bits> values;  ///< What was printed, and then what was returned.

  bool operator==(const Trace&) const = default;
};

/// Stops after `max_prints` prints, so that endless loops can be compared too.
Trace run(const ir::Function& function, const Inputs& inputs, std::size_t max_prints = 40);

}  // namespace kc::test
