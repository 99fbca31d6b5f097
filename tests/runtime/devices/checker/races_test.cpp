#include "tests/runtime/devices/checker/support.hpp"

using namespace kc::test;
using kc::Thread;

TEST_CASE("a race names the element, both indices and both lines", "[found]") {
  const auto a = counting<int>(17);
  const int line = __LINE__;
  const auto shift = [=](int i) {
    const int next = a[i + 1];
    a[i] = next;
  };
  CHECK_THAT(finding_in(shift, {.name = "shift"}),
             has("race on element 1 of 'a' in kernel 'shift': launch index (1) writes it here, and launch index (0) "
                 "reads it") &&
                 has_line(line + 2) && has_line(line + 3));
}

TEST_CASE("a race in unrolled code names the line and the use of each access", "[found]") {
  const kc::Array<int> a(160);
  const int line = __LINE__;
  const auto step = [=](int i, int k) {
    a[8 * i + k] = 1;
    a[8 * i + k] = a[8 * i + k + 128 * (i == 3)];
    if (i == 5 && k == 7) a[159] = 2;
  };
  const auto unrolled = [=](int i) {
    [&]<int... k>(std::integer_sequence<int, k...>) { (step(i, k), ...); }(std::make_integer_sequence<int, 8>());
  };
  CHECK_THAT(finding_in(unrolled), has("race on element 159") && has("(5) writes it") && has("(3) reads it") &&
                                       has_line(line + 3) && has_line(line + 4));
}

TEST_CASE("writes race even if they agree, or are far apart", "[found]") {
  const kc::Array<int> a(100000);
  CHECK_THAT(finding_in([=](int) { a[0] = 0; }, {.device = "cpu"}), has("race"));
  CHECK_THAT(finding_of([=] { kc::parallel_for(kc::range(5, 100006), [=](int i) { a[i % 100000] = 1; }); }),
             has("(5)") && has("(100005)"));
  CHECK(finding_in([=](int i) { a[i + 1] += a[0]; }).empty());
}

TEST_CASE("a reader that later writes races with the other readers", "[found]") {
  const kc::Array<int> a(17);
  const int writer = GENERATE(0, 1, 15);
  CHECK_THAT(finding_in([=](int i) { a[i == writer ? 16 : i] = a[16]; }), has("race on element 16"));
}

TEST_CASE("views race where their bytes meet", "[found]") {
  const auto a = counting<float>(32);
  const auto copy = [](kc::Array<float> to, kc::Array<const float> from) {
    return finding_in([=](int i) { to[i] = from[i]; });
  };
  CHECK(copy(a.slice(0, 32, 2), a.slice(1, 32, 2)).empty());
  CHECK(copy(a, a).empty());
  CHECK_THAT(copy(a, a.slice(15, -1, -1)), has("race"));
  std::vector<float> memory(17);
  CHECK_THAT(copy(kc::wrap(std::span(memory)), kc::wrap(std::span(memory).subspan(1))), has("race"));

  const kc::Array<std::pair<char, short>> pairs(8);
  CHECK(finding_in([=](int i) { i % 2 ? void(pairs[i / 2].first = 1) : void(pairs[i / 2].second = 2); }).empty());
}

TEST_CASE("atomics race with plain accesses, but not with each other", "[found]") {
  const kc::Array<int> a(17);
  CHECK(finding_in([=](int i) { a[i] = kc::atomic_add(a[16], 1) + kc::atomic_max(a[16], i); }).empty());
  const auto peek = [=](int i) {
    kc::atomic_add(a[16], 1);
    if (i == 0) a[0] = a[16];
  };
  CHECK_THAT(finding_in(peek), has("updates it atomically") && has("reads it"));
}

TEST_CASE("a barrier orders the threads of one group only", "[found]") {
  const kc::Array<int> a(16), out(16);
  const auto exchange = [=](int groups, bool waits) {
    return finding_in_groups(groups, [=](Thread<1> t) {
      a[t.global(0)] = 1;
      if (waits) t.sync();
      out[t.global(0)] = a[groups * 8 - 1 - t.global(0)];
    });
  };
  CHECK(exchange(1, true).empty());
  CHECK_THAT(exchange(1, false), has("with no sync() between them"));
  CHECK_THAT(exchange(2, true), has("no sync() orders different groups"));
}

TEST_CASE("a barrier orders scattered accesses, and only those of the groups that reach it", "[found]") {
  constexpr int groups = 4, each = 500;
  const kc::Array<std::uint8_t> a(groups * 8 * each * 2);
  const auto hand_on = [=](int hasty) {
    return finding_in_groups(groups, [=](Thread<1> t) {
      const auto own = a.reshape(groups, 8, each, 2)[t.group(0)];
      for (int k = 0; k < each; ++k) own(t.local(0), k, 0) = 1;
      if (t.group(0) != hasty) t.sync();
      own(7 - t.local(0), each - 1, 0) += 1;
    });
  };
  CHECK(hand_on(-1).empty());
  CHECK_THAT(hand_on(2), has("with no sync() between them") && has("launch index (16)") && has("launch index (23)"));
}

TEST_CASE("groups whose elements are interleaved pass their barriers apart", "[found]") {
  constexpr int groups = 301;
  const kc::Array<int, 2> a(8, groups);
  const auto hand_on = [=](int hasty) {
    return finding_in_groups(groups, [=](Thread<1> t) {
      a(t.local(0), t.group(0)) = 1;
      for (int turn = 0; turn < 3; ++turn)
        if (t.group(0) % 3 == turn && t.group(0) != hasty) t.sync();
      a(7 - t.local(0), t.group(0)) += 1;
    });
  };
  CHECK(hand_on(-1).empty());
  CHECK_THAT(hand_on(GENERATE(1, groups - 1)), has("with no sync() between them"));
}

TEST_CASE("a group that reads an element and updates it atomically races with any other that uses it", "[found]") {
  const kc::Array<int> a(1), out(16);
  const int first = GENERATE(0, 1);
  const auto use = [=](int other) {
    return finding_in_groups(2, [=](Thread<1> t) {
      if (t.group(0) == first) out[t.global(0)] = a[0];
      t.sync();
      if (t.group(0) == first) kc::atomic_add(a[0], 1);
      t.sync();
      if (t.group(0) != first && other == 1) out[t.global(0)] = a[0];
      if (t.group(0) != first && other == 2) kc::atomic_add(a[0], 1);
    });
  };
  CHECK(use(0).empty());
  CHECK_THAT(use(1), has("different groups"));
  CHECK_THAT(use(2), has("different groups"));
}

TEST_CASE("shared memory needs a barrier before it is reused, and a shuffle is none", "[found]") {
  const kc::Array<int> out(800);
  const auto rotate = [=](int trips, bool waits) {
    return finding_in_groups(100, [=](Thread<1> t) {
      const auto tile = t.shared<int>(8);
      for (int trip = 0; trip < trips; ++trip) {
        tile[t.local(0)] = t.shuffle(trip, 0);
        t.sync();
        out[t.global(0)] += tile[7 - t.local(0)];
        if (waits) t.sync();
      }
    });
  };
  CHECK(rotate(3, true).empty());
  CHECK(rotate(1, false).empty());
  CHECK_THAT(rotate(3, false), has("race on 'tile'"));
}

TEST_CASE("a reduction's indices race, and its total is stored after them", "[found]") {
  const auto a = counting<long>(40000);
  CHECK_THAT(finding_of([=] { kc::sum(a.size(), [=](int i) { return ++a[i % 39999]; }); }), has("race"));
  CHECK(finding_of([=] { kc::sum_into(a.slice(1, 2), a.size(), [=](int i) { return a[i]; }); }).empty());
}

TEST_CASE("the checker keeps the checks of an unchecked launch", "[found]") {
  const kc::Array<int> a(8);
  CHECK_THROWS_AS(finding_in([=](int i) { a[i] = i; }, {.unchecked = true}), kc::BoundsError);
}

namespace {

/// Whether a race, an uninitialised value and a NaN are found.
std::array<bool, 3> which_are_found() {
  const kc::Array<float> out(16), unset = kc::empty<float>(16);
  return {!finding_in([=](int) { out[0] = 0; }).empty(), !finding_in([=](int i) { out[i] = unset[i] > 0; }).empty(),
          !finding_in([=](int i) { out[i] = std::sqrt(-1.0F * i); }).empty()};
}

}  // namespace

TEST_CASE("one check can be switched on", "[only-races]") {
  CHECK(which_are_found() == std::array{true, false, false});
}
TEST_CASE("one check can be switched off", "[no-races]") { CHECK(which_are_found() == std::array{false, true, true}); }

TEST_CASE("a bad value of KERNELC_CHECK is an error", "[bad-value]") {
  CHECK_THROWS_WITH(which_are_found(), has("KERNELC_CHECK is 'nan,yes': it takes"));
}

TEST_CASE("a warp's sync orders its own lanes, and no others", "[found]") {
  const kc::Array<int> out(64);
  const auto pass_on = [=](int distance, kc::Const<bool> syncs) {
    return finding_of([=] {
      kc::parallel_groups(1, 64, [=](Thread<1> t) {
        const auto slots = t.shared<int>(64);
        slots[t.position()] = 1;
        if (syncs) t.warp().sync();
        out[t.position()] = slots[t.position() ^ distance];
      });
    });
  };
  CHECK(pass_on(1, true).empty());
  CHECK_THAT(pass_on(1, false), has("race"));
  CHECK_THAT(pass_on(32, true), has("race"));
}
