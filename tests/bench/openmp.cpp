#include "tests/bench/openmp.hpp"

namespace kc::bench::openmp {
namespace {

/// Component `t` of a * b, each of length n and conjugated where its flag says so.
float component(const float* a, bool conj_a, const float* b, bool conj_b, int t, int n) {
  if (n == 1) return a[0] * b[0];
  const int h = n / 2, sa = conj_a ? -1 : 1, sb = conj_b ? -1 : 1;
  if (t < h) return component(a, conj_a, b, conj_b, t, h) - sa * sb * component(b + h, true, a + h, false, t, h);
  return sb * component(b + h, false, a, conj_a, t - h, h) + sa * component(a + h, false, b, !conj_b, t - h, h);
}

}  // namespace

const char* description() { return "g++ " __VERSION__ " " PEER_FLAGS; }

int thread_count() {
  int count = 0;
#pragma omp parallel reduction(+ : count)
  ++count;
  return count;
}

void saxpy(int n, float a, const float* x, float* y) {
#pragma omp parallel for
  for (int i = 0; i < n; ++i) y[i] = a * x[i] + y[i];
}

void add_column(int batches, int rows, int columns, const float* a, const float* v, float beta, float* c) {
#pragma omp parallel for collapse(2)
  for (int b = 0; b < batches; ++b) {
    for (int r = 0; r < rows; ++r) {
      const long start = (long{b} * rows + r) * columns;
      for (int k = 0; k < columns; ++k) c[start + k] = a[start + k] + v[r] * beta;
    }
  }
}

void dense(int rows, int columns, const float* w, const float* x, const float* bias, float* out) {
#pragma omp parallel for
  for (int i = 0; i < rows; ++i) {
    const float* row = w + long{i} * columns;
    float sum = bias[i];
    for (int k = 0; k < columns; ++k) sum += row[k] * x[k];
    out[i] = sum;
  }
}

void mandelbrot(int height, int width, int max_steps, int* steps) {
  const float dx = 3.f / width, dy = 3.f / height;
#pragma omp parallel for schedule(dynamic)  // Rows differ in cost.
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const float cr = -2 + x * dx, ci = -1.5f + y * dy;
      float zr = 0, zi = 0;
      int step = 0;
      for (; step < max_steps && zr * zr + zi * zi <= 4; ++step) {
        const float next = zr * zr - zi * zi + cr;
        zi = 2 * zr * zi + ci;
        zr = next;
      }
      steps[y * width + x] = step;
    }
  }
}

void cayley_dickson(int count, int n, const float* a, const float* b, float* out) {
#pragma omp parallel for
  for (int i = 0; i < count; ++i)
    for (int t = 0; t < n; ++t) out[i * n + t] = component(a + i * n, false, b + i * n, false, t, n);
}

}  // namespace kc::bench::openmp
