// kc::matmul beside OpenBLAS's or cuBLAS's gemm. All pack their operands inside the timed call.
#include <kernelc/gemm.hpp>

#include "tests/bench/openblas.hpp"
#include "tests/bench/peers.hpp"

namespace kc::bench {
namespace {

constexpr int n = 1024;

template <class T>
std::vector<double> product_of(const Array<const T, 2>& a, const Array<const T, 2>& b) {
  std::vector<double> product(n * n);
  const std::vector<float> left(data(a), data(a) + n * n), right(data(b), data(b) + n * n);
  for (int i = 0; i < n; ++i)
    for (int k = 0; k < n; ++k)
      for (int j = 0; j < n; ++j) product[i * n + j] += double{left[i * n + k]} * right[k * n + j];
  return product;
}

Array<const half, 2> random_halves() {
  const Array<const float> values = random_array(n * n);
  return generate({n, n}, [=](int i, int j) { return half(values[i * n + j]); });
}

}  // namespace

Workload half_gemm() {
  const Array<const half, 2> a = random_halves(), b = random_halves();
  const Array<half, 2> c(n, n);
  const std::vector<double> expected = product_of(a, b);
  auto contenders = peers("half_matmul", n, a, b, c);
  contenders.insert(contenders.begin(), {{ours, [=] { matmul_into(c, a, b, fast); }}, {strict, [=] { matmul_into(c, a, b); }}});
  return {
      .contenders = contenders,
      .reset = [=] { c.fill(wiped); },
      .error = [=] { return greatest_error(c, [&](Index i) { return expected[i]; }); },
      .tolerance = 0x1p-5,  // One step of a half below 64.
  };
}

Workload gemm() {
  constexpr int row_major = 101, as_is = 111;
  const Array<const float, 2> a = random_array(n * n).reshape(n, n), b = random_array(n * n).reshape(n, n);
  const Array<float, 2> c(n, n);
  const std::vector<double> expected = product_of(a, b);

  using Sgemm = void(int, int, int, int, int, int, float, const float*, int, const float*, int, float, float*, int);
  const auto theirs = [=](Sgemm* sgemm) {
    sgemm(row_major, as_is, as_is, n, n, n, 1, data(a), n, data(b), n, 0, data(c), n);
  };
  auto contenders = openblas::beside<Sgemm>([=] { matmul_into(c, a, b, fast); }, "cblas_sgemm", theirs);
  if (is_gpu()) {  // There fast_math goes to cuBLAS.
    contenders.push_back({strict, [=] { matmul_into(c, a, b); }});
    std::ranges::copy(peers("matmul", n, a, b, c), std::back_inserter(contenders));
  }
  return {
      .contenders = contenders,
      .reset = [=] { c.fill(wiped); },
      .error = [=] { return greatest_error(c, [&](Index i) { return expected[i]; }); },
      .tolerance = 1e-3,
  };
}

}  // namespace kc::bench
