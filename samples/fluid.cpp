// Two jets of ink collide in a box, by Stam's stable fluids. One time step is recorded as a Graph, and replayed.
#include "advection.hpp"
#include "colour.hpp"
#include "command.hpp"

namespace {

/// What leaves a cell. Its velocity is that through its top and left sides.
float outflow(kc::Array<const Velocity, 2> flow, int y, int x) {
  return flow.at_or({}, y + 1, x)[0] + flow.at_or({}, y, x + 1)[1] - flow(y, x)[0] - flow(y, x)[1];
}

/// Jacobi's method, from the last step's pressure.
void solve_pressure(kc::Array<float, 2> pressure, kc::Array<const Velocity, 2> flow) {
  const kc::Array<const float, 2> source =
      kc::generate(flow.shape(), [=](int y, int x) { return outflow(flow, y, x); });
  kc::Array<float, 2> from = pressure, to = kc::empty<float>(pressure.shape());
  for (int sweep = 0; sweep < 40; ++sweep, std::swap(from, to))
    kc::parallel_for(flow.shape(), [=](int y, int x) {
      const auto at = [&](int dy, int dx) { return from.at_or(from(y, x), y + dy, x + dx); };
      to(y, x) = (at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - source(y, x)) / 4;
    });
}

void simulate(const Arguments& arguments) {
  const int n = arguments.number(1, 512, 32, 4096), steps = arguments.number(2, n, 1, 1'000'000);
  const kc::Array<Velocity, 2> flow(n, n);
  const kc::Array<Colour, 2> ink(n, n);
  const kc::Array<float, 2> pressure(n, n);

  const kc::Graph step([&] {
    const auto moved = carry(flow, flow);
    const auto moved_ink = carry(ink, flow);
    kc::parallel_for({n, n}, [=](int y, int x) {
      const auto is_near = [&](float down, float across) {
        return length(Velocity{y - down * n, x - across * n}) < n / 40.0f;
      };
      ink(y, x) = moved_ink(y, x);
      if (is_near(0.49f, 0.1f)) moved(y, x) = {0, 3}, ink(y, x) = {1.6f, 0.35f, 0.03f};
      if (is_near(0.51f, 0.9f)) moved(y, x) = {0, -3}, ink(y, x) = {0.02f, 0.45f, 1.6f};
      moved(y, x) *= Velocity{y > 0 ? 1.0f : 0, x > 0 ? 1.0f : 0};  // Nothing passes a wall.
    });
    solve_pressure(pressure, moved);
    kc::parallel_for({n, n}, [=](int y, int x) {
      const float here = pressure(y, x);
      flow(y, x) = moved(y, x) - Velocity{here - pressure.at_or(here, y - 1, x), here - pressure.at_or(here, y, x - 1)};
    });
  });
  for (int done = 1; done <= steps; ++done) {
    step.replay();
    show_progress("step", done, steps);
  }

  const float leak = kc::sum({n, n}, [=](int y, int x) { return std::abs(outflow(flow, y, x)); });
  const float speed = kc::sum({n, n}, [=](int y, int x) { return length(flow(y, x)); });
  kc::print("divergence {:.5f} of the mean speed\n", leak / speed);
  write_colours(ink, arguments[0]);
}

}  // namespace

int main(int argc, char** argv) { return run_sample(argc, argv, "fluid OUT.png [CELLS] [STEPS]", simulate); }
