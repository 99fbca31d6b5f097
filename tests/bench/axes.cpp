// Sums along one axis of a matrix. kernelc makes a new array in each call, and the peers are given theirs.
#include "tests/bench/peers.hpp"

namespace kc::bench {

Workload axis_sum(int rows, int columns, int axis) {
  const Array<const float, 2> a = random_array(Index{rows} * columns).reshape(rows, columns);
  const Array<float> theirs(axis == 0 ? columns : rows);
  std::vector<double> expected(theirs.size());
  const float* values = data(a);
  for (Index i = 0; i < a.size(); ++i) expected[axis == 0 ? i % columns : i / columns] += values[i];

  const auto result = std::make_shared<Array<float>>();
  const auto kernel = [=](const Options& options) {
    const auto element = [=](int i, int j) { return a(i, j); };
    *result = axis == 0 ? kc::sum<0>(a.shape(), element, options) : kc::sum<1>(a.shape(), element, options);
  };
  const auto reset = [=] {
    theirs.fill(wiped);
    *result = theirs;
  };
  const auto error = [=] {
    return greatest_error(*result, [&](Index i) { return expected[i]; }) / std::sqrt(a.extent(axis));
  };
  Workload workload{beside(kernel, peers("axis_sum", rows, columns, axis, a, theirs)), reset, error, 1e-3,
                    4 * (a.size() + theirs.size())};
  workload.calls = 20;  // The matrix fits in the cache, but is back there only some calls after NumPy's own copy was.
  return workload;
}

}  // namespace kc::bench
