// The workloads whose time goes into arithmetic.
#include "tests/bench/peers.hpp"

namespace kc::bench {
namespace {

/// Component `t` of a * b, each of length n and conjugated where its flag says so.
float component(const float* a, bool conj_a, const float* b, bool conj_b, int t, int n) {
  if (n == 1) return a[0] * b[0];
  const int h = n / 2, sa = conj_a ? -1 : 1, sb = conj_b ? -1 : 1;
  if (t < h) return component(a, conj_a, b, conj_b, t, h) - sa * sb * component(b + h, true, a + h, false, t, h);
  return sb * component(b + h, false, a, conj_a, t - h, h) + sa * component(a + h, false, b, !conj_b, t - h, h);
}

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

/// The normal distribution, by formula 26.2.17 of Abramowitz and Stegun.
template <class Real>
Real normal_below(Real d) {
  const Real k = 1 / (1 + 0.2316419f * std::abs(d));
  const Real tail = 0.39894228f * std::exp(-0.5f * d * d) * k *
                    (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  return d > 0 ? 1 - tail : tail;
}

template <class Real>
std::pair<Real, Real> call_and_put(Real price, Real strike, Real years, Real rate, Real volatility) {
  const Real spread = volatility * std::sqrt(years), due = strike * std::exp(-rate * years);
  const Real d = (std::log(price / strike) + (rate + 0.5f * volatility * volatility) * years) / spread;
  const Real first = normal_below(d), second = normal_below(d - spread);
  return {price * first - due * second, due * (1 - second) - price * (1 - first)};
}

}  // namespace

Workload sedenion(Size size) {
  const int count = size.pick(1 << 16, 1 << 11);
  const Const n = 16;
  const Array<const float, 2> a = random_array(Index{count} * n).reshape(count, n),
                              b = random_array(a.size()).reshape(count, n);
  const Array<float, 2> out(a.shape());
  const auto kernel = [=](const Options& options) {
    parallel_for(
        out.shape(), [=](int i, int t) { out[i][t] = component(&a[i][0], false, &b[i][0], false, t, n); }, options);
  };
  return {beside(kernel, peers("sedenion", count, n.value(), a, b, out)), [=] { out.fill(wiped); },
          [=] { return cayley_dickson_error(a, b, out); }, 1e-5};
}

Workload mandelbrot(Size size) {
  const int n = size.pick(1024, 128, 2), max_steps = 256;
  const Array<int, 2> steps(n, n);
  const auto kernel = [=, max_steps = max_steps, step = 3.f / n](const Options& options) {
    parallel_for(
        steps.shape(), [=](int y, int x) { steps(y, x) = escape_time(-2 + x * step, -1.5f + y * step, max_steps); },
        options);
  };
  const auto expected = std::make_shared<std::vector<int>>();
  for (int y = 0; y < n; ++y)
    for (int x = 0; x < n; ++x) expected->push_back(escape_time(-2 + x * 3.0 / n, -1.5 + y * 3.0 / n, max_steps));
  // Rounding decides when a point near the boundary escapes, so the error is the share of points that differ. A point
  // that was never written is not excused.
  const auto error = [=] {
    const double differing =
        std::inner_product(expected->begin(), expected->end(), data(steps), 0.0, std::plus(),
                           [&](int right, int got) { return got < 0 ? steps.size() : got != right; });
    return differing / steps.size();
  };
  return {beside(kernel, peers("mandelbrot", n, n, max_steps, steps)), [=] { steps.fill(-1); }, error, 0.01};
}

Workload black_scholes(Size size) {
  const int n = size.pick(1 << 22, 1 << 14);
  const float rate = 0.02f, volatility = 0.3f;
  const Array<const float> price = random_array(n, 5, 30), strike = random_array(n, 1, 100),
                           years = random_array(n, 0.25, 10);
  const Array<float> call(n), put(n);
  const auto option = [=, rate = rate, volatility = volatility](int i) {
    std::tie(call[i], put[i]) = call_and_put(price[i], strike[i], years[i], rate, volatility);
  };
  const auto expected = std::make_shared<std::vector<std::pair<double, double>>>(n);
  for (int i = 0; i < n; ++i) (*expected)[i] = call_and_put<double>(price[i], strike[i], years[i], rate, volatility);
  const auto error = [=] {
    return greatest_error(call, [&](Index i) { return (*expected)[i].first; }) +
           greatest_error(put, [&](Index i) { return (*expected)[i].second; });
  };
  return {beside([=](const Options& options) { parallel_for(n, option, options); },
                 peers("black_scholes", n, rate, volatility, price, strike, years, call, put)),
          [=] { call.fill(wiped), put.fill(wiped); }, error, 1e-3, Index{20} * n};
}

Workload nbody(Size size) {
  const int n = size.pick(4096, 512, 2);
  const Array<const float> x = random_array(n), y = random_array(n), z = random_array(n), mass = random_array(n);
  const Array<float, 2> out(3, n);
  const auto acceleration = [=]<class Real>(Real softening, int i) {
    Real ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; ++j) {
      const Real dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
      const Real near = 1 / std::sqrt(dx * dx + dy * dy + dz * dz + softening), pull = mass[j] * near * near * near;
      ax += dx * pull, ay += dy * pull, az += dz * pull;
    }
    return std::tuple(ax, ay, az);
  };
  const auto body = [=](int i) { std::tie(out(0, i), out(1, i), out(2, i)) = acceleration(0.01f, i); };
  const Array<double, 2> expected(3, n);
  for (int i = 0; i < n; ++i) std::tie(expected(0, i), expected(1, i), expected(2, i)) = acceleration(double{0.01f}, i);
  return {
      beside([=](const Options& options) { parallel_for(n, body, options); }, peers("nbody", n, x, y, z, mass, out)),
      [=] { out.fill(wiped); }, [=] { return greatest_error(out, [&](Index i) { return expected(i / n, i % n); }); },
      1e-2};
}

}  // namespace kc::bench
