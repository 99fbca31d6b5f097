// One run reports all of a file's errors, although some of its lambdas do not compile.
#include <algorithm>
#include <kernelc/kernelc.hpp>

thread_local float gain = 2;
struct Opaque {};

#define KERNEL(...) kc::parallel_for(4, [=](int i) { __VA_ARGS__; })
template <class F> void wrapper(F f) { kc::generate(4, f); }

void mistakes(kc::Array<float> x, kc::Array<float, 2> w) {
  kc::parallel_for(4, [=](int i) { x[i] = undeclared; });  // error: undeclared
  kc::parallel_for(4, [=](int i) { x[i] = gain; });  // error: kc-host-memory
  kc::generate(4, [=](int i) { return x[i].real; });  // error: member reference
  kc::parallel_for(4, [=](int i) { x[i] = w[i]; });  // error: kc-partial-lookup
  kc::parallel_for(4, [=](int i) { x[i] = std::min(i, x.size()); });  // error: std::min<kc::Index>
  kc::parallel_for(4, [=](int i) { x[i] = std::max(x[i], 0.5); });  // error: std::max<double>
  kc::parallel_for(4, [=](int) { (void)std::max(Opaque(), Opaque()); });  // error: invalid operands
  KERNEL(w[i] += 1);  // error: kc-partial-lookup
  wrapper([=](int i) { auto v = nowhere(i); return v; });  // error: undeclared
  kc::parallel_for(4, [=](int i) { delete &x[i]; });  // error: kc-unsupported
}
