// kc::matmul beside OpenBLAS's or cuBLAS's gemm. All pack their operands inside the timed call.
#include <kernelc/gemm.hpp>

#include "tests/bench/openblas.hpp"
#include "tests/bench/peers.hpp"

namespace kc::bench {
namespace {

template <class T>
std::vector<double> product_of(const Array<const T, 2>& a, const Array<const T, 2>& b) {
  const Index rows = a.extent(0), depth = a.extent(1), columns = b.extent(1);
  std::vector<double> product(rows * columns);
  const std::vector<float> left(data(a), data(a) + a.size()), right(data(b), data(b) + b.size());
  for (Index i = 0; i < rows; ++i)
    for (Index k = 0; k < depth; ++k)
      for (Index j = 0; j < columns; ++j)
        product[i * columns + j] += double{left[i * depth + k]} * right[k * columns + j];
  return product;
}

Array<const half, 2> random_halves(int n) {
  const Array<const float> values = random_array(n * n);
  return generate({n, n}, [=](int i, int j) { return half(values[i * n + j]); });
}

}  // namespace

Workload half_gemm() {
  constexpr int n = 1024;
  const Array<const half, 2> a = random_halves(n), b = random_halves(n);
  const Array<half, 2> c(n, n);
  const std::vector<double> expected = product_of(a, b);
  auto contenders = peers("half_matmul", n, a, b, c);
  contenders.insert(contenders.begin(),
                    {{ours, [=] { matmul_into(c, a, b, fast); }}, {strict, [=] { matmul_into(c, a, b); }}});
  return {
      .contenders = contenders,
      .reset = [=] { c.fill(wiped); },
      .error = [=] { return greatest_error(c, [&](Index i) { return expected[i]; }); },
      .tolerance = 0x1p-5,  // One step of a half below 64.
  };
}

Workload gemm(int m, int k, int n) {
  const Array<const float, 2> a = random_array(m * k).reshape(m, k), b = random_array(k * n).reshape(k, n);
  const Array<float, 2> c(m, n);
  const std::vector<double> expected = product_of(a, b);
  const auto multiply = [=](const Options& options) {
    if (m == 1) return matmul_into(c[0], a[0], b, options);
    if (n == 1) return matmul_into(c.reshape(m), a, b.reshape(k), options);
    matmul_into(c, a, b, options);
  };

  constexpr int row_major = 101, as_is = 111, transposed = 112;
  using Sgemm = void(int, int, int, int, int, int, float, const float*, int, const float*, int, float, float*, int);
  using Sgemv = void(int, int, int, int, float, const float*, int, const float*, int, float, float*, int);
  std::vector<Contender> contenders{{ours, [=] { multiply(fast); }}};
  if (m == 1 || n == 1) {
    openblas::add<Sgemv>(contenders, "cblas_sgemv", [=](Sgemv* sgemv) {
      if (m == 1) return sgemv(row_major, transposed, k, n, 1, data(b), n, data(a), 1, 0, data(c), 1);
      sgemv(row_major, as_is, m, k, 1, data(a), k, data(b), 1, 0, data(c), 1);
    });
  } else {
    openblas::add<Sgemm>(contenders, "cblas_sgemm", [=](Sgemm* sgemm) {
      sgemm(row_major, as_is, as_is, m, n, k, 1, data(a), k, data(b), n, 0, data(c), n);
    });
  }
  if (is_gpu()) {  // There fast_math goes to cuBLAS.
    contenders.push_back({strict, [=] { multiply({}); }});
    if (m == n && n == k) std::ranges::copy(peers("matmul", n, a, b, c), std::back_inserter(contenders));
  }
  return {
      .contenders = contenders,
      .reset = [=] { c.fill(wiped); },
      .error = [=] { return greatest_error(c, [&](Index i) { return expected[i]; }); },
      .tolerance = 1e-3,
      .calls = is_gpu() ? 0 : static_cast<int>(std::max<Index>(1, (1 << 24) / (Index{m} * k * n))),
  };
}

}  // namespace kc::bench
