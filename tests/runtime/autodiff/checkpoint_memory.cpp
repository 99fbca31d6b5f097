// Differentiates 1,000 steps of a nonlinear heat equation, and prints how many states' worth of memory that takes.
#include <sys/resource.h>
#include <kernelc/autodiff.hpp>

namespace {

using Field = kc::Array<const double, 2>;

kc::Array<double> final_energy(Field u, int parts, int steps_each) {
  for (int part = 0; part < parts; ++part) {
    u = kc::checkpoint([=] {
      Field v = u;
      for (int step = 0; step < steps_each; ++step)
        v = kc::generate(v.shape(), [=](int i, int j) {
          const double around =
              v.at_or(0, i - 1, j) + v.at_or(0, i + 1, j) + v.at_or(0, i, j - 1) + v.at_or(0, i, j + 1);
          return v(i, j) + (0.1 + 0.05 * v(i, j) * v(i, j)) * (around - 4 * v(i, j));
        });
      return v;
    });
  }
  return kc::sum<0>(u.size(), [all = u.reshape(-1)](int i) { return all[i] * all[i]; });
}

double peak_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

}  // namespace

int main() {
  const Field start = kc::generate({512, 512}, [](int i, int j) { return std::sin(0.01 * i) * std::sin(0.02 * j); });
  kc::value_and_grad([&] { return final_energy(start, 1, 1); },
                     start);  // Loads the compiler, which has memory of its own.
  const double before = peak_bytes();
  const auto [energy, slopes] = kc::value_and_grad([&] { return final_energy(start, 25, 40); }, start);
  const double states = (peak_bytes() - before) / static_cast<double>(start.size() * sizeof(double));

  const auto scaled = [&](double by) {
    return double{final_energy(kc::generate(start.shape(), [=](int i, int j) { return by * start(i, j); }), 25, 40)[0]};
  };
  const double expected = (scaled(1 + 1e-5) - scaled(1 - 1e-5)) / 2e-5;
  const double slope =
      kc::sum(start.shape(), [=, slopes = slopes](int i, int j) { return slopes(i, j) * start(i, j); });
  kc::print("{:.0f} states of memory; the slope is {}, and by differences {}\n", states, slope, expected);
  return states <= 100 && std::abs(slope / expected - 1) < 1e-7 ? 0 : 1;
}
