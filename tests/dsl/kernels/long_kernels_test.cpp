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

TEST_CASE("a group leaves together after a fault in a piece that has barriers") {
  const auto values = scrambled();
  const kc::Array<unsigned> out(40);
  const int culprit = GENERATE(-1, 35);
  const auto rotate = [=](kc::Thread<1> t) {
    const auto ring = t.shared<unsigned>(40);
    const int i = static_cast<int>(t.local(0));
    unsigned state = i;
    int step = 0;
    TIMES_192(ring[i] = state; t.sync(); state = ring[(i + 1) % 40];
              state += 0 * values[(state + (i == culprit && ++step == 100 ? size : 0)) % 1000]; t.sync();)
    out[i] = state;
  };
  const auto run = [&] {
    kc::parallel_groups(1, 40, rotate);
    return out.to_vector();
  };
  if (culprit < 0) {
    CHECK(run()[3] == (3 + 192) % 40);
  } else {
    CHECK_THROWS_WITH(run(), contains("is outside 'values'") && contains("launch index (35)"));
  }
}

TEST_CASE("hundreds of floats live through a loop of a long kernel") {
  constexpr int count = 250;
  const auto values = scrambled(count + size);
  check_against_host([=](int i) {
    std::array<float, count> before{}, inside{};
    kc::detail::unroll<count>([&](int k) { before[k] = static_cast<float>(values[i + k]) / 3; });
    float total = 1;
    for (int round = 0; round < i % 3 + 1; ++round) {
      kc::detail::unroll<count>([&](int k) { inside[k] = total = total / 2 + before[k]; });
      kc::detail::unroll<count>([&](int k) { total = total / 2 - inside[count - 1 - k]; });
    }
    return total;
  });
}

// NOLINTBEGIN(*-macro-parentheses, *-branch-clone)
#define CASE(n)              \
  case (n) * 3 - 999:        \
    state = state * 5 + (n); \
    if ((n) % 4 != 1) break; \
    [[fallthrough]];
#define CASES_4(n) CASE(n + 3) CASE(n) CASE(n + 2) CASE(n + 1)
#define CASES_16(n) CASES_4(n) CASES_4(n + 8) CASES_4(n + 4) CASES_4(n + 12)
#define CASES_64(n) CASES_16(n + 16) CASES_16(n) CASES_16(n + 32) CASES_16(n + 48)
#define CASES_256(n) CASES_64(n) CASES_64(n + 64) CASES_64(n + 192) CASES_64(n + 128)

TEST_CASE("a switch of over a thousand cases finds each, in any order, and falls through") {
  const auto step = [](int i) {
    int state = i;
    // clang-format off
    switch (i - 1010) {
      CASES_256(512) CASES_256(0)
      default: state = -state; [[fallthrough]];
      CASES_256(768) CASES_256(256)
      case 2100: ++state;
    }
    // clang-format on
    return state;
  };
  check_against_host(step, 3120);
}
// NOLINTEND(*-macro-parentheses, *-branch-clone)
