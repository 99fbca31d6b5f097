// A matrix times a vector, plus a bias: each index sums along its own row.
#include "tests/bench/openmp.hpp"
#include "tests/bench/workload.hpp"

namespace kc::bench {

namespace {

void kernel(Array<const float, 2> w, Array<const float> x, Array<const float> bias, Array<float> out) {
  const auto neuron = [=](int i) {
    auto row = w[i];
    float sum = bias[i];
    for (int k = 0; k < row.size(); ++k) sum += row[k] * x[k];
    out[i] = sum;
  };
  parallel_for(out.size(), neuron, fast);
}

}  // namespace

Workload dense() {
  constexpr int rows = 4096, columns = 4096;
  const Array<const float, 2> w = random_array(rows * columns).reshape(rows, columns);
  const Array<const float> x = random_array(columns), bias = random_array(rows);
  const Array<float> out(rows);
  const auto expected = [=](Index i) {
    double sum = bias[i];
    for (int k = 0; k < columns; ++k) sum += double{w(i, k)} * x[k];
    return sum;
  };
  return {
      .contenders = {{"kernelc", [=] { kernel(w, x, bias, out); }},
                     {"OpenMP", [=] { openmp::dense(rows, columns, data(w), data(x), data(bias), data(out)); }}},
      .reset = [=] { out.fill(wiped); },
      .error = [=] { return greatest_error(out, expected); },
      .tolerance = 1e-3,
  };
}

}  // namespace kc::bench
