// Scan and sort, beside CUB's.
#include <kernelc/scan.hpp>
#include <kernelc/sort.hpp>

#include "tests/bench/peers.hpp"

namespace kc::bench {

Workload prefix_sums() {
  constexpr int n = 1 << 24;
  const Array<const int> values = generate(n, [](int i) { return static_cast<int>(Rng(1, i).next() % 100); });
  std::vector<int> expected(n);
  std::inclusive_scan(data(values), data(values) + n, expected.begin());

  // Ours is a new array each time, and the peer's is `given`.
  const Array<int> given(n);
  const auto sums = std::make_shared<Array<int>>();
  auto contenders = peers("scan", n, values, given);
  contenders.insert(contenders.begin(), {ours, [=] { *sums = inclusive_scan(values, std::plus(), fast); }});
  return {contenders, [=] { (*sums = given).fill(-1); },
          [=] { return greatest_error(*sums, [&](Index i) { return expected[i]; }); }, 0, Index{8} * n};
}

/// Both sides leave the unsorted keys as they are.
Workload sort_keys() {
  constexpr int n = 1 << 22;
  const Array<const int> keys = generate(n, [](int i) { return static_cast<int>(Rng(1, i).next()); });
  std::vector<int> expected = keys.to_vector();
  std::ranges::sort(expected);

  const Array<int> sorted(n);
  const auto kernels = [=] {
    sorted.assign(keys);
    sort(sorted, fast);
  };
  auto contenders = peers("sort", n, keys, sorted);
  contenders.insert(contenders.begin(), {ours, kernels});
  return {contenders, [=] { sorted.fill(0); },
          [=] { return greatest_error(sorted, [&](Index i) { return static_cast<double>(expected[i]); }); }, 0};
}

}  // namespace kc::bench
