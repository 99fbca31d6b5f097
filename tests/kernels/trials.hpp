// For tests that list maths functions as X(call, low, high, bound).
#pragma once

namespace kc::test {

struct Trial {
  const char* name;
  double low, high, bound;
};

}  // namespace kc::test

#define AS_TRIAL(call, low, high, bound) kc::test::Trial{#call, low, high, bound},

/// Returns the call whose place in the list is `function`, counting with `number`.
#define AS_CHOICE(call, ...) \
  if (function == number++) return std::call;
