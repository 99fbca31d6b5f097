// Attributes, the compiler's builtins, and what it evaluates by itself.
#include <cmath>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

int line_of_call(int line = __builtin_LINE()) { return line; }
int line_of_outer_call(int line = line_of_call()) { return line; }

struct Marked {
  int value;
  int line = __builtin_LINE();
};

constexpr float residue(float a, float b, float product) { return a * b - product; }
constexpr int stage() { return std::is_constant_evaluated() ? 1 : 2; }

}  // namespace

TEST_CASE("a case label may have an attribute") {
  check_against_host([](int i) {
    int sum = 0;
    switch (i % 5) {
      [[likely]] case 0:
        sum += 1;
        [[fallthrough]];
      case 1: [[unlikely]] case 2: return sum + 10;
      case 3:
        [[likely]] return 3;
      [[unlikely]] default:
        return i;
    }
  });
}

TEST_CASE("a default has the line of its use") {
  check_against_host([](int i) { return std::array{line_of_call(), line_of_outer_call(), Marked{i}.line}; });
}

TEST_CASE("a local constant has the value that constant evaluation gave it") {
  check_against_host([](int i) {
    constexpr float unfused = residue(0.1F, 0.1F, 0.1F * 0.1F);
    const int early = stage(), late = stage() + i;
    const int* through_memory = &early;
    return std::array<float, 4>{unfused, float(early), float(late), float(*through_memory)};
  });
}

TEST_CASE("a hint keeps the effects of its arguments, and checks no index") {
  const auto x = scrambled();
  check_against_host([=](int i) {
    const int cells[2]{i, -i};
    const int* at = cells;
    int count = 0;
    __builtin_prefetch(at++);
    __builtin_prefetch(&x[0] + i + 1000);
    const long expected = __builtin_expect(i, count++);
    return expected + *at + count;
  });
}

TEST_CASE("__builtin_isinf_sign tells the infinities apart") {
  check_against_host([](int i) { return __builtin_isinf_sign(float(i % 3 - 1) / float(i % 2)); });
}
