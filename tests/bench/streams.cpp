// The workloads that pass once over long arrays.
#include "tests/bench/openblas.hpp"
#include "tests/bench/peers.hpp"

namespace kc::bench {

Workload saxpy(Size size) {
  const int n = size.pick(1 << 24, 1 << 16);
  const float a = 0.75f;
  const Array<const float> x = random_array(n), first_y = random_array(n);
  const Array<float> y(n);
  const auto kernel = [=, a = a](const Options& options) {
    parallel_for(n, [=](int i) { y[i] = a * x[i] + y[i]; }, options);
  };
  auto others = peers("saxpy", n, a, x, y);
  openblas::add<void(int, float, const float*, int, float*, int)>(
      others, "cblas_saxpy", [=](auto axpy) { axpy(n, a, data(x), 1, data(y), 1); });
  const auto error = [=] {
    return greatest_error(y, [u = data(x), v = data(first_y), a](Index i) { return double{a} * u[i] + v[i]; });
  };
  return {beside(kernel, others), [=] { std::copy_n(data(first_y), n, data(y)); }, error, 1e-6, Index{12} * n};
}

Workload dot(Size size) {
  const int n = size.pick(1 << 24, 1 << 16);
  const Array<const float> x = random_array(n), y = random_array(n);
  const Array<float> result(1);
  const auto kernel = [=](const Options& options) { sum_into(result, n, [=](int i) { return x[i] * y[i]; }, options); };
  auto others = peers("dot", n, x, y, result);
  openblas::add<float(int, const float*, int, const float*, int)>(
      others, "cblas_sdot", [=](auto sdot) { result[0] = sdot(n, data(x), 1, data(y), 1); });
  const double expected =
      std::inner_product(data(x), data(x) + n, data(y), 0.0, std::plus(), std::multiplies<double>());
  return {beside(kernel, others), [=] { result.fill(wiped); },
          [=] { return std::abs(result[0] - expected) / std::sqrt(n); }, 1e-3, Index{8} * n};
}

Workload add_column(Size size) {
  const int batches = size.pick(16, 2), rows = size.kind == Size::Kind::TenTimes ? 1024 : size.pick(1024, 128);
  const int columns = rows;
  const float beta = 0.5f;
  const Array<const float, 3> a = random_array(Index{batches} * rows * columns).reshape(batches, rows, columns);
  const Array<const float> v = random_array(rows);
  const Array<float, 3> c(a.shape());
  const auto kernel = [=, beta = beta](const Options& options) {
    parallel_for(a.shape(), [=](int b, int r, int k) { c[b][r][k] = a[b][r][k] + v[r] * beta; }, options);
  };
  const auto error = [=] {
    return greatest_error(c, [&, from = data(a), column = data(v)](Index i) {
      return from[i] + double{column[i / columns % rows]} * beta;
    });
  };
  return {beside(kernel, peers("add_column", batches, rows, columns, a, v, beta, c)), [=] { c.fill(wiped); }, error,
          1e-6, 8 * a.size()};
}

Workload histogram(Size size) {
  const int n = size.pick(1 << 24, 1 << 16);
  const Array<const std::uint8_t> bytes = generate(n, [](int i) { return std::uint8_t(Rng(1, i).next()); });
  const Array<int> bins(256);
  std::array<int, 256> expected{};
  for (const std::uint8_t byte : std::span(data(bytes), n)) ++expected[byte];
  const auto kernel = [=](const Options& options) {
    parallel_for(n, [=](int i) { atomic_add(bins[bytes[i]], 1); }, options);
  };
  return {beside(kernel, peers("histogram", n, bytes, bins)), [=] { bins.fill(0); },
          [=] { return greatest_error(bins, [&](Index i) { return expected[i]; }); }, 0};
}

Workload copy() {
  constexpr int n = 1 << 24;
  const Array<const float> from = random_array(n);
  const Array<float> to(n);
  auto contenders = peers("copy", n, from, to);
  contenders.insert(contenders.begin(), {ours, [=] { parallel_for(n, [=](int i) { to[i] = from[i]; }); }});
  return {contenders, [=] { to.fill(wiped); }, [=] { return greatest_error(to, [&](Index i) { return from[i]; }); }, 0};
}

Workload launch(bool waits) {
  constexpr int n = 64;
  const Array<const float> x = random_array(n);
  const Array<float> y(n);
  auto contenders = peers(is_gpu() ? "raw_launch" : "saxpy", n, 1.0f, x, y);
  contenders.insert(contenders.begin(), {ours, [=] { parallel_for(n, [&](int i) { y[i] = x[i] + y[i]; }, fast); }});
  std::erase_if(contenders, [](const Contender& peer) { return peer.name == "Numba"; });  // It would time our socket.
  for (Contender& contender : contenders)
    if (waits) contender.run = [run = contender.run, wait = contender.wait] { run(), wait(); };
  return {.contenders = contenders,
          .reset = [=] { y.fill(0); },
          .error = [=] { return greatest_error(y, [&](Index i) { return x[i]; }); },
          .tolerance = 0,
          .calls = 1000};
}

}  // namespace kc::bench
