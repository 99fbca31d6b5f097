#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

/// One stage of a bitonic sort, as a recursion with a barrier in it.
void bitonic_merge(kc::Thread<1> t, kc::Array<int> values, int count, int run) {
  if (count < 2) return;
  const kc::Index own = t.local(0), other = own ^ (count / 2);
  if (own < other && (values[own] > values[other]) == ((own & run) == 0)) std::swap(values[own], values[other]);
  t.sync();
  bitonic_merge(t, values, count / 2, run);
}

}  // namespace

TEST_CASE("each thread of each group runs once, and knows where it is") {
  const auto group = GENERATE(kc::Shape<3>{2, 3, 5}, kc::Shape<3>{1, 16, 1}, kc::Shape<3>{4, 8, 32});
  const kc::Array<kc::Index, 3> seen(2 * group[0], group[1], 3 * group[2]);
  kc::parallel_groups({2, 1, 3}, group, [=](auto& t) {
    seen(t.global(0), t.global(1), t.global(2)) += 1 + t.position() + t.size() * (3 * t.group(0) + t.group(2));
  });
  std::vector<kc::Index> values = seen.to_vector(), expected(values.size());
  CHECK(seen(group[0], 0, group[2] - 1) == 3 * group[0] * group[1] * group[2] + group[2]);
  std::ranges::sort(values);
  std::iota(expected.begin(), expected.end(), 1);
  CHECK(values == expected);
}

TEST_CASE("a tiled product carries its sums over the barriers of a loop") {
  const kc::Const<int> tile = GENERATE(5, 16);
  constexpr int m = 21, n = 35, depth = 19;
  const auto a = scrambled(m * depth).reshape(m, depth), b = scrambled(depth * n).reshape(depth, n);
  const kc::Array<int, 2> c(m, n);
  kc::parallel_groups({(m + tile - 1) / tile, (n + tile - 1) / tile}, {tile, tile}, [=](kc::Thread<2> t) {
    const auto left = t.shared<int>(tile, tile), right = t.shared<int>(t.extent(0), t.extent(1));
    const kc::Index y = t.local(0), x = t.local(1);
    int sum = 0;
    for (int k = 0; k < a.extent(1); k += tile) {
      left[y][x] = a.at_or(0, t.global(0), k + x);
      right[y][x] = b.at_or(0, k + y, t.global(1));
      t.sync();
      for (int i = 0; i < tile; ++i) sum += left[y][i] * right[i][x];
      t.sync();
    }
    if (t.global(0) < m && t.global(1) < n) c(t.global(0), t.global(1)) = sum;
  });
  std::vector<int> expected(c.size());
  for (int i = 0; i < m * n; ++i)
    for (int k = 0; k < depth; ++k) expected[i] += a(i / n, k) * b(k, i % n);
  CHECK(c.to_vector() == expected);
}

TEST_CASE("private arrays, pointers and swapped variables outlive a barrier") {
  const auto x = scrambled(3 * 13);
  const kc::Array<int> out(x.size());
  const auto work = [=](int i, kc::Index trips, auto wait) {
    int table[5]{}, low = x[i], high = i;
    const int* chosen = low > 0 ? &table[i % 5] : &x[i / 2];
    for (int k = 0; k < trips; ++k) {
      table[(i + k) % 5] += low;
      wait();
      std::swap(low, high);
    }
    wait();
    return *chosen + 7 * low - high;
  };
  kc::parallel_groups(
      3, 13, [=](kc::Thread<1> t) { out[t.global(0)] = work(int(t.global(0)), 3 + t.group(0), [&] { t.sync(); }); });
  for (int i = 0; i < x.size(); ++i) CHECK(out[i] == work(i, 3 + i / 13, [] {}));
}

TEST_CASE("threads may part after their last barrier, and meet before the next") {
  const auto x = scrambled(4 * 20);
  const kc::Array<int> out(x.size()), expected(x.size());
  const auto work = [=](kc::Array<int> to, kc::Index group, kc::Index i, auto wait) {
    for (int k = 0; k < x.size(); ++k) {
      wait();
      if (k > group) break;
      if (k % 2 == 0) {
        wait();
        if (x[i] > 30) {
          to[i] += 100;
          if (x[i] % 2) continue;
        }
        to[i] += 10;
      }
      to[i] += 1;
    }
    if (group != 2) {
      wait();
      if (x[i] < 0) return;
    }
    to[i] *= 3;
  };
  kc::parallel_groups(4, 20, [=](kc::Thread<1> t) { work(out, t.group(0), t.global(0), [&] { t.sync(); }); });
  for (int i = 0; i < x.size(); ++i) work(expected, i / 20, i, [] {});
  CHECK(out.to_vector() == expected.to_vector());
}

TEST_CASE("a group sums, reduces and shuffles") {
  struct Peak {
    double value;
    short at;
  };
  const int width = GENERATE(1, 7, 32, 96);
  const auto x = scrambled(2 * width).reshape(2, width);
  const kc::Array<kc::Index, 3> out(2, width, 4);
  kc::parallel_groups(2, width, [=](kc::Thread<1> t) {
    const auto own = out[t.group(0)][t.local(0)];
    const int value = x(t.group(0), t.local(0));
    const Peak peak{double(value), short(t.local(0))};
    own[0] = t.sum(value);
    own[1] = t.reduce(peak, [](Peak a, Peak b) { return b.value > a.value ? b : a; }).at;
    own[2] = kc::Index(t.shuffle(peak, (t.position() + 3) % t.size()).value);
    for (int left = std::abs(value); t.sum(left > 0) > 0; left /= 2) ++own[3];
  });
  for (int group = 0; group < 2; ++group) {
    const std::vector<int> row = x[group].to_vector();
    const unsigned widest = std::max(std::ranges::max(row), -std::ranges::min(row));
    for (int i = 0; i < width; ++i)
      CHECK(out[group][i].to_vector() ==
            std::vector<kc::Index>{std::reduce(row.begin(), row.end()), std::ranges::max_element(row) - row.begin(),
                                   row[(i + 3) % width], kc::Index(std::bit_width(widest))});
  }
}

TEST_CASE("atomics work on shared memory and on members") {
  struct Bin {
    int count;
    double least;
  };
  const auto x = scrambled(5 * 40);
  const kc::Array<Bin> bins(4);
  kc::parallel_groups(5, 40, [=](kc::Thread<1> t) {
    const auto own = t.shared<Bin>(4);
    if (t.local(0) < 4) own[t.local(0)] = {};
    t.sync();
    const int value = x[t.global(0)];
    kc::atomic_add(own[value & 3].count, 1);
    kc::atomic_min(own[value & 3].least, value);
    t.sync();
    if (t.local(0) >= 4) return;
    kc::atomic_add(bins[t.local(0)].count, own[t.local(0)].count);
    kc::atomic_min(bins[t.local(0)].least, own[t.local(0)].least);
  });
  for (int bin = 0; bin < 4; ++bin) {
    std::vector<int> values = x.to_vector();
    std::erase_if(values, [&](int value) { return (value & 3) != bin; });
    CHECK(bins[bin].count == std::ssize(values));
    CHECK(bins[bin].least == std::ranges::min(values));
  }
}

TEST_CASE("a recursion may wait for its group") {
  const auto x = scrambled(64);
  std::vector<int> expected = x.to_vector();
  std::ranges::sort(expected);
  kc::parallel_groups(1, 64, [=](kc::Thread<1> t) {
    for (int run = 2; run <= 64; run *= 2) bitonic_merge(t, x, run, run);
  });
  CHECK(x.to_vector() == expected);
}

TEST_CASE("a fault in one thread ends its group, and names the thread") {
  const auto x = counting<int>(96);
  const auto launch = [=](int bad) {
    kc::parallel_groups(3, 32, [=](kc::Thread<1> t) {
      const auto go_on = t.shared<int>(1);
      if (t.local(0) == 0) go_on[0] = 1;
      t.sync();
      while (go_on[0]) {
        t.sync();
        if (t.local(0) == 5) go_on[0] = x[t.global(0) == bad ? -1 : 0];
        t.sync();
      }
    });
    kc::sync();
  };
  CHECK_THROWS_WITH(launch(69), contains("index -1 is outside 'x'") && contains("launch index (69)"));
  CHECK_NOTHROW(launch(-1));
}

TEST_CASE("groups have the same limits on every device") {
  const kc::Array<int> ran(1);
  const auto launch = [=](kc::Index threads, kc::Const<int> words) {
    kc::parallel_groups(1, threads, [=](kc::Thread<1> t) {
      const auto tile = t.shared<int>(words);
      if (t.local(0) == 0) tile[ran[0]] = 1;
      t.sync();
      if (t.local(0) == t.size() - 1) ran[0] = tile[0];
    });
    kc::sync();
  };
  launch(0, 1);
  CHECK_THROWS_WITH(launch(1025, 1), contains("at most 1024 threads"));
  CHECK_THROWS_AS(launch(-1, 1), kc::ShapeError);
  CHECK_THROWS_AS(launch(4, 12289), kc::ShapeError);
  CHECK(ran[0] == 0);
  launch(1024, 12288);
  CHECK(ran[0] == 1);

  const auto nothing = [](auto) {};
  CHECK_THROWS_AS(kc::parallel_groups(kc::Index{1} << 60, 256, nothing), kc::ShapeError);
  CHECK_THROWS_WITH(kc::parallel_groups({1 << 30, 1 << 30}, {4, 2}, nothing), contains("number of threads"));
}
