"""attention.py [TOKENS]: multi-head attention in C++ kernels, on NumPy's arrays, compared with NumPy's own."""

import sys

import numpy as np

import kernelc

SOURCE = """
#include <kernelc/gemm.hpp>

using Heads = kc::Array<const float, 3>;  // Tokens x heads x features.

kc::Array<float, 3> attention(Heads q, Heads k, Heads v) {
  const auto scores = kc::matmul(q.permute(1, 0, 2), k.permute(1, 2, 0));
  const float scale = 1 / std::sqrt(float(q.extent(2)));
  const auto larger = [](float a, float b) { return std::max(a, b); };
  const auto top = kc::reduce<2>(scores.shape(), -INFINITY, larger, scores);
  kc::parallel_for(scores.shape(), [=](int h, int i, int j) {
    scores(h, i, j) = std::exp(scale * (scores(h, i, j) - top(h, i)));
  });
  const auto total = kc::sum<2>(scores.shape(), scores);
  const auto mixed = kc::matmul(scores, v.permute(1, 0, 2));
  return kc::generate(q.shape(), [=](int i, int h, int f) { return mixed(h, i, f) / total(h, i); });
}
"""


def main() -> None:
    tokens = int(sys.argv[1]) if len(sys.argv) > 1 else 256
    q, k, v = np.random.default_rng(1).standard_normal((3, tokens, 8, 64), np.float32)

    kernels = kernelc.compile(SOURCE)
    out = np.asarray(kernels.attention(q, k, v))

    weights = np.exp(np.einsum("ihf,jhf->hij", q, k, dtype=float) / 8)
    expected = np.einsum("hij,jhf->ihf", weights / weights.sum(2, keepdims=True), v)
    np.testing.assert_allclose(out, expected, atol=1e-5)
    print(f"attention of shape {out.shape} agrees with NumPy's")


if __name__ == "__main__":
    main()
