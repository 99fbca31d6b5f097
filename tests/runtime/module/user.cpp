// module-user FILE [EXPONENT]: calls the functions of functions.cpp on the default device, and prints what they give.
#include <kernelc/module.hpp>

#include <iostream>
#include <numeric>

namespace {

using kc::array;
using kc::Array;

template <class T>
void show(const char* name, const Array<T>& values) {
  const auto all = values.to_vector();
  std::cout << name;
  for (const auto& value : all) std::cout << ' ' << value;
  std::cout << '\n';
}

void call_all(const kc::Module& module, int exponent) {
  const auto w = array({1.f, 2.f, 3.f, 4.f, 5.f, 6.f}).reshape(2, 3);
  const auto x = array({1.f, 2.f, 3.f}), y = array({1.f, 7.f});
  show("dense", module.launch<Array<float>>("dense", w, x, array({1.f, 0.f})));
  show("transposed", module.launch<Array<float>>("dense", w.transpose(), array({2.f, 6.f}), array({1.f, 0.f, -1.f})));
  module.launch("blas::axpy", 2, array({1.f, 5.f}), y, kc::Options{.fast_math = true});
  show("axpy", y);
  const auto both = array({1.f, 8.f});
  module.launch("blas::axpy", 1, both, both);
  show("overlapping", both);
  std::cout << "norm " << module.launch<double>("norm", array({3., 4.}).reshape(1, 2)) << '\n';
  show("powers", module.launch<Array<int>>("powers", array({2, 3}), exponent));
  const Array<unsigned> counts(256);
  module.launch("histogram", array<std::uint8_t>({2, 0, 2}), counts);
  show("histogram", counts.slice(0, 3));
  const Array<int> steps(32);
  std::iota(steps.begin(), steps.end(), 0);
  show("groups", module.launch<Array<int>>("group_sums", steps).slice(0, 2));
  try {
    module.launch("dense", w, y, y).bytes();
  } catch (const kc::BoundsError& error) {
    const std::string text = error.what(), reason = text.substr(text.find("index"));
    std::cout << "fault " << reason.substr(0, reason.find(", at")) << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const kc::Module module = kc::Module::load(argv[1]);
  std::cout << kc::Device().name() << '\n';
  call_all(module, argc > 2 ? std::stoi(argv[2]) : 3);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
