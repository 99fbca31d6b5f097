// The workloads on matrices and images.
#include <algorithm>

#include "tests/bench/openblas.hpp"
#include "tests/bench/peers.hpp"

namespace kc::bench {
namespace {

constexpr int row_major = 101, as_is = 111;

Array<const float, 2> random_matrix(Index rows, Index columns) {
  return random_array(rows * columns).reshape(rows, columns);
}

/// A workload that fills `out`. The float64 reference is worked out once.
template <int Rank, class Expected>
Workload filling(const Array<float, Rank>& out, std::vector<Contender> contenders, Expected expected, double tolerance,
                 Index bytes = 0) {
  const auto values = std::make_shared<std::vector<double>>(out.size());
  for (Index i = 0; i < out.size(); ++i) (*values)[i] = expected(i);
  return {std::move(contenders), [=] { out.fill(wiped); },
          [=] { return greatest_error(out, [&](Index i) { return (*values)[i]; }); }, tolerance, bytes};
}

}  // namespace

Workload dense(Size size) {
  const int n = size.pick(4096, 256, 2);
  const Array<const float, 2> w = random_matrix(n, n);
  const Array<const float> x = random_array(n), bias = random_array(n);
  const Array<float> out(n);
  const auto neuron = [=](int i) {
    auto row = w[i];
    float sum = bias[i];
    for (int k = 0; k < row.size(); ++k) sum += row[k] * x[k];
    out[i] = sum;
  };
  auto others = peers("dense", n, n, w, x, bias, out);
  openblas::add<void(int, int, int, int, float, const float*, int, const float*, int, float, float*, int)>(
      others, "cblas_sgemv", [=](auto gemv) {
        gemv(row_major, as_is, n, n, 1, data(w), n, data(x), 1, 1, std::copy_n(data(bias), n, data(out)) - n, 1);
      });
  const auto expected = [&](Index i) {
    return std::inner_product(data(x), data(x) + n, data(w[i]), double{bias[i]}, std::plus(),
                              std::multiplies<double>());
  };
  return filling(out, beside([=](const Options& options) { parallel_for(n, neuron, options); }, others), expected, 1e-3,
                 4 * w.size());
}

Workload matmul(Size size) {
  const int n = size.pick(512, 96, 3);
  const Array<const float, 2> a = random_matrix(n, n), b = random_matrix(n, n), columns = b.transpose().copy();
  const Array<float, 2> c(n, n);
  const auto element = [=](int i, int j) {
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a[i][k] * b[k][j];
    c[i][j] = sum;
  };
  auto others = peers("matmul", n, a, b, c);
  openblas::add<void(int, int, int, int, int, int, float, const float*, int, const float*, int, float, float*, int)>(
      others, "cblas_sgemm",
      [=](auto gemm) { gemm(row_major, as_is, as_is, n, n, n, 1, data(a), n, data(b), n, 0, data(c), n); });
  const auto expected = [&](Index i) {
    const float* row = data(a[i / n]);
    return std::inner_product(row, row + n, data(columns[i % n]), 0.0, std::plus(), std::multiplies<double>());
  };
  return filling(c, beside([=](const Options& options) { parallel_for(c.shape(), element, options); }, others),
                 expected, 1e-3);
}

Workload pack_lhs(Size size) {
  const int rows = size.pick(2047, 255, 2), columns = rows - 2;
  const int down = (rows + 7) / 8 * 2, across = (columns + 3) / 4;
  const Array<const float, 2> a = random_matrix(rows, columns);
  const Array<float, 2> out(down / 2, across * 32);
  const auto block = [=](int y, int x) {
    auto packed = out[y / 2];
    for (int r = 0; r < 4; ++r)
      for (int c = 0; c < 4; ++c) packed[32 * x + 16 * (y % 2) + 4 * r + c] = a.at_or(0, 4 * y + r, 4 * x + c);
  };
  const auto kernel = [=](const Options& options) { parallel_for({down, across}, block, options); };
  const auto expected = [&](Index i) {
    return a.at_or(0, i / 32 / across * 8 + i % 32 / 4, i / 32 % across * 4 + i % 4);
  };
  return filling(out, beside(kernel, peers("pack_lhs", rows, columns, a, out)), expected, 0,
                 4 * (a.size() + out.size()));
}

Workload blur(Size size) {
  const int n = size.pick(2048, 256, 2);
  const Array<const float, 2> weights = random_matrix(5, 5), image = random_matrix(n, n);
  const Array<float, 2> out(n, n);
  const auto pixel = [=](auto sum, int y, int x) {
    for (int dy = -2; dy <= 2; ++dy)
      for (int dx = -2; dx <= 2; ++dx)
        sum +=
            decltype(sum){weights(dy + 2, dx + 2)} * image(std::clamp(y + dy, 0, n - 1), std::clamp(x + dx, 0, n - 1));
    return sum;
  };
  const auto kernel = [=](const Options& options) {
    parallel_for(out.shape(), [=](int y, int x) { out(y, x) = pixel(0.0f, y, x); }, options);
  };
  return filling(
      out, beside(kernel, peers("blur", n, weights, image, out)),
      [&](Index i) { return pixel(0.0, int(i / n), int(i % n)); }, 1e-5, 8 * out.size());
}

}  // namespace kc::bench
