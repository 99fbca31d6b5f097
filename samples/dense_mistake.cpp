// The dense layer with a forgotten index. It does not compile: see what `kernelc check` says about it.
#include <kernelc/kernelc.hpp>

kc::Array<float> dense(kc::Array<const float, 2> w, kc::Array<const float> x, kc::Array<const float> bias) {
  return kc::generate(w.extent(0), [=](int i) {
    auto row = w[i];
    float sum = bias[i];
    for (int k = 0; k < row.size(); ++k) sum += x[k] * row;
    return sum;
  });
}
