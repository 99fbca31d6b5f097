// The standard sorts, at lengths that only the launch knows.
#include <algorithm>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

using Entry = std::pair<int, int>;

/// Row i has 5 * i entries with many equal keys. The second of each tells equal ones apart.
template <class Sort>
void check_sort(Sort sort) {
  constexpr int longest = 5 * size;
  const auto fill = [](int i, int k) {
    return Entry(i % 4 == 0 ? std::min(k, 5 * i - k) : (k * 7919 + i * 31) % 23, k);
  };
  const kc::Array<Entry, 2> got = kc::generate({size, longest}, fill), expected = got.copy();
  const auto work = [sort](kc::Array<Entry, 2> rows, int i) {
    sort(rows[i].slice(0, 5 * i), [](Entry a, Entry b) { return a.first < b.first; });
  };
  kc::parallel_for(size, [=](int i) { work(got, i); });
  for (int i = 0; i < size; ++i) work(expected, i);
  CHECK(got.to_vector() == expected.to_vector());
}

}  // namespace

TEST_CASE("std::sort leaves equal elements in the host's order") {
  check_sort([](auto row, auto less) { std::sort(row.begin(), row.end(), less); });
  check_sort([](auto row, auto) { std::ranges::sort(row, std::greater<>(), &Entry::first); });
}

TEST_CASE("stable_sort, inplace_merge and nth_element agree with the host") {
  check_sort([](auto row, auto less) { std::stable_sort(row.begin(), row.end(), less); });
  check_sort([](auto row, auto less) { std::ranges::nth_element(row, row.begin() + row.size() / 3, less); });
  check_sort([](auto row, auto less) {
    const auto middle = row.begin() + row.size() / 4;
    std::ranges::stable_sort(row.begin(), middle, less);
    std::ranges::stable_sort(middle, row.end(), less);
    std::inplace_merge(row.begin(), middle, row.end(), less);
  });
}

TEST_CASE("a local array can be sorted") {
  const kc::Array<int> x = scrambled(size + 27);
  check_against_host([=](int i) {
    std::array<double, 27> window;
    for (int k = 0; k < 27; ++k) window[k] = x[i + k];
    std::ranges::sort(window);
    return window[13] + window[i % 27];
  });
}
