// One multiply-add for each element: bound by memory.
#include "tests/bench/openmp.hpp"
#include "tests/bench/workload.hpp"

namespace kc::bench {

namespace {

void kernel(float a, Array<const float> x, Array<float> y) {
  parallel_for(y.size(), [=](int i) { y[i] = a * x[i] + y[i]; }, fast);
}

}  // namespace

Workload saxpy() {
  constexpr int n = 1 << 24;
  constexpr float a = 0.75f;
  const Array<const float> x = random_array(n), first_y = random_array(n);
  const Array<float> y(n);
  return {
      .contenders = {{"kernelc", [=] { kernel(a, x, y); }}, {"OpenMP", [=] { openmp::saxpy(n, a, data(x), data(y)); }}},
      .reset = [=] { y.assign(first_y); },
      .error = [=] { return greatest_error(y, [&](Index i) { return double{a} * x[i] + first_y[i]; }); },
      .tolerance = 1e-6,
  };
}

}  // namespace kc::bench
