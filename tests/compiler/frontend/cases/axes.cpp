// Mistakes with axes that the build can see.
#include <kernelc/kernelc.hpp>

void axes(kc::Array<float, 2> m) {
  m.permute(1, 0)(0, 0) = kc::sum<1>(m.shape(), [=](int i, int j) { return m(i, j); })[0];
  m.permute(1, 1);  // error: permute must name each axis once
  m.permute(0, 2);  // error: permute must name each axis once
}
