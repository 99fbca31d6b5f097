#pragma once
#include <kernelc/kernelc.hpp>

/// One layer of a neural network: `w * x + bias`.
kc::Array<float> dense(kc::Array<const float, 2> w, kc::Array<const float> x, kc::Array<const float> bias,
                       const kc::Options& options = {});
