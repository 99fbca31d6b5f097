// Kernels so long that a device compiles them in pieces.
#include <cmath>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

#define TIMES_4(...) __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__
#define TIMES_192(...) TIMES_4(TIMES_4(TIMES_4(__VA_ARGS__ __VA_ARGS__ __VA_ARGS__)))

TEST_CASE("a piece of a long kernel can return from it, and leave or continue its loop") {
  const auto values = scrambled();
  check_against_host([=](int i) {
    unsigned state = i;
    for (int round = 0; round < i % 3 + 1; ++round) {
      TIMES_192(state = state * 31 + values[state % size];  //
                if (state % 701 == 0) return state + round; if (state % 701 == 1) break;
                if (state % 701 == 2) continue;)
      state += 5;
    }
    return ~state;
  });
}

TEST_CASE("a kernel of many loops keeps its order, its atomics and its faults") {
  const auto values = scrambled();
  const kc::Array<int> visits(1);
  const auto with_reach = [=](int reach) {
    return [=](int i) {
      unsigned state = 1;
      TIMES_192(for (int k = 0; k < reach; ++k) state = state * 3 + values[i + k]; kc::atomic_add(visits[0], 1);)
      return state + values[i + 2 * reach];
    };
  };
  check_against_host(with_reach(3), size - 6);
  CHECK(visits[0] == 2 * 192 * (size - 6));
  CHECK_THAT(fault_of<kc::BoundsError>(size - 5, [f = with_reach(3)](int i) { f(i); }),
             contains("index 67 is outside 'values'") && contains("launch index (61)"));
}

TEST_CASE("a group meets after a piece that cannot fault") {
  const kc::Array<unsigned> out(8);
  const auto mix = [](unsigned state) {
    TIMES_192(state += 1000003 / (state % 1000 + 1) + 7919 % (state | 1);)
    return state;
  };
  const auto reverse = [=](kc::Thread<1> t) {
    const auto own = t.shared<unsigned>(8);
    own[t.local(0)] = mix(static_cast<unsigned>(t.local(0)));
    t.sync();
    out[t.local(0)] = own[7 - t.local(0)];
  };
  kc::parallel_groups(1, 8, reverse);
  for (unsigned i = 0; i < 8; ++i) CHECK(out[i] == mix(7 - i));
}
