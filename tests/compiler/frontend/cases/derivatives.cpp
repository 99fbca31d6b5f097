// What grad and jacobian refuse.
#include <kernelc/autodiff.hpp>

using Pair = kc::Vec<float, 2>;

float rough_log(float x) {
  return std::bit_cast<int>(x) * 0x1p-23f - 127;  // error: kc-derivative with_gradient
}

float through(kc::Array<float> scratch, Pair p) {
  scratch[0] = p[0];
  for (int k = 1; k < scratch.size(); ++k) scratch[k] = 1;
  return scratch[0] * p[1];  // error: kc-derivative use a local array
}

void derivatives(kc::Array<float> x, kc::Array<float> scratch) {
  kc::parallel_for(2, [=](int i) { x[i] = kc::grad(rough_log, x[i]); });
  kc::parallel_for(2, [=](int i) { x[i] = kc::grad([](float v) { return std::signbit(v) ? v : v * int(v); }, x[i]); });
  kc::parallel_for(1, [=](int i) { x[i] = kc::grad([&](Pair p) { return through(scratch, p); }, Pair{1, 2})[0]; });
  kc::parallel_for(2, [=](int i) { x[i] = kc::grad([](float v) { return float(v * 3.0L); }, x[i]); });  // error: kc-derivative long double
  kc::parallel_groups(1, 2, [=](kc::Thread<1> t) { x[0] = kc::grad([&](float v) { return t.sync(), v; }, 1.f); });  // error: kc-derivative one thread
  kc::parallel_for(2, [=](int i) {
    const auto f = [](float v) { return kc::with_gradient([=](float u) { return u * v; }, [](float, float g) { return g; })(v); };  // error: kc-derivative captures
    x[i] = kc::grad(f, x[i]);
  });
}
