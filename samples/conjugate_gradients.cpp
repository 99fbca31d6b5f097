// Solves Poisson's equation on a square by conjugate gradients. The matrix is never stored: it is a stencil.
#include <kernelc/kernelc.hpp>

#include "command.hpp"

namespace {

using Grid = kc::Array<double, 2>;

double minus_laplacian(kc::Array<const double, 2> u, int y, int x) {
  return 4 * u(y, x) - u.at_or(0, y - 1, x) - u.at_or(0, y + 1, x) - u.at_or(0, y, x - 1) - u.at_or(0, y, x + 1);
}

/// A sum may also write, so each pass over memory does all that it can.
Grid solve(kc::Array<const double, 2> b) {
  const Grid u(b.shape()), residual = b.copy(), direction = b.copy(), image(b.shape());
  const double start = kc::sum(b.shape(), [=](int y, int x) { return b(y, x) * b(y, x); });
  double square = start;
  for (int step = 1; square > 1e-20 * start; ++step) {
    const double length = square / kc::sum(b.shape(), [=](int y, int x) {
                            image(y, x) = minus_laplacian(direction, y, x);
                            return image(y, x) * direction(y, x);
                          });
    const double next = kc::sum(b.shape(), [=](int y, int x) {
      u(y, x) += length * direction(y, x);
      residual(y, x) -= length * image(y, x);
      return residual(y, x) * residual(y, x);
    });
    const double kept = next / std::exchange(square, next);
    kc::parallel_for(b.shape(), [=](int y, int x) { direction(y, x) = residual(y, x) + kept * direction(y, x); });
    if (step % 100 == 0) std::fprintf(stderr, "step %d: residual %.1e\n", step, std::sqrt(square / start));
  }
  return u;
}

void run(const Arguments& arguments) {
  const int n = arguments.number(0, 512, 1, 8192);
  const double spacing = 1.0 / (n + 1);
  const Grid u = solve(kc::generate({n, n}, [=](int, int) { return spacing * spacing; }));
  kc::print("under a load of 1, the middle of the membrane sags by {:.6f}\n", u(n / 2, n / 2));
}

}  // namespace

int main(int argc, char** argv) { return run_sample(argc, argv, "conjugate-gradients [CELLS]", run); }
