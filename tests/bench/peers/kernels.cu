// The workloads in plain CUDA: one thread for each index, and no tiling.
#include "each_index.cuh"

namespace {

__global__ void add_products(int n, const float* x, const float* y, float* result) {
  float sum = 0;
  for (int i = blockIdx.x * block + threadIdx.x; i < n; i += gridDim.x * block) sum += x[i] * y[i];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(result, sum);
}

/// Each block counts in shared memory, and then adds its counts to the bins.
__global__ void count_bytes(int n, const unsigned char* bytes, int* bins) {
  __shared__ int counts[256];
  for (int bin = threadIdx.x; bin < 256; bin += block) counts[bin] = 0;
  __syncthreads();
  for (int i = blockIdx.x * block + threadIdx.x; i < n; i += gridDim.x * block) atomicAdd(&counts[bytes[i]], 1);
  __syncthreads();
  for (int bin = threadIdx.x; bin < 256; bin += block) atomicAdd(&bins[bin], counts[bin]);
}

template <int N>
__device__ float component(const float* a, bool conj_a, const float* b, bool conj_b, int t) {
  if constexpr (N == 1) {
    return a[0] * b[0];
  } else {
    constexpr int h = N / 2;
    const int sa = conj_a ? -1 : 1, sb = conj_b ? -1 : 1;
    if (t < h) return component<h>(a, conj_a, b, conj_b, t) - sa * sb * component<h>(b + h, true, a + h, false, t);
    return sb * component<h>(b + h, false, a, conj_a, t - h) + sa * component<h>(a + h, false, b, !conj_b, t - h);
  }
}

__device__ float normal_below(float d) {
  const float k = 1 / (1 + 0.2316419f * fabsf(d));
  const float tail = 0.39894228f * expf(-0.5f * d * d) * k *
                     (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  return d > 0 ? 1 - tail : tail;
}

}  // namespace

EXPORTED void saxpy(int n, float a, const float* x, float* y) {
  launch(n, [=] __device__(int i) { y[i] = a * x[i] + y[i]; });
}

EXPORTED void dot(int n, const float* x, const float* y, float* result) {
  must(cudaMemsetAsync(result, 0, sizeof *result));
  add_products<<<1024, block>>>(n, x, y, result);
}

EXPORTED void add_column(int batches, int rows, int columns, const float* a, const float* v, float beta, float* c) {
  launch(batches * rows, columns,
         [=] __device__(int row, int k) { c[row * columns + k] = a[row * columns + k] + v[row % rows] * beta; });
}

EXPORTED void histogram(int n, const unsigned char* bytes, int* bins) { count_bytes<<<1024, block>>>(n, bytes, bins); }

EXPORTED void dense(int rows, int columns, const float* w, const float* x, const float* bias, float* out) {
  launch(rows, [=] __device__(int i) {
    float sum = bias[i];
    for (int k = 0; k < columns; ++k) sum += w[i * columns + k] * x[k];
    out[i] = sum;
  });
}

EXPORTED void matmul(int n, const float* a, const float* b, float* c) {
  launch(n, n, [=] __device__(int i, int j) {
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a[i * n + k] * b[k * n + j];
    c[i * n + j] = sum;
  });
}

EXPORTED void pack_lhs(int rows, int columns, const float* a, float* out) {
  const int across = (columns + 3) / 4;
  launch((rows + 7) / 8 * 2, across, [=] __device__(int y, int x) {
    for (int r = 0; r < 4; ++r) {
      for (int c = 0; c < 4; ++c) {
        const int m = 4 * y + r, k = 4 * x + c;
        out[((y / 2 * across + x) * 2 + y % 2) * 16 + 4 * r + c] = m < rows && k < columns ? a[m * columns + k] : 0;
      }
    }
  });
}

EXPORTED void blur(int n, const float* weights, const float* image, float* out) {
  launch(n, n, [=] __device__(int y, int x) {
    float sum = 0;
    for (int dy = -2; dy <= 2; ++dy)
      for (int dx = -2; dx <= 2; ++dx)
        sum += weights[5 * dy + dx + 12] * image[min(max(y + dy, 0), n - 1) * n + min(max(x + dx, 0), n - 1)];
    out[y * n + x] = sum;
  });
}

/// For a length of 16.
EXPORTED void sedenion(int count, int /*n*/, const float* a, const float* b, float* out) {
  launch(16 * count,
         [=] __device__(int i) { out[i] = component<16>(a + (i & ~15), false, b + (i & ~15), false, i & 15); });
}

EXPORTED void mandelbrot(int height, int width, int max_steps, int* steps) {
  const float dx = 3.f / width, dy = 3.f / height;
  launch(height, width, [=] __device__(int y, int x) {
    const float cr = -2 + x * dx, ci = -1.5f + y * dy;
    float zr = 0, zi = 0;
    int step = 0;
    for (; step < max_steps && zr * zr + zi * zi <= 4; ++step) {
      const float next = zr * zr - zi * zi + cr;
      zi = 2 * zr * zi + ci;
      zr = next;
    }
    steps[y * width + x] = step;
  });
}

EXPORTED void black_scholes(int n, float rate, float volatility, const float* price, const float* strike,
                            const float* years, float* call, float* put) {
  launch(n, [=] __device__(int i) {
    const float spread = volatility * sqrtf(years[i]), due = strike[i] * expf(-rate * years[i]);
    const float d = (logf(price[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
    const float first = normal_below(d), second = normal_below(d - spread);
    call[i] = price[i] * first - due * second;
    put[i] = due * (1 - second) - price[i] * (1 - first);
  });
}

EXPORTED void nbody(int n, const float* x, const float* y, const float* z, const float* mass, float* out) {
  launch(n, [=] __device__(int i) {
    float ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; ++j) {
      const float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
      const float near = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), pull = mass[j] * near * near * near;
      ax += dx * pull, ay += dy * pull, az += dz * pull;
    }
    out[i] = ax, out[n + i] = ay, out[2 * n + i] = az;
  });
}
