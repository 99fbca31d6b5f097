// Launches large enough for the bodies that a device tunes to their shapes, at sizes that leave ragged edges.
#include <bit>
#include <climits>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

template <class T>
kc::Array<T, 2> matrix(int rows, int columns) {
  const auto values = scrambled(rows * columns);
  kc::Array<T, 2> result(rows, columns);
  std::ranges::copy(values, &result(0, 0));
  return result;
}

int fold_halves(const int* values, int t, int n) {
  if (n == 1) return values[0];
  const int h = n / 2;
  return t < h ? fold_halves(values, t, h) - fold_halves(values + h, t, h) : 3 * fold_halves(values + h, t - h, h);
}

}  // namespace

TEST_CASE("pow with a constant exponent keeps its special values under fast_math") {
  const kc::Array<double> x = kc::array(std::vector{0.0, -0.0, 4.0, -4.0, 0.25, HUGE_VAL, -HUGE_VAL, double{NAN}});
  const auto powers = [=](int i) {
    return std::array{std::pow(x[i], 3.0), std::pow(x[i], -2.0), std::pow(x[i], 0.5), std::pow(x[i], -1.5),
                      std::pow(x[i], 0.0)};
  };
  const auto got = kc::generate(x.size(), powers, {.fast_math = true}).to_vector();
  for (int i = 0; i < x.size(); ++i)
    for (std::size_t k = 0; k < got[i].size(); ++k)
      CHECK((std::isnan(powers(i)[k])
                 ? std::isnan(got[i][k])
                 : std::abs(got[i][k] - powers(i)[k]) <= 1e-15 * std::min(std::abs(powers(i)[k]), 1e3) ||
                       got[i][k] == powers(i)[k]));
}

TEST_CASE("a fault in a loop that has the lanes names its launch index") {
  const auto a = matrix<int>(2, 100);
  const kc::Array<int> out(2);
  const auto sum = [=](int i) {
    int total = 0;
    for (int k = 0; k < a.extent(1) + 5 * i; ++k) total += a(i, k);
    out[i] = total;
  };
  CHECK_THAT(fault_of<kc::BoundsError>(2, sum), contains("index 100 is outside") && contains("launch index (1)"));
}

TEST_CASE("of two checks that fail in neighbouring trips, the one in the earlier trip is reported") {
  for (const int length : {4, 18, 70, 130}) {
    CAPTURE(length);
    const auto from = counting<int>(length + 2);
    const kc::Array<int> to(length);
    const int n = 200, shift = length % 4 / 2;
    const std::string first = "index " + std::to_string(length) + " is outside 'to'";
    const auto add = [=](int) {
      for (int k = 0; k < n; ++k) {
        const int value = from[k];
        to[k] += value;
      }
    };
    CHECK_THAT(fault_of<kc::BoundsError>(1, add), contains(first));
    const auto in_place = [=](int) {
      for (int k = 0; k < n; ++k) {
        const int value = from[k + shift];
        from[k] = value;
        to[k] = value;
      }
    };
    CHECK_THAT(fault_of<kc::BoundsError>(1, in_place), contains(first));
  }
}

TEST_CASE("narrow elements are gathered from a view that starts anywhere in a word") {
  const auto places = scrambled(1000);
  const auto check_gathers = [&](const auto& all) {
    for (int first = 0; first < 4; ++first) {
      const auto table = all.slice(first, first + 97);
      const auto walk = [=](int i) {
        auto at = static_cast<unsigned>(places[i]);
        for (int k = 0; k < 40; ++k) at = at * at + (at >> 7);  // Enough work for lanes to pay.
        return table[at % 97];
      };
      check_against_host(walk, 1000);
    }
  };
  check_gathers(counting<std::int8_t>(100));
  check_gathers(counting<short>(100));
}

TEST_CASE("an array that reuses a freed one's memory starts as zeros") {
  for (const int count : {20000, 20001, 1 << 20, (1 << 20) - 5}) {
    const kc::Array<int> a(count);
    CHECK(std::ranges::count(a.host_span(), 0) == count);
    std::ranges::fill(a.host_span(), 1);
  }
}

TEST_CASE("rows that share their loads give what each gives alone") {
  const auto a = matrix<float>(139, 45), b = matrix<float>(45, 251);
  check_against_host(139, 251, [=](int i, int j) {
    float sum = 0.1F;
    for (int k = 0; k < a.extent(1); ++k) sum += a[i][k] * b[k][j];
    return sum;
  });
  const auto image = matrix<int>(523, 419);
  check_against_host(523, 419, [=](int y, int x) {
    int sum = 0;
    for (int dy = -2; dy <= 2; ++dy)
      for (int dx = -1; dx <= 1; ++dx) sum = 3 * sum + image(std::clamp(y + dy, 0, 522), std::clamp(x + dx, 0, 418));
    return sum;
  });
  const auto x = scrambled(419);
  check_against_host([=](int i) { return std::inner_product(x.begin(), x.end(), image[i].begin(), 0); }, 523);
}

TEST_CASE("neighbouring elements of each size are transposed") {
  const auto check = []<class T>(T) {
    const auto a = matrix<T>(611, 597);
    check_against_host(597, 611, [=](int i, int j) { return a[j][i]; });
    const auto row = a[0];
    check_against_host([=](int i) { return std::array{row[3 * i + 2], row[3 * i], row[3 * i + 1]}; });
    check_against_host([=](int i) { return std::array{a(i, 4), a(i, 3), a(i, 2), a(i, 1), a(i, 0), a(i, 6), T(i)}; });
  };
  check(std::int8_t{});
  check(float{});
  check(double{});
}

TEST_CASE("neighbouring accesses keep their order among those that may touch the same elements") {
  const auto work = [](kc::Array<int, 2> a, kc::Array<int, 2> b, int i, int k) {
    a(i, 0) = a(i, 1) + 1;
    a(i, 2) = a(i, 0) * a(i, k);
    b(i, 3) += 5;
    a(i, 1) = a(i, 3) - a(i, 2);
    a(i, k) += 7;
    a(i, 3) = b(i, 1);
  };
  const int k = GENERATE(0, 1, 2);
  const bool same = GENERATE(false, true);
  const auto a = matrix<int>(size, 4), b = same ? a : a.copy(), c = a.copy(), d = same ? c : c.copy();
  kc::parallel_for(size, [=](int i) { work(a, b, i, k); });
  for (int i = 0; i < size; ++i) work(c, d, i, k);
  CHECK(a.to_vector() == c.to_vector());
  CHECK(b.to_vector() == d.to_vector());
}

TEST_CASE("a load sees an earlier store, though each has a neighbour between them") {
  const auto a = matrix<int>(size, 4);
  check_against_host([=](int i) {
    a(i, 1) = i + 1000;
    a(i, 2) = a(i, 0) * 3;
    return a(i, 1);
  });
}

TEST_CASE("a short last axis gives the same when it is unrolled, and its faults still name it") {
  const int width = GENERATE(3, 8);
  const auto a = matrix<int>(11003, 8).slice<1>(0, width);
  const kc::Const<int> n = width == 3 ? 2 : 8;
  check_against_host(11003, width,
                     [=](int i, int t) { return fold_halves(&a[i][0], t % n, n) + a.at_or(9, i - 1, t); });
  const auto past_the_end = [=] {
    kc::parallel_for(a.shape(), [=](int i, int t) { a(i, t + (i == 7000)) = 0; });
    kc::sync();
  };
  CHECK_THROWS_WITH(past_the_end(), contains("launch index (7000, " + std::to_string(width - 1) + ")"));
}

TEST_CASE("sums into a few bins lose nothing, whatever the view of them") {
  const auto x = scrambled(50021);
  const auto counts = counting<int>(2 * 201);
  const auto reversed = counts.slice(2 * 201 - 1, -1, -2);
  const kc::Array<double> total(1);
  std::vector<int> expected = counts.to_vector();
  const auto add_all = [=](int shift) {
    kc::parallel_for(x.size(), [=](int i) {
      kc::atomic_add(reversed[x[i] + shift], i % 3);
      if (x[i] > 0) kc::atomic_add(total[0], 0.5);
    });
    kc::sync();
  };
  add_all(100);
  for (int i = 0; i < x.size(); ++i) expected[2 * (100 - x[i]) + 1] += i % 3;
  CHECK(counts.to_vector() == expected);
  CHECK(total[0] == 0.5 * double(std::ranges::count_if(x, [](int value) { return value > 0; })));
  CHECK_THROWS_WITH(add_all(101), contains("index 201 is outside 'reversed'"));
}

TEST_CASE("atomics whose old values are used still hand each out once") {
  const kc::Array<int> next(1), taken(20011);
  kc::parallel_for(taken.size(), [=](int) { taken[kc::atomic_add(next[0], 1)] += 1; });
  CHECK(taken.to_vector() == std::vector(taken.size(), 1));
}

TEST_CASE("indices that wrap, clamp or change sign part of the way along a row") {
  const auto x = scrambled(700);
  const int start = GENERATE(0, -150, INT_MAX - 200, INT_MIN + 90);
  check_against_host(3, 611, [=](int row, int k) {
    const auto wide = static_cast<unsigned>(start) + static_cast<unsigned>(k);
    const auto rising = static_cast<int>(wide), falling = static_cast<int>(wide - 2U * k);
    return std::array<std::int64_t, 12>{rising,
                                        falling,
                                        wide * 0x1000000U,
                                        static_cast<std::int8_t>(k * 128 + row),
                                        std::clamp(rising, -100, 300),
                                        std::min(wide, 280U),
                                        std::max(rising, falling),
                                        rising < 0,
                                        wide <= 0x80000000U,
                                        static_cast<std::int64_t>(std::uint64_t{wide} << 60),
                                        k > 400 ? x[k - 401] : x[699 - k],
                                        x[static_cast<std::uint8_t>(k)]};
  });
}

TEST_CASE("a launch that outgrows the cache fills whole lines, aligned or not") {
  if (kc::Device().name() != "cpu") return kc::test::skip("only the cpu device has streaming stores");
  constexpr int rows = 1101, columns = 403;
  const auto a = matrix<float>(4 * rows, 4 * columns);
  const int skipped = GENERATE(0, 1, 4);
  const auto out = kc::Array<float>(rows * columns * 16 + 4)
                       .slice(skipped, skipped + rows * columns * 16)
                       .reshape(rows, columns * 16);
  kc::parallel_for({rows, columns}, [=](int y, int x) {
    for (int k = 0; k < 16; ++k) out(y, 16 * x + k) = a(4 * y + k / 4, 4 * x + k % 4);
  });
  const float *from = &a(0, 0), *to = &out(0, 0);
  int wrong = 0;
  for (int i = 0; i < rows * columns * 16; ++i)
    wrong += to[i] != from[(i / 16 / columns * 4 + i % 16 / 4) * 4 * columns + i / 16 % columns * 4 + i % 4];
  CHECK(wrong == 0);
}

TEST_CASE("a recurrence along rows that crowd the cache keeps its order") {
  constexpr int rows = 37, columns = 1024;
  const int length = columns - GENERATE(0, 21);
  const auto a = matrix<float>(rows, columns);
  const kc::Array<float, 2> got(rows, columns), expected(rows, columns);
  const auto smooth = [=](const kc::Array<float, 2>& to, int i) {
    float level = 0;
    for (int k = 0; k < length; ++k) to(i, k) = level = level / 2 + a(i, k);
  };
  kc::parallel_for(rows, [=](int i) { smooth(got, i); });
  for (int i = 0; i < rows; ++i) smooth(expected, i);
  CHECK(got.to_vector() == expected.to_vector());
}

TEST_CASE("sums of products of shorts wrap as the lanes' own would") {
  const int length = GENERATE(18, 67, 200);
  const kc::Array<short, 2> a(3, length);
  a.fill(SHRT_MIN);
  a(1, 1) = SHRT_MAX;
  const auto energy = [=](int i) {
    unsigned total = 0;
    for (int k = 0; k < length; ++k) total += a(i, k) * a(i, k);
    return total;
  };
  CHECK(kc::generate(3, energy).to_vector() == std::vector{energy(0), energy(1), energy(2)});
}

TEST_CASE("the bits that a loop packs wrap round the word") {
  const int first = GENERATE(0, 5), end = GENERATE(20, 100);
  const auto a = matrix<std::uint8_t>(2, 100);
  const auto pack = [=](int i) {
    unsigned bits = 0;
    for (int k = first; k < end; ++k) bits |= unsigned{a(i, k) % 8 == 0} << k;
    return bits;
  };
  std::vector<unsigned> expected(2);
  for (int i = 0; i < 2; ++i)
    for (int k = first; k < end; ++k) expected[i] |= unsigned{a(i, k) % 8 == 0} << k % 32;
  CHECK(kc::generate(2, pack).to_vector() == expected);
}

TEST_CASE("a row that is updated in place keeps the order of its trips, at every distance") {
  constexpr int columns = 300, distances = 70;
  const int direction = GENERATE(1, -1);
  const auto update = [=](const kc::Array<unsigned, 2>& rows, int i) {
    const int distance = direction * i;
    for (int k = distances; k < columns - distances; ++k) rows(i, k) = 3 * rows(i, k) + rows(i, k + distance);
    for (int k = columns - distances; k >= distances; --k) rows(i, k + distance) ^= rows(i, k) >> 1;
    for (int k = 0; k < columns - 2 * distances; ++k) std::swap(rows(i, k), rows(i, columns - 1 - i - k));
    for (int k = 0; k < columns; ++k) rows(i, k) += rows(i, 3 * i);
  };
  const auto got = matrix<unsigned>(distances, columns), expected = matrix<unsigned>(distances, columns);
  kc::parallel_for(distances, [=](int i) { update(got, i); });
  for (int i = 0; i < distances; ++i) update(expected, i);
  CHECK(got.to_vector() == expected.to_vector());
}

TEST_CASE("the place of an extreme is the loop's own among ties, zeros and NaNs") {
  const int length = GENERATE(19, 100, 333);
  const kc::Array<float, 2> a(3, length);
  for (int k = 0; k < length; ++k) {
    a(0, k) = k % 7 == 3 ? NAN : static_cast<float>(k % 11);
    a(1, k) = k % 5 < 2 ? -1.0F : k % 2 == 0 ? 0.0F : -0.0F;
    a(2, k) = k == 0 ? NAN : static_cast<float>(k);
  }
  const auto places = [=](int i) {
    float top = a(i, 0), least = a(i, 0);
    int first = 0, last = 0, match = -1;
    for (int k = 1; k < length; ++k) {
      const float x = a(i, k);
      if (x > top) top = x, first = k;
      if (x <= least) least = x, last = k;
      if (x == 4) match = k;
    }
    return std::array{first, last, match, std::bit_cast<int>(top), std::bit_cast<int>(least)};
  };
  CHECK(kc::generate(3, places).to_vector() == std::vector{places(0), places(1), places(2)});
}

TEST_CASE("a narrow counter wraps if its bound is past its type") {
  const int end = GENERATE(255, 256, 300);
  const auto a = matrix<unsigned>(2, 256);
  const auto total = [=](int i) {
    unsigned sum = 0, trips = 0;
    for (std::uint8_t k = 0; k < end; ++k) {  // NOLINT(bugprone-too-small-loop-variable)
      sum += a(i, k) * k;
      if (++trips == 600) break;
    }
    return sum;
  };
  CHECK(kc::generate(2, total).to_vector() == std::vector{total(0), total(1)});
}

TEST_CASE("a short loop that stores to one place leaves its last trip's value there") {
  const int length = GENERATE(1, 9, 15);
  const auto a = matrix<std::uint8_t>(size, 40);
  const kc::Array<std::uint8_t> records(13 * size);
  const kc::Array<int> sums(size);
  kc::parallel_for(size, [=](int i) {
    std::uint8_t* bytes = &records[0];
    int sum = 0;
    for (int k = 0; k < std::min(length, 13); ++k) {
      sum += a(i, k);
      bytes[i * 13 + 1] = a(i, k);
    }
    sums[i] = sum;
  });
  for (int i = 0; i < size; ++i) REQUIRE(records[i * 13 + 1] == a(i, std::min(length, 13) - 1));
}
