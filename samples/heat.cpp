// Heat spreads from a hot disc through a plate with cold edges. Under mpirun each rank takes a band of rows, and the
// result has the same bits on any number of them.
#include <kernelc/mpi.hpp>

#include "command.hpp"

namespace {

void spread(const Arguments& arguments) {
  const int n = arguments.number(1, 1024, 1, 65536), steps = arguments.number(2, 5000, 1, 100'000'000);
  const kc::mpi::World world;
  if (n < world.size()) throw std::runtime_error("there are more ranks than rows");
  const kc::mpi::Part band = world.part_of(n);

  // The cells around the band hold the neighbours' rows, or the cold edge.
  kc::Array<double, 2> now(band.size() + 2, n + 2), next(now.shape());
  const auto inside = kc::range({1, 1}, {band.size() + 1, n + 1});
  kc::parallel_for(
      inside, [=](int y, int x) { now(y, x) = std::hypot(band.begin + y - 0.4 * n, x - 0.3 * n) < 0.2 * n ? 100 : 0; });

  for (int step = 1; step <= steps; ++step, std::swap(now, next)) {
    world.exchange_halo(now);
    kc::parallel_for(inside, [=](int y, int x) {
      next(y, x) = 0.2 * (now(y, x) + now(y - 1, x) + now(y + 1, x) + now(y, x - 1) + now(y, x + 1));
    });
    if (world.rank() == 0) show_progress("step", step, steps);
  }

  const auto greater = [](double a, double b) { return std::max(a, b); };
  const double hottest =
      world.allreduce(kc::reduce(inside, 0.0, greater, [=](int y, int x) { return now(y, x); }), greater);
  const auto plate = world.gather(now.slice(1, band.size() + 1).slice<1>(1, n + 1));
  if (world.rank() != 0) return;
  kc::save_npy(arguments[0], plate);
  kc::print("the hottest cell is at {} degrees\n", hottest);
}

}  // namespace

int main(int argc, char** argv) { return run_sample(argc, argv, "heat OUT.npy [CELLS] [STEPS]", spread); }
