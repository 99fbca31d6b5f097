// What the tests of the tunings share. Each tuning, and each way of falling back from it, gives on a GPU what the
// interpreter gives.
#pragma once
#include <kernelc/kernelc.hpp>

#include <optional>

#include "tests/catch.hpp"
#include "tests/runtime/devices/cuda/standin/control.hpp"

namespace kc::test {

/// Small integers, which floats add exactly in any order.
template <class T = float>
Array<T> numbers(Index count, int least = -8) {
  Array<T> values(count);
  for (Index i = 0; i < count; ++i) values[i] = static_cast<T>((i * 7919 + 13) % 17 + least);
  return values;
}

/// The source of the last kernel that ran. Only the stand-in tells it.
inline std::optional<std::string> last_source() {
  auto* const ask = standin::find<const char*()>("kc_standin_last_source");
  const char* source = ask ? ask() : nullptr;
  return source ? std::optional<std::string>(source) : std::nullopt;
}

#define CHECK_SOURCE(source, matcher) \
  if (const auto text = (source)) CHECK_THAT(*text, matcher)

/// `launch` takes options and gives an array. Returns the source that ran.
template <class Launch>
std::optional<std::string> compare(const Launch& launch, bool fast_math = false) {
  const auto got = launch(Options{.fast_math = fast_math, .device = "cuda"}).to_vector();
  auto source = last_source();
  CHECK(got == launch(Options{.fast_math = fast_math, .device = "interpreter"}).to_vector());
  return source;
}

inline const auto uses_vectors = contains("kc_vector<"), narrow = contains("(u32)launch.extent"),
                  privatised = contains("kc_copy0"), warp_for_each = contains("lane = threadIdx.x % 32"),
                  quarter_for_each = contains("lane = threadIdx.x % 8");

}  // namespace kc::test
