#include <kernelc/launch.hpp>

#include "scale.hpp"

int from_kernel(bool overflow) {
  const std::vector<int> one(1);
  if (overflow) return *(one.data() + 1);
  const auto values = kc::generate(2, make(scale, 2 * scale)).reshape(1, 2);
#if __cplusplus > 202002
  return kc::generate(1, [=](int i) { return values[i, 1]; })[0];
#else
  return values(0, 1);
#endif
}
