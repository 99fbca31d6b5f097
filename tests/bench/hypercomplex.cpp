// kc::multiply on sedenions, beside a recursion that finds one component at a time.
#include <kernelc/hypercomplex.hpp>

#include "tests/bench/openmp.hpp"
#include "tests/bench/workload.hpp"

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

Workload hypercomplex_multiply() {
  constexpr int count = 1 << 16, n = 16;
  const Array<const float, 2> a = random_array(count * n).reshape(count, n);
  const Array<const float, 2> b = random_array(count * n).reshape(count, n);
  const Array<float, 2> out(count, n);
  const auto expected = [=](Index at) {
    const int t = static_cast<int>(at % n);
    double sum = 0;
    for (int i = 0; i < n; ++i) sum += sign(i, i ^ t, n) * double{a(at / n, i)} * b(at / n, i ^ t);
    return sum;
  };
  return {
      .contenders = {{"kernelc", [=] { multiply_into(out, a, b, fast); }},
                     {"OpenMP", [=] { openmp::cayley_dickson(count, n, data(a), data(b), data(out)); }}},
      .reset = [=] { out.fill(wiped); },
      .error = [=] { return greatest_error(out, expected); },
      .tolerance = 1e-5,
  };
}

}  // namespace kc::bench
