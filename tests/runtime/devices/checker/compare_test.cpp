// A device beside the interpreter. Only a race can make them differ.
#include "tests/runtime/devices/checker/support.hpp"

using namespace kc::test;

TEST_CASE("the first element that differs is reported", "[compare]") {
  const auto a = counting<float>(5001);
  const int line = __LINE__ + 1;
  const auto shift = [=](int i) { a[i + 1] = std::exp(a[i] / 1000); };
  CHECK_THAT(finding_of([=] { kc::parallel_for(5000, shift); }), has_line(line) && has("of 'a' as") &&
                                                                     has("on " + kc::Device().name() + ", but as") &&
                                                                     has("give or take"));
}

TEST_CASE("a value that must be exact has no slack", "[compare]") {
  const auto a = counting<int>(201);
  CHECK_THAT(finding_of([=] { kc::parallel_for(200, [=](int i) { a[i + 1] = a[i]; }); }),
             has("on the interpreter, where launch index") && !has("give or take"));
}

TEST_CASE("what the promise leaves open may differ", "[compare]") {
  constexpr int n = 30000;
  const auto x = kc::generate(n, [](int i) { return kc::Rng(1, i).normal(); });
  const auto wave = kc::generate(n, [=](int i) { return (std::sin(x[i]) - std::tanh(x[i])) / std::log(x[i]); });
  const kc::Array<int> next(1), order(n);
  const kc::Array<float> total(1);
  CHECK_NOTHROW(kc::generate(n, [=](int i) { return int(std::exp(x[i]) * 1e7F) % 1000; }));
  CHECK_NOTHROW(kc::generate(n, [=](int i) { return x[i] / 3 + x[i] * x[i] + 1; }, {.fast_math = true}));
  CHECK_NOTHROW(kc::sum(n, [=](int i) { return x[i]; }));
  CHECK_NOTHROW(kc::parallel_for(n, [=](int i) { kc::atomic_add(total[0], x[i]); }));
  const auto append = [=](int i) {
    for (int k = 0; k < 2; ++k)
      if (i % 2 == k) order[kc::atomic_add(next[0], 1)] = i;
  };
  CHECK_NOTHROW(kc::parallel_for(n, append));
  CHECK(next[0] == n);
}

TEST_CASE("a compared launch takes effect once, and keeps its faults", "[compare]") {
  const auto a = counting<int>(4), reversed = a.slice(3, -1, -1);
  kc::parallel_for(2, [=](int i) { std::swap(a[i], reversed[i]); });
  CHECK(a.to_vector() == std::vector{3, 2, 1, 0});
  CHECK_THROWS_AS(finding_in([=](int i) { a[i] = 0; }), kc::BoundsError);
}
