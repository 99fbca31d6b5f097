// For tests that list maths functions as X(call, low, high, bound).
#pragma once
#include <cmath>

namespace kc::test {

struct Trial {
  const char* name;
  double low, high, bound;
};

/// The greater of two errors. A NaN is worse than any number, so it stays and fails the test.
template <class T>
T worse(T a, T b) {
  return a > b || std::isnan(a) ? a : b;
}

}  // namespace kc::test

#define AS_TRIAL(call, low, high, bound) kc::test::Trial{#call, low, high, bound},

/// Returns the call whose place in the list is `function`, counting with `number`.
#define AS_CHOICE(call, ...) \
  if (function == number++) return std::call;
