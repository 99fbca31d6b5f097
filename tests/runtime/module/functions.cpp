// The source of version-1.kcm, which is kept for good. The tests also pack it afresh, and compile it as ordinary code
// for their reference. So add no function here, and change the meaning of none.
#include "tests/runtime/module/functions.hpp"

#include <cassert>
#include <cmath>

using kc::Array;
using kc::Index;

Array<float> dense(Array<const float, 2> w, Array<const float> x, Array<const float> bias) {
  return kc::generate(w.extent(0), [=](int i) {
    auto row = w[i];
    float sum = bias[i];
    for (int k = 0; k < row.size(); ++k) sum += row[k] * x[k];
    return sum;
  });
}

void blas::axpy(float a, const Array<const float>& x, Array<float>& y, const kc::Options& options) {
  if (x.size() != y.size())
    throw kc::ShapeError("x has " + std::to_string(x.size()) + " elements and y has " + std::to_string(y.size()));
  kc::parallel_for(y.size(), [&](Index i) { y[i] += a * x[i]; }, options);
}

double norm(Array<const double, 2> a) {
  return std::sqrt(kc::sum(a.shape(), [=](int i, int j) { return a(i, j) * a(i, j); }));
}

Peak peak(Array<const float> x, Peak floor) {
  const auto higher = [](Peak a, Peak b) { return b.value > a.value || (b.value == a.value && b.at < a.at) ? b : a; };
  return kc::reduce(x.size(), floor, higher, [=](int i) { return Peak{x[i], i}; });
}

Array<float, 2> diffuse(Array<const float, 2> start, int steps) {
  Array<float, 2> now = start.copy(), next = start.copy();
  const auto [h, w] = start.shape();
  for (int step = 0; step < steps; ++step) {
    kc::parallel_for(
        kc::range({1, 1}, {h - 1, w - 1}),
        [=](int y, int x) { next(y, x) = 0.25f * (now(y - 1, x) + now(y + 1, x) + now(y, x - 1) + now(y, x + 1)); },
        {.name = "step"});
    std::swap(now, next);
  }
  return now.slice<1>(w - 1, -1, -1).transpose();
}

static int power(int base, int exponent) { return exponent ? base * power(base, exponent - 1) : 1; }

Array<int> powers(Array<const int> x, kc::Const<int> exponent) {
  return kc::generate(x.size(), [=](int i) {
    const auto terms = kc::local<int>(exponent + 1);
    for (int k = 0; k <= exponent; ++k) terms[k] = x[i] + k;
    return power(x[i], exponent) + terms[x[i] % (exponent + 1)];
  });
}

void histogram(Array<const std::uint8_t> values, Array<unsigned> counts) {
  counts.fill(0);
  kc::parallel_for(values.size(), [=](int i) { kc::atomic_add(counts[values[i]], 1U); });
}

Array<int> group_sums(Array<const int> x) {
  const auto out = kc::empty<int>(x.size());
  kc::parallel_groups(x.size() / 32, 32, [=](kc::Thread<1> t) {
    const auto staged = t.shared<int>(32);
    staged[t.local(0)] = x[t.global(0)];
    t.sync();
    out[t.global(0)] = static_cast<int>(t.sum(staged[31 - t.local(0)])) + t.shuffle(staged[t.local(0)], t.local(0) ^ 1);
  });
  return out;
}

Array<int> running_sums(Array<const int> x) { return kc::inclusive_scan(x, std::plus<>()); }

// As many of the IR's operations as fit, all of which give the same bits on every device.
Array<std::int64_t> integers(Array<const std::int64_t> x, Array<int> extremes, Table table, Mode mode) {
  return kc::generate(x.size(), [=](int i) {
    static constexpr std::array<short, 4> primes{2, 3, -5, 7};
    const std::int64_t v = x[i];
    const auto u = static_cast<std::uint64_t>(v);
    assert(v != 13);
    std::array<int, 4> scratch{1, 2, 3, 4};
    const std::array<int*, 2> ends{scratch.data(), &scratch[3]};
    *ends[u & 1] += static_cast<signed char>(v);
    std::int64_t r = v / (i + 1) + v % 7 + static_cast<std::int64_t>(u / (i + 2) + u % (i + 3) + (u >> 3)) + (v >> 2);
    r ^= (std::int64_t{i} << 5) | std::popcount(u) | (std::countl_zero(u) * std::countr_zero(u));
    r += std::min<std::int64_t>(v, 3) - std::max<std::int64_t>(v, -3) + (std::min(u, 9UL) <= std::max(u / 2, 4UL));
    switch (i % 4) {
      case 0: r += primes[u % 4]; [[fallthrough]];
      case 1: r += table.entries[u % 8]; break;
      default:
        for (int k = 0;; ++k) {
          if (k == 1) continue;
          if (k >= i % 5) break;
          r += scratch[k];
        }
    }
    kc::atomic_min(extremes[0], static_cast<int>(v));
    kc::atomic_max(extremes[1], static_cast<int>(v));
    if (i == 0) r += kc::atomic_exchange(extremes[2], 5) + kc::atomic_cas(extremes[3], 0, 6);
    return mode == Mode::Negated ? -r : r;
  });
}

Array<double> reals(Array<const float> x, Array<kc::half> halves, std::complex<float> turn, bool wide) {
  return kc::generate(x.size(), [=](int i) {
    const float v = x[i];
    halves[i] = halves[i] * kc::half(v);
    double r = std::floor(v) + std::ceil(v) + std::trunc(v) + std::rint(v) + std::round(v) + std::sqrt(std::abs(v));
    r += std::copysign(std::fmin(v, 2.0f), -v) / std::fmax(v, 0.5f) + std::fmod(v, 1.5f) + (turn * v).imag();
    r += static_cast<int>(v) + static_cast<double>(static_cast<unsigned>(v * v)) + (v <= 1) + (v < 0) + (v != 3);
    r += std::bit_cast<int>(v) & 0xFF;
    return wide ? static_cast<double>(static_cast<long double>(r) / 3) : r;
  });
}

void report(Array<const int> x) {
  kc::print("{} values\n", x.size());
  kc::parallel_for(1, [=](int i) { kc::print("first {} half {}\n", x[i], x[i] * 0.5f); });
  kc::sync();
}
