// The workloads as OpenMP loops, which g++ and Clang each compile into a library of their own.
#include <algorithm>
#include <cmath>
#include <cstdint>

namespace {

/// Component `t` of a * b, each of length N and conjugated where its flag says so.
template <int N>
float component(const float* a, bool conj_a, const float* b, bool conj_b, int t) {
  if constexpr (N == 1) {
    return a[0] * b[0];
  } else {
    constexpr int h = N / 2;
    const int sa = conj_a ? -1 : 1, sb = conj_b ? -1 : 1;
    if (t < h) return component<h>(a, conj_a, b, conj_b, t) - sa * sb * component<h>(b + h, true, a + h, false, t);
    return sb * component<h>(b + h, false, a, conj_a, t - h) + sa * component<h>(a + h, false, b, !conj_b, t - h);
  }
}

float normal_below(float d) {
  const float k = 1 / (1 + 0.2316419f * std::abs(d));
  const float tail = 0.39894228f * std::exp(-0.5f * d * d) * k *
                     (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  return d > 0 ? 1 - tail : tail;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* description() { return PEER_DESCRIPTION; }

void dot(int n, const float* x, const float* y, float* result) {
  float sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; ++i) sum += x[i] * y[i];
  *result = sum;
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

/// Each shape has the loop that is fastest for it.
void axis_sum(int rows, int columns, int axis, const float* a, float* out) {
  constexpr int strip = 4096;
  if (axis == 1 && rows < columns / 64) {
    for (int i = 0; i < rows; ++i) {
      float sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
      for (int j = 0; j < columns; ++j) sum += a[long{i} * columns + j];
      out[i] = sum;
    }
  } else if (axis == 1) {
#pragma omp parallel for
    for (int i = 0; i < rows; ++i) {
      float sum = 0;
      for (int j = 0; j < columns; ++j) sum += a[long{i} * columns + j];
      out[i] = sum;
    }
  } else if (columns <= strip) {
    std::fill_n(out, columns, 0.f);
#pragma omp parallel for reduction(+ : out[ : columns])
    for (int i = 0; i < rows; ++i)
      for (int j = 0; j < columns; ++j) out[j] += a[long{i} * columns + j];
  } else {
#pragma omp parallel for
    for (int first = 0; first < columns; first += strip) {
      const int end = std::min(first + strip, columns);
      std::copy(a + first, a + end, out + first);
      for (int i = 1; i < rows; ++i)
        for (int j = first; j < end; ++j) out[j] += a[long{i} * columns + j];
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

/// The length is a constant, as it is for kernelc.
void sedenion(int count, int /*n*/, const float* a, const float* b, float* out) {
  constexpr int n = 16;
#pragma omp parallel for
  for (int i = 0; i < count; ++i)
    for (int t = 0; t < n; ++t) out[i * n + t] = component<n>(a + i * n, false, b + i * n, false, t);
}

void matmul(int n, const float* a, const float* b, float* c) {
#pragma omp parallel for
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) {
      float sum = 0;
      for (int k = 0; k < n; ++k) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
  }
}

void pack_lhs(int rows, int columns, const float* a, float* out) {
  const int down = (rows + 7) / 8 * 2, across = (columns + 3) / 4;
#pragma omp parallel for
  for (int y = 0; y < down; ++y) {
    for (int x = 0; x < across; ++x) {
      float* block = out + ((long{y} / 2 * across + x) * 2 + y % 2) * 16;
      for (int r = 0; r < 4; ++r) {
        for (int c = 0; c < 4; ++c) {
          const int m = 4 * y + r, k = 4 * x + c;
          block[4 * r + c] = m < rows && k < columns ? a[long{m} * columns + k] : 0;
        }
      }
    }
  }
}

void blur(int n, const float* weights, const float* image, float* out) {
#pragma omp parallel for
  for (int y = 0; y < n; ++y) {
    for (int x = 0; x < n; ++x) {
      float sum = 0;
      for (int dy = -2; dy <= 2; ++dy)
        for (int dx = -2; dx <= 2; ++dx)
          sum += weights[5 * dy + dx + 12] * image[std::clamp(y + dy, 0, n - 1) * n + std::clamp(x + dx, 0, n - 1)];
      out[y * n + x] = sum;
    }
  }
}

void black_scholes(int n, float rate, float volatility, const float* price, const float* strike, const float* years,
                   float* call, float* put) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i) {
    const float spread = volatility * std::sqrt(years[i]), due = strike[i] * std::exp(-rate * years[i]);
    const float d = (std::log(price[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
    const float first = normal_below(d), second = normal_below(d - spread);
    call[i] = price[i] * first - due * second;
    put[i] = due * (1 - second) - price[i] * (1 - first);
  }
}

void nbody(int n, const float* x, const float* y, const float* z, const float* mass, float* out) {
#pragma omp parallel for
  for (int i = 0; i < n; ++i) {
    float ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; ++j) {
      const float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
      const float near = 1 / std::sqrt(dx * dx + dy * dy + dz * dz + 0.01f), pull = mass[j] * near * near * near;
      ax += dx * pull, ay += dy * pull, az += dz * pull;
    }
    out[i] = ax, out[n + i] = ay, out[2 * n + i] = az;
  }
}

void histogram(int n, const std::uint8_t* bytes, int* bins) {  // NOLINT(readability-non-const-parameter)
#pragma omp parallel for reduction(+ : bins[ : 256])
  for (int i = 0; i < n; ++i) ++bins[bytes[i]];
}
}
#pragma GCC visibility pop
