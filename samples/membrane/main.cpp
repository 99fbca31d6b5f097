// membrane [MATERIAL [CELLS [STEPS]]]: runs the same simulation with OpenMP and with kernelc, and compares them.
#include <chrono>
#include <cstdio>

#include "solver.hpp"

namespace {

/// Leaves out the first step, in which kernelc compiles.
void run(const char* name, Solver& solver, void (Solver::*step)(), int steps) {
  (solver.*step)();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 1; i < steps; ++i) (solver.*step)();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::printf("%-8s the far corner is at height %.6f after %.3f s\n", name, solver.positions().back().y(),
              seconds.count());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::shared_ptr<const Material> material = make_material(argc > 1 ? argv[1] : "rubber");
  const int cells = argc > 2 ? std::stoi(argv[2]) : 200, steps = argc > 3 ? std::stoi(argv[3]) : 500;
  if (cells < 1 || cells > 10000) throw std::invalid_argument("there must be 1 to 10000 cells");
  const auto mesh = std::make_shared<const Mesh>(cells);

  Solver before(mesh, material), after(mesh, material);
  run("OpenMP", before, &Solver::step_with_openmp, steps);
  run("kernelc", after, &Solver::step_with_kernelc, steps);

  bool agree = true;
  for (std::size_t n = 0; n < mesh->nodes.size(); ++n)
    agree = agree && (before.positions()[n] - after.positions()[n]).norm() < 1e-9;
  std::puts(agree ? "the results agree" : "the results differ");
  return agree ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "membrane: %s\n", error.what());
  return 2;
}
