#pragma once
#include <kernelc/kernelc.hpp>

#include <random>
#include <vector>

#include "tests/catch.hpp"

namespace kc::test {

/// Whole numbers from -bound to bound in no order. Their sums and products are exact, so tests compare with ==.
template <class T, class... I>
Array<T, sizeof...(I)> whole_numbers(int bound, I... extents) {
  static thread_local std::minstd_rand engine;
  const Array<T> values((Index{extents} * ...));
  for (T& value : values) value = static_cast<T>(static_cast<int>(engine() % (2 * bound + 1)) - bound);
  return values.reshape(extents...);
}

template <class T, int Rank>
std::vector<double> values(const Array<const T, Rank>& a) {
  const std::vector<T> elements = a.to_vector();
  return {elements.begin(), elements.end()};
}

using Values = std::vector<double>;

template <class T>
Array<T> reversed(const Array<T>& a) {
  return a.slice(a.size() - 1, -1, -1);
}

inline bool close(double got, double expected, double tolerance) {
  return std::abs(got - expected) <= tolerance * std::abs(expected);
}

/// The interpreter compiles fastest, so it runs the sweeps whole, and the other devices a sample.
inline bool sweeps_everything() { return Device().name() == "interpreter"; }

}  // namespace kc::test

#define CHECK_REFUSED(call, message) CHECK_THROWS_MATCHES(call, kc::ShapeError, Catch::Matchers::Message(message))
