// Escape times over [-2, 1] x [-1.5, 1.5]: a loop that neighbouring indices leave at different times.
#include "tests/bench/openmp.hpp"
#include "tests/bench/workload.hpp"

namespace kc::bench {

namespace {

template <class Real>
int escape_time(Real cr, Real ci, int max_steps) {
  Real zr = 0, zi = 0;
  int step = 0;
  for (; step < max_steps && zr * zr + zi * zi <= 4; ++step) {
    const Real next = zr * zr - zi * zi + cr;
    zi = 2 * zr * zi + ci;
    zr = next;
  }
  return step;
}

void kernel(int max_steps, Array<int, 2> steps) {
  const float dx = 3.f / steps.extent(1), dy = 3.f / steps.extent(0);
  parallel_for(
      steps.shape(), [=](int y, int x) { steps(y, x) = escape_time(-2 + x * dx, -1.5f + y * dy, max_steps); }, fast);
}

/// Rounding decides when a point near the boundary escapes, so the error is the share of points that differ. A point
/// that was never written is not excused.
double share_that_differs(Array<const int, 2> steps, int max_steps) {
  const auto [height, width] = steps.shape();
  double count = 0;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      if (steps(y, x) < 0) return 1;
      count += steps(y, x) != escape_time(-2 + x * 3.0 / width, -1.5 + y * 3.0 / height, max_steps);
    }
  }
  return count / steps.size();
}

}  // namespace

Workload mandelbrot() {
  constexpr int height = 1024, width = 1024, max_steps = 256;
  const Array<int, 2> steps(height, width);
  return {
      .contenders = {{"kernelc", [=] { kernel(max_steps, steps); }},
                     {"OpenMP", [=] { openmp::mandelbrot(height, width, max_steps, data(steps)); }}},
      .reset = [=] { steps.fill(-1); },
      .error = [=] { return share_that_differs(steps, max_steps); },
      .tolerance = 0.01,
  };
}

}  // namespace kc::bench
