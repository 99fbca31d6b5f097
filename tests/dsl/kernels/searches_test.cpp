// Loops that a device may run a vector of trips at a time, though each trip decides about the next.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

/// Past two of the widest vectors of bytes, and their quarters.
constexpr int width = 151;

/// Row i is all ones, but for a zero at column i.
template <class T>
kc::Array<T, 2> with_zeros() {
  const kc::Array<T, 2> rows(width + 1, width);
  for (int i = 0; i <= width; ++i)
    for (int k = 0; k < width; ++k) rows(i, k) = static_cast<T>(k != i);
  return rows;
}

template <class T>
void check_searches() {
  const auto rows = with_zeros<T>();
  for (const int n : {width, 64, 17, 0}) {
    CAPTURE(n);
    check_against_host([=](int i) { return std::find(&rows(i, 0), &rows(i, 0) + n, T{}) - &rows(i, 0); }, width + 1);
    check_against_host(
        [=](int i) {
          int k = n - 1;
          while (k >= 0 && rows(i, k) != T{}) --k;
          return k;
        },
        width + 1);
    check_against_host(
        [=](int i) {
          for (unsigned k = 1; k < static_cast<unsigned>(n); ++k)
            if (rows(i, k - 1) < rows(i, k)) return static_cast<int>(k);
          return -1;
        },
        width + 1);
  }
}

}  // namespace

TEST_CASE("a search stops at each place, in either direction") {
  check_searches<char>();
  check_searches<short>();
  check_searches<double>();
}

TEST_CASE("the C library's searches stop at each place") {
  const auto rows = with_zeros<char>();
  const int n = width;
  check_against_host([=](int i) { return std::strlen(&rows(i, 0)); }, width);
  check_against_host([=](int i) { return std::memchr(&rows(i, 0), 0, n - 3) != nullptr; }, width + 1);
  check_against_host([=](int i) { return std::memcmp(&rows(i, 0), &rows(100, 0), n) < 0; }, width + 1);
  check_against_host([=](int i) { return std::memcmp(&rows(i, 0), &rows(9, 0), 23) < 0; }, width + 1);
  check_against_host([=](int i) { return std::strcmp(&rows(i, 0), &rows(100, 0)) > 0; }, width);
}

TEST_CASE("a search faults at the first element past its end, and only if it gets there") {
  const auto rows = with_zeros<char>();
  const kc::Array<std::size_t> lengths(width + 1);
  const auto measure = [=](int i) { lengths[i] = std::strlen(&rows[i][0]); };
  CHECK(fault_of<kc::BoundsError>(width, measure) == "no fault");
  CHECK(lengths[width - 1] == width - 1);
  CHECK_THAT(fault_of<kc::BoundsError>(width + 1, measure), contains("element 151 of the 151"));
  const auto backwards = [=](int i) {
    int k = width - 1;
    while (rows(i, k)) --k;
    lengths[i] = k;
  };
  CHECK(fault_of<kc::BoundsError>(width, backwards) == "no fault");
  CHECK_THAT(fault_of<kc::BoundsError>(width + 1, backwards), contains("index -1 is outside"));
}

TEST_CASE("the place of an extreme is that of its first occurrence, whatever NaNs there are") {
  const auto numbers = scrambled(size * width);
  const kc::Array<float, 2> rows(size, width);
  for (int at = 0; at < size * width; ++at)
    rows(at / width, at % width) = numbers[at] % 23 == 0 ? NAN : static_cast<float>(numbers[at] % 50);
  for (const int n : {width, 1, 0}) {
    check_against_host([=](int i) { return std::max_element(&rows(i, 0), &rows(i, 0) + n) - &rows(i, 0); });
    check_against_host([=](int i) {
      int best = 0;
      for (int k = 1; k < n; ++k)
        if (rows(i, k) < rows(i, best)) best = k;
      return best;
    });
  }
}

TEST_CASE("the first place of an extreme is checked only if the loop runs") {
  const auto numbers = scrambled();
  const kc::Array<int> out(size);
  const auto from = [&](int first, int count) {
    return fault_of<kc::BoundsError>(size, [&](int i) {
      int best = first;
      for (int k = 0; k < count; ++k)
        if (numbers[k] > numbers[best]) best = k;
      out[i] = best;
    });
  };
  CHECK(from(size, 0) == "no fault");
  CHECK(out[0] == size);
  CHECK_THAT(from(size, 40), contains("index 67 is outside 'numbers'"));
}

TEST_CASE("a load at the place of an extreme gives the element, also if the loop does not run") {
  const auto numbers = scrambled(size + width);
  const auto others = counting<int>(size + width);
  for (const int n : {width, 2, 1, 0}) {
    CAPTURE(n);
    check_against_host([=](int i) { return *std::max_element(&numbers[i], &numbers[i] + n); });
    check_against_host([=](int i) {
      int best = i;
      for (int k = 1; k < n; ++k)
        if (numbers[k] < numbers[best]) best = k;
      return others[best] + numbers[best];
    });
  }
  const kc::Array<int> out(size);
  const int none = out[0];
  const auto past_the_end = [=](int i) {
    int best = size + width;
    for (int k = 0; k < none; ++k)
      if (numbers[k] > numbers[best]) best = k;
    out[i] = numbers[best];
  };
  CHECK_THAT(fault_of<kc::BoundsError>(size, past_the_end), contains("index 218 is outside 'numbers'"));
}

TEST_CASE("a search does not load what only its own test keeps within bounds") {
  const auto rows = with_zeros<std::uint8_t>();
  const auto table = counting<int>(256 + width);
  const auto places = counting<unsigned>(size);
  const int n = width;
  check_against_host([=](int i) {
    const unsigned far = places[i] << 24;
    for (int k = 0; k < n; ++k) {
      if (far >= rows(100, k)) return k;
      if (table[far + k] < 0) return -1;
    }
    return n;
  });
}
