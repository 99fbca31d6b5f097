#include "tests/bench/workload.hpp"

#include <random>

namespace kc::bench {
namespace {

/// The sign in e_i e_j = +-e_(i ^ j).
int sign(int i, int j, int n) {
  if (i == 0 || j == 0) return 1;
  const int h = n / 2;
  if (i < h) return j < h ? sign(i, j, h) : sign(j - h, i, h);
  if (j < h) return -sign(i - h, j, h);
  return j == h ? -1 : sign(j - h, i - h, h);
}

}  // namespace

bool is_gpu() { return Device().capabilities().compute_capability != 0; }

int Size::pick(int standard, int in_cache, int power) const {
  switch (kind) {
    case Kind::InCache: return in_cache;
    case Kind::Odd: return (standard - standard / 50) | 1;
    case Kind::TenTimes: return static_cast<int>(standard * std::pow(10, 1.0 / power));
    default: return standard;
  }
}

Array<const float> random_array(Index size, float low, float high) {
  static std::minstd_rand engine(1);
  std::uniform_real_distribution<float> uniform(low, high);
  const Array<float> values = empty<float>(size);
  std::generate_n(data(values), size, [&] { return uniform(engine); });
  return values;
}

double cayley_dickson_error(const Array<const float, 2>& a, const Array<const float, 2>& b,
                            const Array<const float, 2>& product) {
  const auto n = static_cast<int>(a.extent(1));
  std::vector<int> signs(static_cast<std::size_t>(n) * n);
  for (int i = 0; i < n * n; ++i) signs[i] = sign(i / n, i % n, n);
  const float *left = data(a), *right = data(b);
  return greatest_error(product, [&](Index at) {
    const Index t = at % n, row = at - t;
    double sum = 0;
    for (Index i = 0; i < n; ++i) sum += signs[i * n + (i ^ t)] * double{left[row + i]} * right[row + (i ^ t)];
    return sum;
  });
}

}  // namespace kc::bench
