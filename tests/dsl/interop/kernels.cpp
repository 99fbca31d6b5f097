#include "tests/dsl/interop/kernels.hpp"

#include <algorithm>

namespace kc::test {

void add_position(Array<float, 2> a, const Options& options) {
  parallel_for(a.shape(), [=](int i, int j) { a(i, j) += static_cast<float>(10 * i + j); }, options);
}

void add(Array<int> to, Array<const int> from, int term, const Options& options) {
  parallel_for(from.size(), [=](int i) { to[i] = from[i] + term; }, options);
}

void write_both(Array<int> a, Array<int> b, const Options& options) {
  const auto write = [=](int i) {
    a[i] = 1;
    b[i] = 2;
    b[i] += 10 * a[i];
  };
  parallel_for(a.size(), write, options);
}

Array<int> greatest_of_rows(Array<const int, 2> a) {
  return generate(a.extent(0), [=](int i) { return *std::ranges::max_element(a[i]); });
}

}  // namespace kc::test
