// Adds a column to each matrix of a batch, through partial lookups: bound by memory.
#include "tests/bench/openmp.hpp"
#include "tests/bench/workload.hpp"

namespace kc::bench {

namespace {

void kernel(Array<const float, 3> a, Array<const float> v, float beta, Array<float, 3> c) {
  parallel_for(c.shape(), [=](int b, int r, int k) { c[b][r][k] = a[b][r][k] + v[r] * beta; }, fast);
}

}  // namespace

Workload add_column() {
  constexpr int batches = 16, rows = 1024, columns = 1024;
  constexpr float beta = 0.75f;
  const Array<const float> elements = random_array(batches * rows * columns), v = random_array(rows);
  const Array<const float, 3> a = elements.reshape(batches, rows, columns);
  const Array<float, 3> c(batches, rows, columns);
  const auto expected = [=](Index i) { return elements[i] + double{beta} * v[i / columns % rows]; };
  return {
      .contenders = {{"kernelc", [=] { kernel(a, v, beta, c); }},
                     {"OpenMP", [=] { openmp::add_column(batches, rows, columns, data(a), data(v), beta, data(c)); }}},
      .reset = [=] { c.fill(wiped); },
      .error = [=] { return greatest_error(c, expected); },
      .tolerance = 1e-6,
  };
}

}  // namespace kc::bench
