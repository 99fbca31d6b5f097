// What package_test.py compiles and calls.
#include <kernelc/kernelc.hpp>

#include <complex>

using kc::Array;

Array<float> dense(Array<const float, 2> w, Array<const float> x, Array<const float> bias) {
  return kc::generate(w.extent(0), [=](int i) {
    float sum = bias[i];
    for (int k = 0; k < w.extent(1); ++k) sum += w(i, k) * x[k];
    return sum;
  });
}

void add_position(Array<float, 2> a) {
  kc::parallel_for(a.shape(), [=](int i, int j) { a(i, j) += 10 * i + j; });
}

Array<const float, 2> flipped(Array<const float, 2> a) {
  return kc::parallel_for(0, [](int) {}), a.transpose();
}

void shift(Array<float> to, Array<const float> from) {
  to.assign(from), kc::parallel_for(0, [](int) {});
}

Array<int> divide(Array<const int> x, std::int8_t by) {
  return kc::generate(x.size(), [=](int i) { return x[i] / by; });
}

struct Particle {
  float position;
  std::int32_t age;
};

Array<Particle> age(Array<const Particle> all, Particle step) {
  return kc::generate(all.size(),
                      [=](int i) { return Particle{all[i].position + step.position, all[i].age + step.age}; });
}

Array<kc::bfloat16> halve(Array<const kc::half> x) {
  return kc::generate(x.size(), [=](int i) { return kc::bfloat16(float(x[i]) / 2); });
}

/// Waits for another thread of the host to set flags[1].
void meet(Array<int> flags) {
  kc::parallel_for(1, [=](int) {
    kc::atomic_store(flags[0], 1);
    while (kc::atomic_load(flags[1]) == 0) {
    }
  });
}

namespace maths {

std::complex<double> scaled_sum(Array<const std::complex<double>> z, std::complex<double> lambda, bool device,
                                std::uint64_t) {
  return kc::sum(z.size(), [=](int i) { return device ? lambda * z[i] : z[i]; });
}

}  // namespace maths
