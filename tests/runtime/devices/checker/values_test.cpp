// Uninitialised values and NaNs.
#include <kernelc/cuda.hpp>

#include <optional>

#include "tests/runtime/devices/checker/support.hpp"

#pragma GCC diagnostic ignored "-Wuninitialized"

using namespace kc::test;
using kc::Thread;

// NOLINTBEGIN(clang-analyzer-core.*): the mistakes are the point.

TEST_CASE("an uninitialised value is followed from its read to its use", "[found]") {
  const kc::Array<float> out(16);
  const int line = __LINE__;
  const auto half_set = [=](int i) {
    const auto scratch = kc::local<float>(2);
    scratch[0] = 1;
    const float value = scratch[i % 2];
    out[i] = 2 * value;
  };
  CHECK_THAT(finding_in(half_set), has("stored in element 1 of 'out', at launch index (1)") &&
                                       has("read from 'scratch'") && has_line(line + 4) && has_line(line + 5));
}

TEST_CASE("variables are checked though they have left memory", "[found]") {
  const kc::Array<int> out(16);
  const auto use = [=](int how) {
    return finding_in([=](int i) {
      int never, nor, some;
      if (i != 3) some = i;
      if (how == 0) out[i] = some;
      if (how == 1) out[i] = never - nor;
      if (how == 2) out[some] = 1;
      if (how == 3 && some > 0) out[i] = 1;
      if (how == 4) out[i] = i != 3 && some > 0 ? some + 1 : 0;
    });
  };
  CHECK_THAT(use(0), has("launch index (3)") && has("a variable that was never set"));
  CHECK_THAT(use(1), has("is stored"));
  CHECK_THAT(use(2), has("is used as an index"));
  CHECK_THAT(use(3), has("decides a branch"));
  CHECK(use(4).empty());
}

TEST_CASE("a local array is new on each trip, and a shared one for each group", "[found]") {
  const kc::Array<int> out(800);
  const int trips = 2;
  const auto stale = [=](int i) {
    for (int trip = 0; trip < trips + out[i]; ++trip) {
      const auto scratch = kc::local<int>(4);
      if (trip == 0) scratch[i % 4] = 0;
      out[i] = scratch[(i + out[i]) % 4];
    }
  };
  CHECK_THAT(finding_in(stale), has("uninitialised"));
  const auto count = [=](int clearing) {
    return finding_in_groups(100, [=](Thread<1> t) {
      const auto bins = t.shared<int>(8);
      if (t.group(0) < clearing) bins[t.local(0)] = 0;
      t.sync();
      kc::atomic_add(bins[t.local(0) / 2], 1);
    });
  };
  CHECK(count(100).empty());
  CHECK_THAT(count(99), has("goes into an atomic update, at launch index (792)"));
}

TEST_CASE("an array remembers what kernels and the host have written", "[found]") {
  const auto a = kc::empty<float>(16);
  const auto sum_of = [=](int count) { return finding_of([=] { kc::sum(count, [=](int i) { return a[i]; }); }); };
  CHECK_THAT(sum_of(1), has("read from 'a'"));
  kc::parallel_for(8, [=](int i) { a[i] = 1; });
  CHECK(sum_of(8).empty());
  CHECK_THAT(sum_of(9), has("by launch index (8)"));
  a.slice(8, 15).fill(0);
  CHECK(sum_of(15).empty());
  CHECK_THAT(sum_of(16), has("by launch index (15)"));

  for (int value = 0; value < 256; ++value) {
    const auto bytes = kc::array<std::uint8_t>({std::uint8_t(value)});
    REQUIRE(kc::sum(1, [=](int i) { return bytes[i]; }) == std::uint64_t(value));
  }
}

TEST_CASE("neighbouring bytes are initialised apart, whichever threads write them", "[found]") {
  constexpr int count = 100'003;
  const int skipped = GENERATE(0, 63, 64, 4097, count - 1);
  const auto a = kc::empty<std::uint8_t>(count);
  kc::parallel_for(count, [=](kc::Index i) {
    if (const kc::Index at = i * 7919 % count; at != skipped) a[at] = 1;
  });
  const auto sum_of = [](auto part) {
    return finding_of([=] { kc::sum(part.size(), [=](int i) { return part[i]; }); });
  };
  CHECK(sum_of(a.slice(0, skipped)).empty());
  CHECK(sum_of(a.slice(skipped + 1, count)).empty());
  CHECK_THAT(sum_of(a), has("by launch index (" + std::to_string(skipped) + ")"));
}

TEST_CASE("a byte that was partly initialised can become wholly so, or not at all", "[found]") {
  struct Record {
    std::uint8_t tag, low : 3, high : 5;
  };
  const auto a = kc::empty<Record>(16), blank = kc::empty<Record>(16);
  const kc::Array<int> out(16);
  const auto low_is_set = [=] { return finding_in([=](int i) { out[i] = a[i].low; }).empty(); };
  const auto high_is_set = [=] { return finding_in([=](int i) { out[i] = a[i].high; }).empty(); };
  CHECK(finding_in([=](int i) { blank[i].tag = 1, a[i].low = 1; }).empty());
  CHECK((low_is_set() && !high_is_set()));
  CHECK(finding_in([=](int i) { a[i].high = 1; }).empty());
  CHECK((low_is_set() && high_is_set()));
  CHECK(finding_in([=](int i) { a[i] = blank[i]; }).empty());
  CHECK((!low_is_set() && !high_is_set()));
}

TEST_CASE("a struct may be copied while it is partly uninitialised", "[found]") {
  struct Record {
    char tag;
    double later;
    unsigned low : 3, high : 7;
    std::optional<int> maybe;
  };
  const auto records = kc::generate(16, [](int i) {
    Record record;
    record.tag = 1;
    record.low = 2;
    if (i % 2) record.maybe = i;
    return record;
  });
  const auto copies = kc::empty<Record>(16);
  const kc::Array<double> out(16);
  CHECK(finding_in([=](int i) { copies[i] = records[15 - i]; }).empty());
  CHECK(finding_in([=, zeroed = kc::Array<Record>(16)](int i) { zeroed[i] = records[i]; }).empty());
  CHECK(finding_in([=](int i) { out[i] = copies[i].tag + copies[i].low + copies[i].maybe.value_or(0); }).empty());
  CHECK_THAT(finding_in([=](int i) { out[i] = copies[i].high; }), has("read from 'copies'"));
  CHECK_THAT(finding_in([=](int i) { copies[i].later = records[i].later; }), has("read from 'records'"));
}

TEST_CASE("a stored NaN is traced to the operation that made it", "[found]") {
  const auto a = counting<float>(16, -3);
  const kc::Array<float> out(16);
  const int line = __LINE__;
  const auto normalise = [=](int i) {
    const float ratio = a[i] / a[i];
    out[i] = std::exp(ratio) + 1;
  };
  CHECK_THAT(finding_in(normalise), has(std::to_string(line + 2) + ": 0 / 0 makes a NaN, at launch index (3)") &&
                                        has("stored in element 3 of 'out'") && has_line(line + 3));
  const auto constant = [=](int i) {
    const float zero = 0;
    out[i] = zero / zero;
  };
  CHECK_THAT(finding_in(constant), has("0 / 0 makes a NaN"));
}

TEST_CASE("a NaN is traced through totals, atomics, shared memory and 16 bits", "[found]") {
  const auto a = counting<float>(40000, -3);
  CHECK_THAT(finding_of([=] { kc::sum(a.size(), [=](int i) { return std::log(a[a.size() - 1 - i] + 2); }); }),
             has("log(") && has("launch index (39999)"));
  const kc::Array<float> out(16);
  CHECK_THAT(finding_in([=](int i) { kc::atomic_add(out[0], i % 2 ? INFINITY : -INFINITY); }), has("-inf + inf"));
  CHECK_THAT(finding_in_groups(1, [=](Thread<1> t) { out[t.local(0)] = t.sum(std::sqrt(a[t.local(0) + 2])); }),
             has("sqrt(-1) makes a NaN, at launch index (0)"));
  const kc::Array<kc::half> halves(16);
  const kc::Array<kc::bfloat16> brains(16);
  CHECK_THAT(finding_in([=](int i) { halves[i] = -kc::half(std::sqrt(a[i])); }), has("sqrt(-3)"));
  CHECK_THAT(finding_in([=](int i) { brains[i] = std::sqrt(a[i]); }), has("sqrt(-3)"));
}

TEST_CASE("a NaN that is discarded, was given or is asked for is no finding", "[found]") {
  const auto a = counting<float>(16, -3);
  const kc::Array<float> out(16);
  CHECK(finding_in([=](int i) { out[i] = std::fmax(std::sqrt(a[i]), 0.0F) + std::isnan(a[i] / a[i]); }).empty());
  CHECK(finding_in([=](int i) { out[i] = std::isnan(std::sqrt(a[i])) ? NAN : 1; }).empty());
  CHECK(finding_in([=](int i) { out[i] = out[i] * a[i] + 1; }).empty());
}

// NOLINTEND(clang-analyzer-core.*)

TEST_CASE("a checked launch sees GPU memory that the program shares, and the GPU sees its writes", "[shared]") {
  const kc::Stream stream(kc::Device("cuda"));
  const kc::Array<int> a = GENERATE(true, false) ? kc::Array<int>(4) : kc::empty<int>(4);
  kc::parallel_for(4, [=](int i) { a[i] = i; });
  for (int round = 0; round < 2; ++round) {
    const auto wrapped = kc::wrap_cuda(kc::device_pointer(a, stream), 4, stream);
    kc::parallel_for(4, [=](int i) { wrapped[i] += 10; });
  }
  kc::device_pointer(a, stream);
  CHECK(a.to_vector() == std::vector{20, 21, 22, 23});
}
