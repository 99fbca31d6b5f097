// kc::matmul beside OpenBLAS's or cuBLAS's sgemm. All pack their operands inside the timed call.
#include <kernelc/gemm.hpp>

#include "tests/bench/openblas.hpp"
#include "tests/bench/peers.hpp"

namespace kc::bench {

Workload gemm() {
  constexpr int n = 1024, row_major = 101, as_is = 111;
  const Array<const float, 2> a = random_array(n * n).reshape(n, n), b = random_array(n * n).reshape(n, n);
  const Array<float, 2> c(n, n);
  std::vector<double> expected(n * n);
  const float *left = data(a), *right = data(b);
  for (int i = 0; i < n; ++i)
    for (int k = 0; k < n; ++k)
      for (int j = 0; j < n; ++j) expected[i * n + j] += double{left[i * n + k]} * right[k * n + j];

  using Sgemm = void(int, int, int, int, int, int, float, const float*, int, const float*, int, float, float*, int);
  const auto theirs = [=](Sgemm* sgemm) {
    sgemm(row_major, as_is, as_is, n, n, n, 1, data(a), n, data(b), n, 0, data(c), n);
  };
  auto contenders = openblas::beside<Sgemm>([=] { matmul_into(c, a, b, fast); }, "cblas_sgemm", theirs);
  if (is_gpu()) std::ranges::copy(peers("matmul", n, a, b, c), std::back_inserter(contenders));
  return {
      .contenders = contenders,
      .reset = [=] { c.fill(wiped); },
      .error = [=] { return greatest_error(c, [&](Index i) { return expected[i]; }); },
      .tolerance = 1e-3,
  };
}

}  // namespace kc::bench
