// The library beside what a program for a CPU would call or write in its place.
#include <kernelc/broadcast.hpp>

#include <algorithm>

#include "tests/bench/peers.hpp"

namespace kc::bench {
namespace {

constexpr int n = 1 << 22;

/// Every side copies the keys, and sorts the copy.
template <class Less>
Workload sorting(const Array<const float>& keys, const Array<float>& sorted, Less less,
                 std::vector<Contender> contenders) {
  std::vector<float> expected = keys.to_vector();
  std::ranges::sort(expected, less);
  return {std::move(contenders), [=] { sorted.fill(wiped); },
          [=] { return greatest_error(sorted, [&](Index i) { return expected[i]; }); }, 0};
}

}  // namespace

Workload sort_floats() {
  const Array<const float> keys = random_array(n);
  const Array<float> sorted(n);
  auto contenders = peers("sort_floats", n, keys, sorted);
  contenders.insert(contenders.begin(), {ours, [=] { sorted.assign(keys), sort(sorted); }});
  return sorting(keys, sorted, std::less(), contenders);
}

Workload sort_by_comparator() {
  const Array<const float> keys = random_array(n);
  const Array<float> sorted(n);
  const auto greater = [](float a, float b) { return a > b; };
  const auto standard = [=] { std::sort(data(sorted), std::copy_n(data(keys), n, data(sorted)), greater); };
  return sorting(keys, sorted, greater,
                 {{ours, [=] { sorted.assign(keys), sort(sorted, greater); }}, {"std", standard}});
}

/// The values are small whole numbers, so every order of adding gives the same sums. Ours is a new array each time.
Workload scan_floats() {
  const Array<const float> values = generate(n, [](int i) { return static_cast<float>(Rng(1, i).next() % 4); });
  std::vector<double> expected(n);
  std::inclusive_scan(data(values), data(values) + n, expected.begin(), std::plus(), 0.0);
  const Array<float> given(n);
  const auto sums = std::make_shared<Array<float>>();
  return {{{ours, [=] { *sums = inclusive_scan(values, std::plus()); }},
           {"std", [=] { std::inclusive_scan(data(values), data(values) + n, data(given)); }}},
          [=] { (*sums = given).fill(wiped); },
          [=] { return greatest_error(*sums, [&](Index i) { return expected[i]; }); },
          0};
}

/// Half of the values are kept.
Workload select_floats() {
  const Array<const float> values = random_array(n);
  const auto is_positive = [](float value) { return value > 0; };
  std::vector<float> expected;
  std::copy_if(data(values), data(values) + n, std::back_inserter(expected), is_positive);
  const Array<float> given(std::ssize(expected));
  const auto kept = std::make_shared<Array<float>>();
  return {{{ours, [=] { *kept = copy_if(values, is_positive); }},
           {"std", [=] { std::copy_if(data(values), data(values) + n, data(given), is_positive); }}},
          [=] { (*kept = given).fill(wiped); },
          [=] {
            return kept->size() == given.size() ? greatest_error(*kept, [&](Index i) { return expected[i]; })
                                                : HUGE_VAL;
          },
          0};
}

/// In a kernel, beside the same kernel with a loop.
Workload assign_rows() {
  constexpr Index rows = 4000, columns = 250;
  const Array<const float, 2> from = random_array(rows * columns).reshape(rows, columns);
  const Array<float, 2> to(rows, columns);
  const auto by_loop = [=](Index i) {
    for (Index k = 0; k < to.extent(1); ++k) to[i][k] = from[i][k];
  };
  return {{{ours, [=] { parallel_for(rows, [=](Index i) { to[i].assign(from[i]); }); }},
           {"a loop", [=] { parallel_for(rows, by_loop); }}},
          [=] { to.fill(wiped); },
          [=] { return greatest_error(to, [values = data(from)](Index i) { return values[i]; }); },
          0,
          0,
          10};
}

/// Three `map`s, beside the same passes into arrays that exist.
Workload chain_of_maps(int bytes) {
  const Index size = bytes / Index{sizeof(float)};
  const Array<const float> x = random_array(size);
  const auto twice = [](float value) { return 2 * value; };
  const Array<float> first(size), second(size), third(size);
  const auto result = std::make_shared<Array<float>>();
  const auto pass = [=](const Array<float>& to, const Array<const float>& from) {
    parallel_for(size, [=](Index i) { to[i] = twice(from[i]); });
  };
  return {{{ours, [=] { *result = kc::map(twice, kc::map(twice, kc::map(twice, x))); }},
           {"existing", [=] { pass(first, x), pass(second, first), pass(third, second); }}},
          [=] { (*result = third).fill(wiped); },
          [=] { return greatest_error(*result, [values = data(x)](Index i) { return 8 * values[i]; }); },
          0,
          0,
          std::max((16 << 20) / bytes, 1)};
}

}  // namespace kc::bench
