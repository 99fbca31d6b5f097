// The workloads in ISPC. Each task takes a share of the outer loop, and ispc_tasks.cpp runs the tasks.
#define TASKS 64
#define FIRST(n) ((uniform int)((uniform int64)(n) * taskIndex / taskCount))
#define END(n) ((uniform int)((uniform int64)(n) * (taskIndex + 1) / taskCount))

typedef const uniform float* uniform Input;
typedef uniform float* uniform Output;

task void saxpy_part(uniform int n, uniform float a, Input x, Output y) {
  foreach (i = FIRST(n) ... END(n)) y[i] = a * x[i] + y[i];
}
export void saxpy(uniform int n, uniform float a, Input x, Output y) { launch[TASKS] saxpy_part(n, a, x, y); }

task void dot_part(uniform int n, Input x, Input y, Output sums) {
  float sum = 0;
  foreach (i = FIRST(n) ... END(n)) sum += x[i] * y[i];
  sums[taskIndex] = reduce_add(sum);
}
export void dot(uniform int n, Input x, Input y, Output result) {
  uniform float sums[TASKS];
  launch[TASKS] dot_part(n, x, y, sums);
  sync;
  *result = 0;
  for (uniform int i = 0; i < TASKS; ++i) *result += sums[i];
}

task void add_column_part(uniform int batches, uniform int rows, uniform int columns, Input a, Input v,
                          uniform float beta, Output c) {
  for (uniform int row = FIRST(batches * rows); row < END(batches * rows); ++row) {
    const uniform float added = v[row % rows] * beta;
    foreach (k = 0 ... columns) c[row * columns + k] = a[row * columns + k] + added;
  }
}
export void add_column(uniform int batches, uniform int rows, uniform int columns, Input a, Input v, uniform float beta,
                       Output c) {
  launch[TASKS] add_column_part(batches, rows, columns, a, v, beta, c);
}

task void dense_part(uniform int rows, uniform int columns, Input w, Input x, Input bias, Output out) {
  for (uniform int i = FIRST(rows); i < END(rows); ++i) {
    float sum = 0;
    foreach (k = 0 ... columns) sum += w[i * columns + k] * x[k];
    out[i] = bias[i] + reduce_add(sum);
  }
}
export void dense(uniform int rows, uniform int columns, Input w, Input x, Input bias, Output out) {
  launch[TASKS] dense_part(rows, columns, w, x, bias, out);
}

task void matmul_part(uniform int n, Input a, Input b, Output c) {
  for (uniform int i = FIRST(n); i < END(n); ++i) {
    foreach (j = 0 ... n) {
      float sum = 0;
      for (uniform int k = 0; k < n; ++k) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
  }
}
export void matmul(uniform int n, Input a, Input b, Output c) { launch[TASKS] matmul_part(n, a, b, c); }

task void pack_lhs_part(uniform int rows, uniform int columns, Input a, Output out) {
  const uniform int down = (rows + 7) / 8 * 2, across = (columns + 3) / 4;
  for (uniform int y = FIRST(down); y < END(down); ++y) {
    foreach (x = 0 ... across) {
      for (uniform int r = 0; r < 4; ++r) {
        for (uniform int c = 0; c < 4; ++c) {
          float value = 0;
          if (4 * y + r < rows && 4 * x + c < columns) value = a[(4 * y + r) * columns + 4 * x + c];
          out[((y / 2 * across + x) * 2 + y % 2) * 16 + 4 * r + c] = value;
        }
      }
    }
  }
}
export void pack_lhs(uniform int rows, uniform int columns, Input a, Output out) {
  launch[TASKS] pack_lhs_part(rows, columns, a, out);
}

task void blur_part(uniform int n, Input weights, Input image, Output out) {
  for (uniform int y = FIRST(n); y < END(n); ++y) {
    foreach (x = 0 ... n) {
      float sum = 0;
      for (uniform int dy = -2; dy <= 2; ++dy)
        for (uniform int dx = -2; dx <= 2; ++dx)
          sum += weights[5 * dy + dx + 12] * image[clamp(y + dy, 0, n - 1) * n + clamp(x + dx, 0, n - 1)];
      out[y * n + x] = sum;
    }
  }
}
export void blur(uniform int n, Input weights, Input image, Output out) {
  launch[TASKS] blur_part(n, weights, image, out);
}

task void mandelbrot_part(uniform int height, uniform int width, uniform int max_steps, uniform int* uniform steps) {
  const uniform float dx = 3.f / width, dy = 3.f / height;
  for (uniform int y = FIRST(height); y < END(height); ++y) {
    foreach (x = 0 ... width) {
      const float cr = -2 + x * dx, ci = -1.5f + y * dy;
      float zr = 0, zi = 0;
      int step = 0;
      for (; step < max_steps; ++step) {
        if (zr * zr + zi * zi > 4) break;
        const float real = zr * zr - zi * zi + cr, imaginary = 2 * zr * zi + ci;
        unmasked { zr = real, zi = imaginary; }
      }
      steps[y * width + x] = step;
    }
  }
}
export void mandelbrot(uniform int height, uniform int width, uniform int max_steps, uniform int* uniform steps) {
  launch[TASKS] mandelbrot_part(height, width, max_steps, steps);
}

static inline float normal_below(float d) {
  const float k = 1 / (1 + 0.2316419f * abs(d));
  const float tail = 0.39894228f * exp(-0.5f * d * d) * k *
                     (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  return d > 0 ? 1 - tail : tail;
}

task void black_scholes_part(uniform int n, uniform float rate, uniform float volatility, Input price, Input strike,
                             Input years, Output call, Output put) {
  foreach (i = FIRST(n) ... END(n)) {
    const float spread = volatility * sqrt(years[i]), due = strike[i] * exp(-rate * years[i]);
    const float d = (log(price[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
    const float first = normal_below(d), second = normal_below(d - spread);
    call[i] = price[i] * first - due * second;
    put[i] = due * (1 - second) - price[i] * (1 - first);
  }
}
export void black_scholes(uniform int n, uniform float rate, uniform float volatility, Input price, Input strike,
                          Input years, Output call, Output put) {
  launch[TASKS] black_scholes_part(n, rate, volatility, price, strike, years, call, put);
}

task void nbody_part(uniform int n, Input x, Input y, Input z, Input mass, Output out) {
  foreach (i = FIRST(n) ... END(n)) {
    const float xi = x[i], yi = y[i], zi = z[i];
    float ax = 0, ay = 0, az = 0;
    for (uniform int j = 0; j < n; ++j) {
      const float dx = x[j] - xi, dy = y[j] - yi, dz = z[j] - zi;
      const float near = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
      const float pull = mass[j] * near * near * near;
      ax += dx * pull, ay += dy * pull, az += dz * pull;
    }
    out[i] = ax, out[n + i] = ay, out[2 * n + i] = az;
  }
}
export void nbody(uniform int n, Input x, Input y, Input z, Input mass, Output out) {
  launch[TASKS] nbody_part(n, x, y, z, mass, out);
}
