// The tunings that give an index several threads, or a thread several indices.
#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/runtime/devices/cuda/tunings.hpp"

using namespace kc;
using namespace kc::test;

TEST_CASE("a warp shares out a long row") {
  const int length = GENERATE(63, 64, 101);
  const auto ints = numbers<int>(2 * 11 * length).reshape(2, 11, length);
  const auto statistics = [=](int plane, int row) {
    int sum = row, greatest = -100;
    for (const int value : ints[plane][row]) sum -= value * value, greatest = std::max(greatest, value + row);
    return std::pair(sum, greatest);
  };
  if (const auto source = compare([=](Options o) { return generate({2, 11}, statistics, o); }))
    CHECK(warp_for_each.match(*source) == (length >= 64));
}

TEST_CASE("a warp shares out a loop that includes its bound, or takes every other element") {
  const auto w = numbers<int>(Index{3} * 301).reshape(3, 301);
  const int last = GENERATE(299, 300);
  const auto sums = [=](int i) {
    int sum = 0, k = 1;
    for (int j = 0; j <= last; ++j) sum += w(i, j);
    for (; k < last; k += 2) sum += 3 * w(i, k);
    return sum + k;
  };
  CHECK_SOURCE(compare([=](Options o) { return generate(3, sums, o); }), warp_for_each);
}

TEST_CASE("a row stays with one thread if the order of its trips matters") {
  const auto w = numbers(3 * 70).reshape(3, 70);
  const auto fold = [=](bool fast_math, auto step) {
    const auto row = [=](int i) {
      float total = 1;
      for (int k = 0; k < w.extent(1); ++k) total = step(total, w(i, k));
      return total;
    };
    return compare([=](Options o) { return generate(3, row, o); }, fast_math);
  };
  CHECK_SOURCE(fold(true, std::plus()), warp_for_each);
  CHECK_SOURCE(fold(false, std::plus()), !warp_for_each);
  CHECK_SOURCE(fold(true, [](float total, float v) { return v - total; }), !warp_for_each);
  CHECK_SOURCE(fold(true, [](float total, float v) { return std::fmax(total + v, 0.f); }), !warp_for_each);
  CHECK_SOURCE(fold(true, [](float total, float v) { return total + (total > 9 ? -v : v); }), !warp_for_each);
}

TEST_CASE("a warp shares out a long loop if the launch is small") {
  const auto values = numbers<int>(300);
  const auto count_below = [=](int count, int trips) {
    const auto rank = [=](int i) {
      int below = 0;
      for (int k = 0; k < trips; ++k) below += values[k] < i % 9 ? 1 : 0;
      return below;
    };
    return compare([=](Options o) { return generate(count, rank, o); });
  };
  CHECK_SOURCE(count_below(70, 300), warp_for_each);
  CHECK_SOURCE(count_below(70, 255), !warp_for_each);
  CHECK_SOURCE(count_below(2049, 256), quarter_for_each);
  CHECK_SOURCE(count_below(16385, 256), !warp_for_each && !quarter_for_each);
}

TEST_CASE("the lanes of a shared loop load vectors, where its rows are aligned") {
  const int length = GENERATE(64, 128, 659);
  const auto w = numbers<std::int8_t>(Index{5} * 672).reshape(5, 672);
  const auto x = numbers<short>(672);
  const auto product_from = [=](int first) {
    const auto dot = [=](int i) {
      int sum = i;
      for (int k = first; k < first + length; ++k) sum += w(i, k) * x[k] + k;
      return sum;
    };
    return compare([=](Options o) { return generate(5, dot, o); });
  };
  CHECK_SOURCE(product_from(0), warp_for_each && uses_vectors);
  CHECK_SOURCE(product_from(3), warp_for_each && !uses_vectors);
}

TEST_CASE("a warp shares out several loops, which read what the earlier ones wrote") {
  const int length = GENERATE(64, 131, 645);
  const auto x = numbers<int>(Index{3} * length).reshape(3, length);
  const auto centre = [=](Options o) {
    const Array<int, 2> y(3, length);
    const auto row = [=](int i) {
      int top = x(i, 0), total = 0;
      for (int k = 1; k < length; ++k) top = std::max(top, x(i, k) + k % 5);
      for (int k = 0; k < length; ++k) total += y(i, k) = x(i, k) - top;
      y(i, 0) += 100;
      for (int k = length - 1; k >= 0; --k) y(i, k) = y(i, k) * 3 - total;
    };
    parallel_for(3, row, o);
    return y;
  };
  CHECK_SOURCE(compare(centre), warp_for_each);
}

TEST_CASE("a shared maximum skips NaNs, unless it starts as one") {
  const auto x = numbers(Index{3} * 200).reshape(3, 200);
  x(0, 0) = x(1, 77) = NAN;
  const auto top = [=](int i) {
    float most = x(i, 0);
    for (int k = 1; k < x.extent(1); ++k) most = std::max(most, x(i, k));
    return std::isnan(most) ? -100 : most;
  };
  CHECK_SOURCE(compare([=](Options o) { return generate(3, top, o); }, true), warp_for_each);
}

TEST_CASE("a bad index is named, whichever of four trips loads it") {
  const int bad = GENERATE(0, 3, 6, 9), value = GENERATE(-1, 17);
  const auto columns = numbers<int>(11, 0), x = numbers<int>(17);
  const auto ends = array({0, 11});
  const auto row = [=](int i) {
    int sum = 0;
    for (int k = ends[i]; k < ends[i + 1]; ++k) sum += x[columns[k]];
    return sum;
  };
  CHECK_SOURCE(compare([=](Options o) { return generate(1, row, o); }), contains("max(max(max("));
  columns[bad] = value;
  columns[10] = 99;
  CHECK_THROWS_WITH(generate(1, row, {.device = "cuda"}).to_vector(), contains("index " + std::to_string(value) + " "));
}

TEST_CASE("a thread takes several rows that share loads, however many are left over") {
  const auto columns = contains("second last axis");
  const int rows = GENERATE(260, 263);
  const auto image = numbers(2 * rows * 510).reshape(2, rows, 510);
  const auto box = [=](int plane, int y, int x) {
    float sum = 0;
    for (int dy = -1; dy <= 1; ++dy)
      for (int dx = -1; dx <= 1; ++dx)
        sum += float(dx + 3 * dy + 5) * image(plane, std::clamp(y + dy, 0, rows - 1), std::clamp(x + dx, 0, 509));
    return sum;
  };
  CHECK_SOURCE(compare([=](Options o) { return generate(image.shape(), box, o); }), columns);
  CHECK_SOURCE(compare([=](Options o) { return generate({1, rows, 9}, box, o); }), !columns);

  const auto a = image[0].slice<1>(0, 3), b = image.reshape(rows, 1020);
  const auto add_product = [=](Options o) {
    const auto c = b.copy();
    const auto element = [=](int i, int j) {
      for (int k = 0; k < a.extent(1); ++k) c(i, j) += a(i, k) * b(k, j);
    };
    parallel_for(c.shape(), element, o);
    return c;
  };
  CHECK_SOURCE(compare(add_product), columns);
}

TEST_CASE("left-over rows take no array to be more aligned than the others do") {
  using Word = std::array<std::uint8_t, 4>;
  struct Entry {
    Word value;
    std::uint8_t tag;
  };
  const Array<Entry> all(2100);
  for (int i = 0; i < 2100; ++i) all[i].value[i % 4] = static_cast<std::uint8_t>(i);
  const auto a = all.slice(1, 2099), b = all.slice(3, 2099);
  const bool takes_a = GENERATE(false, true);
  const auto weigh = [=](int y, int x) {
    const Entry* entries = takes_a ? &a[0] : &b[0];
    unsigned sum = 0;
    for (int k = 0; k < 8; ++k) sum += std::bit_cast<unsigned>(entries[4 * (x + k)].value) * (y + k);
    return sum;
  };
  const auto launch = [=](Options o) {
    o.unchecked = true;
    return generate({515, 512}, weigh, o);
  };
  CHECK_SOURCE(compare(launch), contains("second last axis"));
}

TEST_CASE("a thread takes a whole short row whose index picks the code") {
  const auto values = numbers<int>(Index{17000} * 8).reshape(17000, 8);
  const auto mix = [=](int rows, int extent) {
    const auto component = [=](int i, int t) {
      if (t % 2 == 0) return values(i, t) * values(i, 7 - t);
      return t > 2 ? values(i, t - 1) - i : values(i, 0);
    };
    return compare([=](Options o) { return generate({rows, extent}, component, o); });
  };
  CHECK_SOURCE(mix(17000, 8), contains("last extent must be 8") && uses_vectors);
  CHECK_SOURCE(mix(17000, 3), contains("last extent must be 3"));
  CHECK_SOURCE(mix(100, 8), !contains("last extent must be"));
  CHECK_THROWS_WITH(mix(17000, 9), contains("index 8 is outside 'values'"));
}
