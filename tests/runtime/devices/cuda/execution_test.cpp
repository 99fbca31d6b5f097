// Generated code does what its IR says: control flow, launch shapes and memory.
#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "tests/runtime/devices/cuda/harness.hpp"

using namespace kc;
using namespace kc::test;

TEST_CASE("a loop's variables take their next values at once") {
  const Array<int> out = empty<int>(8);
  TextKernel{fibonacci_text}({8}, {out});
  CHECK(out.to_vector() == std::vector{0, 1, 1, 2, 3, 5, 8, 13});
}

TEST_CASE("an exit leaves two loops with its value") {
  const Array<int> out = empty<int>(13);
  TextKernel{factors_text}({13}, {out});
  CHECK(out.to_vector() == std::vector{0, 11, 12, 13, 14, 15, 16, 17, 18, 19, 25, -1, 26});
}

TEST_CASE("every index of a shape runs once") {
  const auto shape = GENERATE(values<std::vector<Index>>({{257},
                                                          {3, 300},
                                                          {300, 3},
                                                          {4 * 65535 + 3, 33},
                                                          {5, 7, 9},
                                                          {64 * 65536 + 3, 1, 1},
                                                          {3, 5, 2, 7},
                                                          {70, 3, 1, 1}}));
  CAPTURE(shape);
  // The table holds the extents, and a[row-major place] counts the visits.
  std::string text = "function \"f\" () () {\n %0 = add.i64 index[0]:i64, 0:i64\n";
  Captures captures;
  for (std::size_t axis = 1; axis < shape.size(); ++axis) {
    captures.table[axis] = static_cast<int>(shape[axis]);
    text += fmt::format(" %1{0} = load.i32 argument[6]:ptr, {1}:i64\n %2{0} = sext.i64 %1{0}\n", axis, 4 * axis);
    text += fmt::format(" %3{0} = mul.i64 %{1}, %2{0}\n %{0} = add.i64 %3{0}, index[{0}]:i64\n", axis, axis - 1);
  }
  text += fmt::format(" %8 = mul.i64 %{}, 4:i64\n %9 = atomic_add.i32 argument[0]:ptr, %8, 1:i32\n exit ^0\n}}",
                      shape.size() - 1);
  captures.a = Array<int>(std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies()));
  TextKernel(text, static_cast<int>(shape.size()))(shape, captures);
  const int* visits = &captures.a[0];
  CHECK(std::count(visits, visits + captures.a.size(), 1) == captures.a.size());
}

TEST_CASE("the members of packed structs are read and written") {
  using Packed = std::array<char, 5>;
  const Array<Packed> values = array<Packed>({{9, 1, 0, 0, 0}, {9, -1, 0, 0, 0}, {9, -1, -1, 0, 0}});
  TextKernel(R"(function "f" () () {
  %0 = mul.i64 index[0]:i64, 5:i64
  %1 = add.i64 %0, 1:i64
  %2 = load.i32 argument[0]:ptr, %1
  %3 = add.i32 %2, 1:i32
  store argument[0]:ptr, %1, %3
  exit ^0
})",
             1, sizeof(Packed))({3}, Captures<Packed>{values});
  CHECK(values.to_vector() == std::vector<Packed>{{9, 2, 0, 0, 0}, {9, 0, 1, 0, 0}, {9, 0, 0, 1, 0}});
}

TEST_CASE("an atomic works on an object that may be private") {
  const Array<int> out(4), total(1);
  TextKernel(R"(function "f" () () {
  %0 = private.ptr[4] 4:i64
  store %0, 0:i64, 100:i32
  %1 = ult.i1 index[0]:i64, 2:i64
  %2 = select.ptr %1, %0, argument[2]:ptr
  %3 = atomic_add.i32 %2, 0:i64, 5:i32
  %4 = load.i32 %0, 0:i64
  %5 = mul.i64 index[0]:i64, 4:i64
  store argument[0]:ptr, %5, %4
  exit ^0
})")({4}, {out, total});
  CHECK(out.to_vector() == std::vector{105, 105, 100, 100});
  CHECK(total[0] == 10);
}

TEMPLATE_TEST_CASE("atomics do what the host's do", "", std::int8_t, std::uint16_t, int, unsigned, std::int64_t, float,
                   double) {
  using T = TestType;
  std::vector<T> samples{T(0), T(1), T(-1), T(60)};
  if constexpr (std::is_floating_point_v<T>)
    samples.insert(samples.end(), {-T(0), std::numeric_limits<T>::quiet_NaN()});
  constexpr int kinds = 5;
  std::vector<T> elements, operands;
  for (const T element : samples)
    for (const T operand : samples) elements.insert(elements.end(), kinds, element), operands.push_back(operand);

  const std::string type = fmt::format("{}{}", std::is_integral_v<T> ? 'i' : 'f', 8 * sizeof(T));
  std::string text = fmt::format(
      "function \"f\" () () {{\n %0 = mul.i64 index[0]:i64, {}:i64\n %1 = load.{} argument[2]:ptr, %0\n"
      " %2 = mul.i64 %0, {}:i64\n",
      sizeof(T), type, kinds);
  const std::array<std::string, kinds> names{"add", "min", "max", "swap", "cas"};
  for (int kind = 0; kind < kinds; ++kind) {
    const bool is_unsigned = std::is_unsigned_v<T> && (kind == 1 || kind == 2);
    text +=
        fmt::format(" %1{0} = add.i64 %2, {1}:i64\n %2{0} = atomic_{2}.{3}{4} argument[0]:ptr, %1{0}, %1{5}\n", kind,
                    kind * sizeof(T), names[kind], type, is_unsigned ? "[1]" : "", kind == 4 ? ", 7:" + type : "");
    text += fmt::format(" store argument[4]:ptr, %1{0}, %2{0}\n", kind);
  }
  const Captures<T> captures{array(elements), array(operands), empty<T>(elements.size())};
  TextKernel(text + " exit ^0\n}", 1, sizeof(T))({std::ssize(operands)}, captures);

  const auto same = [](T x, T y) {
    return (x == y && std::signbit(x) == std::signbit(y)) || (std::isnan(x) && std::isnan(y));
  };
  for (Index i = 0; i < std::ssize(elements); ++i) {
    CAPTURE(names[i % kinds], elements[i], operands[i / kinds]);
    T &element = elements[i], operand = operands[i / kinds];
    const T old = i % kinds == 0   ? atomic_add(element, operand)
                  : i % kinds == 1 ? atomic_min(element, operand)
                  : i % kinds == 2 ? atomic_max(element, operand)
                  : i % kinds == 3 ? atomic_exchange(element, operand)
                                   : atomic_cas(element, operand, T(7));
    CHECK(same(captures.a[i], element));
    CHECK(same(captures.c[i], old));
  }
}
