// This file launches a kernel, so kernelc compiles it. Any C++ compiler may compile its callers.
#include "dense.hpp"

kc::Array<float> dense(kc::Array<const float, 2> w, kc::Array<const float> x, kc::Array<const float> bias,
                       const kc::Options& options) {
  const auto neuron = [=](int i) {
    auto row = w[i];  // A partial lookup: a view, at no cost.
    float sum = bias[i];
    for (int k = 0; k < row.size(); ++k) sum += row[k] * x[k];
    return sum;
  };
  return kc::generate(w.extent(0), neuron, options);
}
