#include <algorithm>
#include <thread>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

float total(kc::Array<const float> values) {
  float sum = 0;
  for (const float value : values) sum += value;
  return sum;
}

struct Cursor {
  kc::Array<float> row;
  int at;
};

}  // namespace

TEST_CASE("a row is a view wherever it goes") {
  const auto w = counting<float>(size * 5).reshape(size, 5), other = counting<float>(size * 3, 7).reshape(size, 3);
  check_against_host([=](int i) { return total(w[i]) + total(w.transpose()[i % 5]); });
  check_against_host([=](int i) {
    auto row = i % 3 ? w[i] : other[i];
    for (int step = 0; step < i % 4; ++step) row = step % 2 ? other[step] : w[step].slice(1, 4);
    return total(row);
  });
  check_against_host([=](int i) {
    const Cursor cursor{w[i], i % 5};
    const auto [first, second] = std::pair(cursor.row, other[i]);
    return first[cursor.at] + second[2];
  });
  check_against_host([=](int i) {
    const kc::Array<float> rows[]{w[i], other[i], w[0].slice(4, -1, -2)};
    return total(rows[i % 3]);
  });
  check_against_host([=](int i) { return total((i % 2 ? w : other)[i]); });
}

TEST_CASE("views have any strides") {
  const auto a = counting<int>(size * 6);
  for (const auto& view : {a.slice(0, size), a.slice(1, size * 6, 6), a.slice(size - 1, -1, -1)})
    check_against_host([=](int i) { return view[i]; });
  check_against_host([=](int i) { return a[size - 1 - i] + a[3 * i + 1] + a[5 * i] + a.reshape(6, size)(i % 6, i); });
  const kc::Array<int> out(size * 2);
  kc::parallel_for(size, [=](int i) { out[2 * size - 1 - i] = i + 1; });
  CHECK(out.slice(2 * size - 1, size - 2, -1).to_vector() == [] {
    auto expected = counting<int>(size, 1).to_vector();
    expected.push_back(0);
    return expected;
  }());
}

TEST_CASE("stencils are right at their edges, for any shape") {
  const auto [height, width] =
      GENERATE(std::pair(1, 1), std::pair(2, 70), std::pair(40, 3), std::pair(19, 21), std::pair(150, 131));
  const int h = height, w = width;
  const auto image = scrambled(h * w).reshape(h, w);
  check_against_host(h, w, [=](int y, int x) {
    int sum = 0;
    for (int dy = -2; dy <= 2; ++dy)
      for (int dx = -1; dx <= 1; ++dx)
        sum += image(std::clamp(y + dy, 0, h - 1), std::clamp(x + dx, 0, w - 1)) * (dx + 3 * dy);
    return sum;
  });
  check_against_host(h, w, [=](int y, int x) {
    if (y == 0 || x == w - 1) return image.at_or(-1, y + 1, x - 1);
    return image[y - 1][x + 1] + (x > 2 ? image[y][x - 3] : 1000) + (y + 1 < h ? image[y + 1][x] : 2000) + (x >= 40) +
           2 * (y <= 7);
  });
}

TEST_CASE("a launch of rank 4 visits each index once") {
  const auto shape = GENERATE(kc::Shape<4>{2, 3, 5, 70}, kc::Shape<4>{3, 50, 2, 3}, kc::Shape<4>{9000, 1, 2, 1},
                              kc::Shape<4>{2, 0, 2, 2});
  const kc::Array<int, 4> visits(shape);
  kc::parallel_for(shape, [=](auto a, int b, short c, unsigned d) { kc::atomic_add(visits(a, b, c, d), 1); });
  CHECK(visits.to_vector() == std::vector<int>(visits.size(), 1));
}

TEST_CASE("assign in a kernel works as if through a temporary") {
  const auto shuffle = [](kc::Array<int, 2> m, int how) {
    const auto flat = m.reshape(16), pairs = flat.slice(0, 16, 2);
    const kc::Array<int> targets[]{flat.slice(1, 16), flat.slice(0, 15), flat, pairs, m[1], flat.slice(2, 10)};
    const kc::Array<int> sources[]{
        flat.slice(0, 15), flat.slice(1, 16), flat.slice(15, -1, -1), flat.slice(3, 11), m[2], pairs.slice(7, -1, -1)};
    how < 6 ? targets[how].assign(sources[how]) : m.assign(how == 6 ? m.transpose() : m.transpose().slice(3, -1, -1));
  };
  const auto got = counting<int>(8 * 16).reshape(8, 4, 4), expected = got.copy();
  kc::parallel_for(8, [=](int i) { shuffle(got[i], i); });
  for (int i = 0; i < 8; ++i) shuffle(expected[i], i);
  CHECK(got.to_vector() == expected.to_vector());
}

TEST_CASE("arrays that overlap keep each index's order") {
  const auto twice = [](kc::Array<int> a, kc::Array<int> b) {
    kc::parallel_for(size, [=](int i) {
      const int before = b[i];
      a[i] = 5;
      a[i] = b[i] * 100 + before;
    });
  };
  const auto a = counting<int>(size), b = counting<int>(size);
  twice(a, b);
  CHECK(a[9] == 909);
  twice(b, b);
  CHECK(b[9] == 509);
  std::vector<int> memory(size, 9);
  twice(kc::wrap(std::span(memory)), kc::wrap(std::span(memory)));
  CHECK(memory[size - 1] == 509);
}

TEST_CASE("local arrays are private to an index") {
  const auto x = scrambled();
  for (const int length : {3, 40}) {
    const kc::Const n = length;
    check_against_host([=](int i) {
      const auto sorted = kc::local<int>(n);
      for (int k = 0; k < n; ++k) {
        int at = k;
        for (const int value = x[(i + k) % size]; (sorted[at] = value), at > 0 && sorted[at - 1] > value; --at)
          sorted[at] = sorted[at - 1];
      }
      return sorted[i % n];
    });
  }
}

TEST_CASE("fast_math and unchecked compute the same sums") {
  const auto w = counting<float>(size * 45).reshape(size, 45);
  const auto sum_of_row = [=](int i) { return total(w[i]); };
  check_against_host(sum_of_row, size, {.fast_math = true});
  check_against_host(sum_of_row, size, {.unchecked = true});
}

TEST_CASE("atomics lose no update") {
  constexpr int count = 20000;
  const kc::Array<int> ints(4);
  const auto reals = kc::array({0.0, 1e9, -1e9});
  const kc::Array<std::uint8_t> bytes(2);
  kc::parallel_for(count, [=](int i) {
    kc::atomic_add(ints[0], 2);
    kc::atomic_min(ints[1], -i);
    kc::atomic_add(ints[2], kc::atomic_cas(ints[3], 0, 1) == 0);
    kc::atomic_add(reals[0], 0.5);
    kc::atomic_min(reals[1], i + 3);
    kc::atomic_max(reals[2], i);
    kc::atomic_max(bytes[1], i % 200);
  });
  CHECK(ints.to_vector() == std::vector{2 * count, 1 - count, 1, 1});
  CHECK(reals.to_vector() == std::vector<double>{count / 2.0, 3, count - 1});
  CHECK(bytes.to_vector() == std::vector<std::uint8_t>{0, 199});
}

TEST_CASE("threads launch at once") {
  std::array<int, 4> last{};
  std::vector<std::thread> threads;
  for (int id = 0; id < 4; ++id)
    threads.emplace_back([id, &last] {
      const kc::Array<int> a(30000);
      for (int round = 0; round < 20; ++round) kc::parallel_for(a.size(), [=](int i) { a[i] += id + i; });
      last[id] = a[29999];
    });
  for (std::thread& thread : threads) thread.join();
  for (int id = 0; id < 4; ++id) CHECK(last[id] == 20 * (id + 29999));
}
