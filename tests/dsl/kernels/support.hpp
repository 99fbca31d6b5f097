#pragma once
#include <kernelc/kernelc.hpp>

#include <numeric>

#include "tests/catch.hpp"

namespace kc::test {

/// Two whole vectors of the widest kind, and a tail.
inline constexpr int size = 67;

template <class T>
Array<T> counting(int count, int first = 0) {
  Array<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = static_cast<T>(Index{first} + i);
  return values;
}

/// Integers from -100 to 100 in no order, which no compiler can see through.
inline Array<int> scrambled(int count = size) {
  Array<int> values(count);
  for (int i = 0; i < count; ++i) values[i] = (i % 201 * 7919 + 13) % 201 - 100;
  return values;
}

template <class F>
void check_against_host(F f, int count = size, const Options& options = {}) {
  const auto got = generate(count, f, options).to_vector();
  std::remove_const_t<decltype(got)> expected;
  for (int i = 0; i < count; ++i) expected.push_back(f(i));
  CHECK(got == expected);
}

template <class F>
void check_against_host(int height, int width, F f) {
  const auto got = generate({height, width}, f).to_vector();
  std::remove_const_t<decltype(got)> expected;
  for (int i = 0; i < height * width; ++i) expected.push_back(f(i / width, i % width));
  CHECK(got == expected);
}

/// The message of the E that a launch of `f`, or the wait after it, throws.
template <class E, class F>
std::string fault_of(Index count, F f, const Options& options = {}) {
  try {
    parallel_for(count, f, options);
    kc::sync();
  } catch (const E& error) {
    return error.what();
  }
  return "no fault";
}

}  // namespace kc::test
