#include "workloads.hpp"

#include <algorithm>
#include <cmath>

namespace kc::test {
namespace {

float component(const float* a, bool conj_a, const float* b, bool conj_b, int t, int n) {
  if (n == 1) return a[0] * b[0];
  const int h = n / 2;
  const float sa = conj_a ? -1 : 1, sb = conj_b ? -1 : 1;
  if (t < h) return component(a, conj_a, b, conj_b, t, h) - sa * sb * component(b + h, true, a + h, false, t, h);
  return sb * component(b + h, false, a, conj_a, t - h, h) + sa * component(a + h, false, b, !conj_b, t - h, h);
}

float normal_below(float d) {
  const float k = 1 / (1 + 0.2316419f * std::abs(d));
  const float series =
      k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  const float tail = 0.39894228f * std::exp(-0.5f * d * d) * series;
  return d > 0 ? 1 - tail : tail;
}

}  // namespace

Floats<> saxpy(float a, Floats<> x, Floats<> y, const Options& options) {
  const Array<float> out = y.copy();
  parallel_for(x.size(), [=](int i) { out[i] = a * x[i] + out[i]; }, options);
  return out;
}

Floats<> dot(Floats<> x, Floats<> y, const Options& options) {
  return array({sum(x.size(), [=](int i) { return x[i] * y[i]; }, options)});
}

Floats<3> add_column(Floats<3> a, Floats<> v, float beta, const Options& options) {
  return generate(a.shape(), [=](int b, int r, int k) { return a[b][r][k] + v[r] * beta; }, options);
}

Floats<> dense(Floats<2> w, Floats<> x, Floats<> bias, const Options& options) {
  const auto output = [=](int i) {
    const auto row = w[i];
    float sum = bias[i];
    for (int k = 0; k < row.size(); ++k) sum += row[k] * x[k];
    return sum;
  };
  return generate(w.extent(0), output, options);
}

Floats<2> matmul(Floats<2> a, Floats<2> b, const Options& options) {
  const auto output = [=](int i, int j) {
    float sum = 0;
    for (int k = 0; k < a.extent(1); ++k) sum += a[i][k] * b[k][j];
    return sum;
  };
  return generate({a.extent(0), b.extent(1)}, output, options);
}

Floats<2> pack_lhs(Floats<2> a, const Options& options) {
  const Index rows = (a.extent(0) + 7) / 8, columns = (a.extent(1) + 3) / 4;
  const auto out = empty<float>(rows, columns * 32);
  const auto block = [=](int y, int x) {
    for (int i = 0; i < 4; ++i)
      for (int k = 0; k < 4; ++k) out[y / 2][x * 32 + y % 2 * 16 + i * 4 + k] = a.at_or(0.f, 4 * y + i, 4 * x + k);
  };
  parallel_for({2 * rows, columns}, block, options);
  return out;
}

Floats<2> sedenion(Floats<2> a, Floats<2> b, const Options& options) {
  const Const<int> length = static_cast<int>(a.extent(1));
  return generate(
      a.shape(), [=](int i, int t) { return component(&a[i][0], false, &b[i][0], false, t, length); }, options);
}

Floats<2> blur(Floats<2> image, Floats<2> weights, const Options& options) {
  const int height = static_cast<int>(image.extent(0)), width = static_cast<int>(image.extent(1));
  const auto pixel = [=](int y, int x) {
    float sum = 0;
    for (int i = 0; i < 5; ++i)
      for (int k = 0; k < 5; ++k)
        sum += weights[i][k] * image[std::clamp(y + i - 2, 0, height - 1)][std::clamp(x + k - 2, 0, width - 1)];
    return sum;
  };
  return generate(image.shape(), pixel, options);
}

Array<int, 2> mandelbrot(int size, const Options& options) {
  const auto steps = [=](int row, int column) {
    const float a = -2 + 3.f * float(column) / float(size), b = -1.5f + 3.f * float(row) / float(size);
    float x = 0, y = 0;
    int step = 0;
    for (; step < 256 && x * x + y * y <= 4; ++step) {
      const float next = x * x - y * y + a;
      y = 2 * x * y + b;
      x = next;
    }
    return step;
  };
  return generate({size, size}, steps, options);
}

Floats<2> black_scholes(Floats<> price, Floats<> strike, Floats<> years, const Options& options) {
  const auto out = empty<float>(2, price.size());
  const auto call = out[0], put = out[1];
  const auto option = [=](int i) {
    constexpr float rate = 0.02f, volatility = 0.3f;
    const float spread = volatility * std::sqrt(years[i]), discounted = strike[i] * std::exp(-rate * years[i]);
    const float d = (std::log(price[i] / strike[i]) + (rate + volatility * volatility / 2) * years[i]) / spread;
    call[i] = price[i] * normal_below(d) - discounted * normal_below(d - spread);
    put[i] = discounted * normal_below(spread - d) - price[i] * normal_below(-d);
  };
  parallel_for(price.size(), option, options);
  return out;
}

Floats<2> nbody(Floats<> x, Floats<> y, Floats<> z, const Options& options) {
  const auto out = empty<float>(3, x.size());
  const auto body = [=](int i) {
    float ax = 0, ay = 0, az = 0;
    for (int k = 0; k < x.size(); ++k) {
      const float dx = x[k] - x[i], dy = y[k] - y[i], dz = z[k] - z[i];
      const float near = 1 / std::sqrt(dx * dx + dy * dy + dz * dz + 0.01f), pull = near * near * near;
      ax += pull * dx, ay += pull * dy, az += pull * dz;
    }
    out[0][i] = ax, out[1][i] = ay, out[2][i] = az;
  };
  parallel_for(x.size(), body, options);
  return out;
}

Array<int> histogram(Array<const std::uint8_t> bytes, const Options& options) {
  const Array<int> bins(256);
  parallel_for(bytes.size(), [=](int i) { atomic_add(bins[bytes[i]], 1); }, options);
  return bins;
}

}  // namespace kc::test
