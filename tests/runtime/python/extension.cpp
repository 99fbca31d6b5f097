// A user's own extension. docs/python.md quotes it.
#include <kernelc/kernelc.hpp>
#include <kernelc/pybind11.hpp>

kc::Array<float> row_sums(kc::Array<const float, 2> m) {
  return kc::sum<1>(m.shape(), [=](int i, int j) { return m(i, j); });
}

PYBIND11_MODULE(extension, module) {
  module.def("row_sums", row_sums);
  module.def("mark", [](kc::Array<float> x, int at) { x[at] = -1; });
  module.def("mark", [](kc::Array<std::int64_t> x, int at) { x[at] = -2; });
  module.def("keep_until_exit", [](kc::Array<const float> x) { static const kc::Array<const float> kept = x; });
}
