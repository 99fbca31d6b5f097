// Warps, and the atomics that go with them.
#include <bit>
#include <complex>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;
using kc::Index, kc::Thread, kc::Warp;

TEST_CASE("the lanes of a warp shuffle, vote, add up and scan, also in a short last warp") {
  const int size = GENERATE(5, 64, 77);
  const auto x = scrambled(2 * size).reshape(2, size);
  const kc::Array<std::array<Index, 8>, 2> got(2, size);
  kc::parallel_groups(2, size, [=](Thread<1> t) {
    const Warp warp = t.warp();
    const int own = x(t.group(0), t.position());
    const auto last_odd = [](int a, int b) { return b % 2 != 0 ? b : a; };
    got(t.group(0), t.position()) = {warp.index() * 32 + warp.lane(),
                                     warp.size(),
                                     warp.shuffle(std::pair(own, 0.5), (warp.lane() + 3) % warp.size()).first,
                                     warp.ballot(own % 3 == 0),
                                     2 * warp.any(own % 29 == 0) + warp.all(own % 29 != 1),
                                     warp.sum(own),
                                     warp.reduce(own, [](int a, int b) { return std::max(a, b); }),
                                     warp.inclusive_scan(own, last_odd)};
  });
  for (int i = 0; i < 2 * size; ++i) {
    const int position = i % size, lane = position % 32, count = std::min(32, size - (position - lane));
    const std::vector<int> all = x[i / size].slice(position - lane, position - lane + count).to_vector();
    Index ballot = 0, scanned = all[0];
    for (int k = 0; k < count; ++k) ballot |= Index{all[k] % 3 == 0} << k;
    for (int k = 1; k <= lane; ++k) scanned = all[k] % 2 != 0 ? all[k] : scanned;
    const int votes = 2 * std::ranges::any_of(all, [](int v) { return v % 29 == 0; }) +
                      std::ranges::all_of(all, [](int v) { return v % 29 != 1; });
    REQUIRE(got(i / size, position) == std::array<Index, 8>{position, count, all[(lane + 3) % count], ballot, votes,
                                                            std::reduce(all.begin(), all.end()), std::ranges::max(all),
                                                            scanned});
  }
}

TEST_CASE("warps go their own ways between barriers") {
  const kc::Array<int, 2> got(3, 32);
  kc::parallel_groups({1, 1}, {6, 16}, [=](Thread<2> t) {
    const Warp warp = t.warp();
    const auto slots = t.shared<int>(3, 32)[warp.index()];
    int value = static_cast<int>(warp.lane());
    while (!warp.all(value > 10 * warp.index())) {  // It turns the values round by one lane on each trip.
      slots[warp.lane()] = value + 1;
      warp.sync();
      value = slots[(warp.lane() + 1) % 32];
      warp.sync();
    }
    t.sync();
    if (t.position() < 32) value = warp.sum(value);
    got(warp.index(), warp.lane()) = value;
  });
  for (int lane = 0; lane < 32; ++lane) {
    CHECK(got(0, lane) == 32 * 33 / 2);
    CHECK(got(1, lane) == (lane + 11) % 32 + 11);
    CHECK(got(2, lane) == (lane + 21) % 32 + 21);
  }
}

TEST_CASE("a lane that fails leaves nobody waiting") {
  const int bad = GENERATE(3, 40);
  const kc::Array<int> table(8), out(64);
  const auto launch = [=] {
    kc::parallel_groups(1, 64, [=](Thread<1> t) {
      int total = 0;
      for (int round = 0; t.warp().any(round <= t.warp().index()); ++round)
        total += table[t.position() == bad ? 8 : round];
      out[t.position()] = t.sum(total);
    });
    kc::sync();
  };
  CHECK_THROWS_AS(launch(), kc::BoundsError);
}

TEST_CASE("a shuffle from a lane that the warp lacks is a fault") {
  const kc::Array<int> out(40);
  const auto launch = [=] {
    kc::parallel_groups(1, 40, [=](Thread<1> t) { out[t.position()] = t.warp().shuffle(1, 8); });
    kc::sync();
  };
  CHECK_THROWS_AS(launch(), kc::BoundsError);
}

TEMPLATE_TEST_CASE("atomics set, clear and flip bits", "", std::uint8_t, std::int16_t, std::uint32_t, std::int64_t) {
  using T = TestType;
  constexpr int bits = 8 * sizeof(T);
  const kc::Array<T> words = kc::array<T>({0, static_cast<T>(-1), 0, 0});
  const kc::Array<int> firsts(1);
  kc::parallel_for(3 * (bits - 1), [=](int i) {
    const auto bit = static_cast<T>(std::uint64_t{1} << i % (bits - 1));
    if ((kc::atomic_or(words[0], bit) & bit) == 0) kc::atomic_add(firsts[0], 1);
    kc::atomic_and(words[1], static_cast<T>(~bit));
    kc::atomic_xor(words[2], bit);
    kc::atomic_store(words[3], 7);
  });
  const auto top = static_cast<T>(std::uint64_t{1} << (bits - 1));
  CHECK(words.to_vector() == std::vector<T>{static_cast<T>(~top), top, static_cast<T>(~top), 7});
  CHECK(firsts[0] == bits - 1);
}

TEST_CASE("atomic_add takes short floats, vectors and complex numbers") {
  const kc::Array<kc::half> halves(3);
  const kc::Array<kc::bfloat16> brains(3);
  const kc::Array<kc::Vec<int, 2>> vectors(1);
  const kc::Array<std::complex<double>> numbers(1);
  kc::parallel_for(300, [=](int i) {
    kc::atomic_add(halves[i % 3], kc::half(0.5F));
    kc::atomic_add(brains[i % 3], kc::bfloat16(2));
    kc::atomic_add(vectors[0], {1, i});
    kc::atomic_add(numbers[0], {0.25, -1});
  });
  CHECK(halves.to_vector() == std::vector(3, kc::half(50)));
  CHECK(brains.to_vector() == std::vector(3, kc::bfloat16(200)));
  CHECK(vectors[0] == kc::Vec<int, 2>{300, 299 * 150});
  CHECK(numbers[0] == std::complex<double>(75, -300));
}

TEST_CASE("a value passes from ticket to ticket through atomic_store, atomic_load and fence") {
  if (std::getenv("KERNELC_CHECK")) return skip("the checker takes plain accesses around a fence for races");
  const kc::Array<int> tickets(1), ready(50), totals(50);
  kc::parallel_for(50, [=](int) {
    const int own = kc::atomic_add(tickets[0], 1);
    while (own > 0 && kc::atomic_load(ready[own - 1]) == 0) {
    }
    kc::fence();
    totals[own] = own + (own > 0 ? totals[own - 1] : 0);
    kc::fence();
    kc::atomic_store(ready[own], 1);
  });
  CHECK(totals[49] == 49 * 25);
}
