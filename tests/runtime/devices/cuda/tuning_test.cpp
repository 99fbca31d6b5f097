// The tunings of accesses, and reductions.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "tests/runtime/devices/cuda/tunings.hpp"
#include "tests/runtime/devices/cuda/workloads.hpp"

using namespace kc;
using namespace kc::test;

TEST_CASE("the workloads agree with the interpreter") {
  const auto x = numbers(1003), y = numbers(1004, 1);
  const auto matrix = numbers(9 * 132).reshape(9, 132);
  CHECK_SOURCE(compare([&](Options o) { return saxpy(3, x, y, o); }), uses_vectors && narrow);
  CHECK_SOURCE(compare([&](Options o) { return dot(x, y, o); }), uses_vectors);
  CHECK_SOURCE(compare([&](Options o) { return add_column(matrix.reshape(3, 3, 132), x, 2, o); }), uses_vectors);
  CHECK_SOURCE(compare([&](Options o) { return dense(matrix, x, y, o); }, true), warp_for_each);
  CHECK_SOURCE(compare([&](Options o) { return matmul(matrix, matrix.reshape(132, 9), o); }, true), !warp_for_each);
  CHECK_SOURCE(compare([&](Options o) { return histogram(numbers<std::uint8_t>(70001), o); }),
               privatised && uses_vectors);
  CHECK_SOURCE(compare([&](Options o) { return pack_lhs(matrix.slice<1>(0, 45), o); }), narrow && uses_vectors);
  CHECK_SOURCE(compare([&](Options o) { return blur(matrix, numbers(25).reshape(5, 5), o); }), narrow);
  compare([&](Options o) { return sedenion(numbers(48).reshape(3, 16), numbers(48, 1).reshape(3, 16), o); });
  compare([&](Options o) { return mandelbrot(20, o); });
  compare([&](Options o) { return nbody(x.slice(0, 70), y.slice(1, 71), x.slice(2, 72), o); });
}

// NVIDIA's exp and log are not glibc's, so the last digits may differ.
TEST_CASE("Black-Scholes is close to the interpreter's") {
  const auto y = numbers(1004, 1);
  const auto got = black_scholes(y, y, y, {.device = "cuda"}).to_vector();
  CHECK_SOURCE(last_source(), uses_vectors);
  const auto expected = black_scholes(y, y, y, {.device = "interpreter"}).to_vector();
  CHECK(std::ranges::equal(got, expected, [](float a, float b) { return std::abs(a - b) < 1e-4F; }));
}

TEST_CASE("packs need aligned rows, and leave the end of a row to single accesses") {
  const auto whole = numbers(5 * 24).reshape(5, 24);
  const auto scale = [](Array<float, 2> a) {
    return compare(
        [=](Options o) { return generate(a.shape(), [=](int y, int x) { return a(y, x) * float(x - y); }, o); });
  };
  CHECK_SOURCE(scale(whole), uses_vectors);
  CHECK_SOURCE(scale(whole.slice(4, -1, -1).slice<1>(4, 12)), uses_vectors);
  CHECK_SOURCE(scale(whole.slice<1>(1, 9)), !uses_vectors);
  CHECK_SOURCE(scale(whole.reshape(4, 30).slice<1>(0, 8)), !uses_vectors);

  const int width = GENERATE(1, 4, 7);
  const auto negate_part = [&](Options o) {
    const auto a = whole.copy();
    parallel_for({5, width}, [=](int y, int x) { a(y, x) = -a(y, x); }, o);
    return a;
  };
  CHECK_SOURCE(compare(negate_part), uses_vectors);
}

TEST_CASE("packs hold elements of any size up to 64 bytes") {
  const auto bytes = numbers<std::int8_t>(37);
  const auto wide = numbers<double>(37);
  const auto each = [](auto f) { return compare([=](Options o) { return generate(37, f, o); }); };
  CHECK_SOURCE(each([=](int i) { return bytes[i] > 0; }), contains("kc_vector<u8, 16>"));
  CHECK_SOURCE(each([=](int i) { return bytes[i] * wide[i]; }),
               contains("kc_vector<u8, 2>") && contains("kc_vector<double, 2>"));
  CHECK_SOURCE(each([=](int i) { return std::pair(float(wide[i]), i); }), contains("kc_vector<float, 4>"));
  CHECK_SOURCE(each([=](int i) { return std::array{wide[i], 1., 2., -wide[i]}; }), contains("kc_vector<double, 4>"));
  CHECK_SOURCE(each([=](int i) { return std::array{i, 1, 2}; }), !uses_vectors);
}

TEST_CASE("a pack begins where an element does") {
  const auto rows = generate(128, [](int i) { return std::array{i, 1, 2, 3, -i, 5, 6, 7}; }, {.device = "interpreter"});
  const auto column = [=](int k) {
    return compare([=](Options o) { return generate(128, [=](int i) { return rows[i][k]; }, o); });
  };
  CHECK_SOURCE(column(0), uses_vectors);
  CHECK_SOURCE(column(4), !uses_vectors);
}

TEST_CASE("an access stays out of a pack if moving it could be noticed") {
  const auto change = [](bool aliased, auto f) {
    return compare([=](Options o) {
      const auto a = numbers<int>(42), b = aliased ? a : numbers<int>(42, 0);
      parallel_for(a.size(), [=](int i) { f(a, b, i); }, o);
      return array(std::vector{a.to_vector()[0] + b[41], std::inner_product(&a[0], &a[0] + 42, &b[0], 0)});
    });
  };
  const auto store_then_load = [](Array<int> a, Array<int> b, int i) { a[i] = i, a[i] += b[i]; };
  CHECK_SOURCE(change(false, store_then_load), uses_vectors);
  CHECK_SOURCE(change(true, store_then_load), !uses_vectors);
  CHECK_SOURCE(change(true, [](Array<int> a, Array<int> b, int i) { a[i] *= b[i] + 1; }), uses_vectors);
  CHECK_SOURCE(change(false, [](Array<int> a, Array<int> b, int i) { a[i] = i, b[i] = a[i + b[i] / 100]; }),
               !uses_vectors);
  CHECK_SOURCE(change(false, [](Array<int> a, Array<int> b, int i) { b[i] > 4 && (a[i] = 1); }), !uses_vectors);

  const auto set_one_member = [](Options o) {
    const auto pairs = array(std::vector(9, std::pair(1, 2)));
    parallel_for(9, [=](int i) { pairs[i].second = i; }, o);
    return pairs;
  };
  CHECK_SOURCE(compare(set_one_member), !uses_vectors);
}

TEST_CASE("an offset from a pack or a total is not taken to be aligned") {
  struct Entry {
    std::array<std::uint8_t, 4> value;
    std::uint8_t tag;
  };
  std::array<Entry, 17> table{};
  for (int i = 0; i < 17; ++i) table[i].value[1] = static_cast<std::uint8_t>(i);
  const auto keys = numbers<int>(64, 0);
  const auto value = [=](int key) { return std::bit_cast<unsigned>(table[key].value); };
  CHECK_SOURCE(compare([=](Options o) { return generate(64, [=](int i) { return value(keys[i]); }, o); }),
               uses_vectors);
  const auto better = [=](int a, int b) { return value(a) < value(b) ? b : a; };
  compare([=](Options o) { return array({reduce(64, 0, better, [=](int i) { return keys[i]; }, o)}); });
}

TEST_CASE("a fault in a pack names its own index") {
  const auto divisors = numbers<int>(23, 1);
  const int bad = GENERATE(6, 22);
  divisors[bad] = 0;
  CHECK_THROWS_WITH(generate(23, [=](int i) { return 100 / divisors[i]; }, {.device = "cuda"}).to_vector(),
                    contains("launch index (" + std::to_string(bad) + ")"));
  CHECK_SOURCE(last_source(), uses_vectors);
}

TEST_CASE("offsets are narrow, in either direction, unless an array spans 2 GiB") {
  const auto huge = empty<std::int64_t>((Index{1} << 28) + 2);
  const auto reverse = [&](Index step) {
    const auto ends = huge.slice(step, -1, -step);
    parallel_for(2, [=](int i) { ends[i] = i + step; }, {.device = "cuda"});
    CHECK(generate(2, [=](int i) { return ends[1 - i]; }, {.device = "cuda"}).to_vector() ==
          std::vector{step + 1, step});
    return last_source();
  };
  CHECK_SOURCE(reverse(250'000'000), narrow);
  CHECK_SOURCE(reverse(huge.size() - 1), !narrow);
}

TEST_CASE("one index's neighbouring elements move at once, where they are aligned") {
  const auto whole = numbers(12 * 40).reshape(12, 40);
  const auto reverse_each_eight = [](Array<float, 2> a) {
    return compare([=](Options o) {
      const Array<float, 2> out(12, 32);
      const auto reverse = [=](int y, int x) {
        for (int k = 0; k < 8; ++k) out(y, 8 * x + k) = a(y / 2, 8 * x + 7 - k);
      };
      parallel_for({12, 4}, reverse, o);
      return out;
    });
  };
  CHECK_SOURCE(reverse_each_eight(whole), contains("const kc_vector<float, 8>") && contains("*(kc_vector<float, 8>*)"));
  CHECK_SOURCE(reverse_each_eight(whole.slice<1>(2, 34)), !uses_vectors);
  CHECK_SOURCE(reverse_each_eight(whole.reshape(480).slice(0, 396).reshape(12, 33)), !uses_vectors);
}

TEST_CASE("a run leaves alone what lies beside it, and what might notice its move") {
  const auto change = [](auto f) {
    return compare([=](Options o) {
      const auto a = numbers<int>(80);
      parallel_for(10, [=](int i) { f(a, 8 * i); }, o);
      return a;
    });
  };
  CHECK_SOURCE(
      change([](Array<int> a, int at) { a[at + 7] = a[at + 3] + a[at + 4] * a[at + 5] - a[at + 6] * a[at + 7]; }),
      contains("kc_vector<u32, 4>"));
  CHECK_SOURCE(change([](Array<int> a, int at) { a[at] = a[at + 1] = a[at + 3] = a[at + 4] = at; }), !uses_vectors);
  CHECK_SOURCE(change([](Array<int> a, int at) { a[at + 1] = a[at + 2] = a[at + 3] = a[at + 4] = at; }), !uses_vectors);
  const auto reads_back = [](Array<int> a, int at) {
    a[at] = a[at + 1] = a[at + 2] = a[at + 3] = at;
    a[at + 7] = a[at + (a[at + 6] & 3)];
  };
  CHECK_SOURCE(change(reads_back), !uses_vectors);
}

TEST_CASE("bins are kept in shared memory if they fit, and if nothing looks at them") {
  const auto keys = numbers<int>(3 * 999, 0).reshape(3, 999);
  const auto tally = [=](Index size, Index first, Index step) {
    return compare([=](Options o) {
      const auto all = numbers<double>(size), weights = all.slice(first, step > 0 ? size : -1, step);
      const Array<int> rows(3);
      const auto add = [=](int y, int x) { atomic_add(weights[keys(y, x)], x), atomic_add(rows[y], keys(y, x)); };
      parallel_for(keys.shape(), add, o);
      all[0] += rows[0] - 2 * rows[2];
      return all;
    });
  };
  CHECK_SOURCE(tally(1024, 0, 1), privatised && contains("kc_copy1"));
  CHECK_SOURCE(tally(60, 1, 3), privatised);
  CHECK_SOURCE(tally(1025, 0, 1), !privatised);
  CHECK_SOURCE(tally(17, 16, -1), !privatised);

  const auto take_tickets = [=](Options o) {
    const Array<int> next(17), total(1);
    parallel_for(999, [=](int i) { atomic_add(total[0], atomic_add(next[keys(0, i)], 1)); }, o);
    return total;
  };
  CHECK_SOURCE(compare(take_tickets), privatised && !contains("kc_copy1"));

  const Array<int> few(16);
  CHECK_THROWS_AS((parallel_for(999, [=](int i) { atomic_add(few[keys(0, i)], 1); }, {.device = "cuda"}), few[0]),
                  BoundsError);
  CHECK_SOURCE(last_source(), privatised);
}

TEST_CASE("a reduction visits each index once, whatever the shape") {
  const auto shape =
      GENERATE(Shape<4>{1, 1, 1, 1}, Shape<4>{3, 5, 1201, 1}, Shape<4>{700, 2, 3, 5}, Shape<4>{1, 2, 1, 9001});
  const auto hash = [](Index a, Index b, Index c, Index d) {
    return (a * 1009 + b * 101 + c * 11 + d + 1) * (a + b + 3 * c + d + 1);
  };
  const auto looping = [=](Index a, Index b, Index c, Index d) {
    Index rest = hash(a, b, c, d);
    while (rest % 3 == 0) rest /= 3;
    return rest;
  };
  compare([&](Options o) { return array({sum(shape, hash, o), sum(shape, looping, o)}); });
}

TEST_CASE("a float sum has the same bits in any order of blocks, aligned or not") {
  constexpr int count = 30011;
  const Array<float> aligned(count), shifted = Array<float>(count + 1).slice(1, count + 1);
  for (int i = 0; i < count; ++i) shifted[i] = aligned[i] = std::sin(float(i)) * float(i);
  const auto total = [=](Array<float> a) { return sum(count, [=](int i) { return a[i]; }, {.device = "cuda"}); };
  const float first = total(aligned);
  CHECK_SOURCE(last_source(), uses_vectors);
  CHECK(total(aligned) == first);
  CHECK(total(shifted) == first);
  CHECK_SOURCE(last_source(), !uses_vectors);

  // Some blocks have been counted by the time that the last one fails.
  CHECK_THROWS_WITH(total(aligned.slice(0, count - 1)), contains("launch index (30010)"));
  CHECK(total(aligned) == first);
}

TEST_CASE("a large total is joined without shared memory") {
  using Sums = std::array<double, 70>;
  const auto add = [](Sums a, const Sums& b) {
    std::ranges::transform(a, b, a.begin(), std::plus());
    return a;
  };
  const auto one = [](int i) {
    Sums sums{};
    sums[i % 70] = i;
    return sums;
  };
  CHECK_SOURCE(compare([=](Options o) { return array({reduce(500, Sums{}, add, one, o)}); }), !contains("__shared__"));
}

TEST_CASE("a recorded reduction is replayed on any stream, also after a fault") {
  const auto values = numbers<int>(9000, 1), total = numbers<int>(1);
  const Options options{.device = "cuda"};
  const auto divide = [=](int i) { return 1000 / values[i]; };
  const int expected = static_cast<int>(sum(9000, divide, {.device = "interpreter"}));
  const Graph graph([&] { sum_into(total, 9000, divide, options); });
  const Stream stream(options.device);
  for (const bool faults : {false, true, false}) {
    values[8999] = faults ? 0 : 1 + (8999 * 7919 + 13) % 17;
    total[0] = 0;
    if (faults) {
      CHECK_THROWS_AS((graph.replay(stream), kc::sync()), ArithmeticError);
      continue;
    }
    graph.replay(stream);
    CHECK(std::exchange(total[0], 0) == expected);
    graph.replay();
    CHECK(total[0] == expected);
  }
}

TEST_CASE("a shuffle works when arrays fill all of shared memory") {
  const auto reverse = [](Options o) {
    const Array<double> out(70);
    const auto group = [=](Thread<1> t) {
      const auto own = t.shared<int>(6144);
      const auto other = t.shared<short>(12288);
      const int i = static_cast<int>(t.position());
      own[i] = i, other[i] = short(-3 * i);
      out[i] = t.shuffle(i * 0.5, 69 - i) + t.shuffle(short(i), i ^ 1);
      t.sync();
      out[i] += own[69 - i] * other[i / 2];
    };
    parallel_groups(1, 70, group, o);
    return out;
  };
  CHECK_SOURCE(compare(reverse),
               contains("kc_exchange_borrowing(") && contains("__shfl_sync(threadIdx.x < 64 ? ~0u : 0x3fu"));
}
