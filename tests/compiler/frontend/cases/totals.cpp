// A reduction's total has the type of its identity, which must hold what the lambda returns.
#include <complex>
#include <kernelc/kernelc.hpp>

using kc::bfloat16, kc::half, kc::Vec;
constexpr std::plus<> add;

void totals(kc::Array<half> out, kc::Array<int> count) {
  kc::reduce(3, half(0), add, [](int) { return 7e4F; });  // error: kc-narrowing-identity
  kc::reduce(3, half(0), add, [](int) { return 70000; });  // error: kc-narrowing-identity
  kc::reduce(3, half(0), add, [](int) { return bfloat16(7e4F); });  // error: kc-narrowing-identity
  kc::reduce(3, bfloat16(0), add, [](int) { return half(1.001F); });  // error: kc-narrowing-identity
  kc::reduce({2, 3}, bfloat16(0), add, [](int, int) { return 0.1; });  // error: kc-narrowing-identity
  kc::reduce(3, _Float16(0), add, [](int) { return 7e4F; });  // error: kc-narrowing-identity
  kc::reduce_into(out, 3, half(0), add, [](int) { return 7e4; });  // error: kc-narrowing-identity
  kc::reduce(3, Vec<half, 2>{}, add, [](int) { return Vec{7e4F, 1.0F}; });  // error: kc-narrowing-identity
  kc::reduce(3, std::complex<float>(), add, [](int) { return 1e300; });  // error: kc-narrowing-identity
  kc::sum_into(count, 3, [](int) { return half(0.5F); });  // error: kc-narrowing-identity holds integers

  kc::reduce(3, half(0), add, [](int i) { return half(i); });
  kc::reduce(3, half(0), add, [](int i) { return i > 0; });
  kc::reduce(3, 0.0F, add, [](int i) { return bfloat16(i); });
  kc::reduce(3, Vec<half, 2>{}, add, [](int i) { return Vec<half, 2>::all(i); });
  kc::reduce(3, std::complex<double>(), add, [](int i) { return std::complex<float>(i, 1); });
  kc::sum_into(out, 3, [](int i) { return half(i); });
}
