// Finds a wind that blows a round puff of smoke into a star, by differentiating the whole simulation. The picture shows
// the smoke at four moments.
#include <kernelc/autodiff.hpp>

#include "advection.hpp"
#include "colour.hpp"
#include "command.hpp"

namespace {

using Field = kc::Array<const float, 2>;

constexpr int steps = 24, knots = 14;

/// 1 inside a star with those arms, and 0 outside. Without arms it is a disc.
Field star(int n, float arms) {
  return kc::generate({n, n}, [=](int y, int x) {
    const Velocity place = Velocity{y + 0.5f, x + 0.5f} / n - 0.5f;
    const float edge =
        0.26f * (1 + arms * std::cos(5 * std::atan2(place[1], -place[0]))) / std::sqrt(1 + arms * arms / 2);
    return 1 / (1 + std::exp(80 * (length(place) - edge)));
  });
}

/// The wind follows the level lines of a smooth hill at each knot, so it neither makes nor loses smoke.
kc::Array<const Velocity, 2> wind_of(Field heights, int n) {
  const Field stream = kc::generate({n + 1, n + 1}, [=](int y, int x) {
    const Velocity place = Velocity{1.0f * y, 1.0f * x} * (knots - 1) / n;
    const auto [row, column] = place.cast<int>();
    float total = 0;
    for (int i = row - 2; i <= row + 3; ++i) {
      for (int j = column - 2; j <= column + 3; ++j) {
        const Velocity away = place - Velocity{1.0f * i, 1.0f * j};
        total += heights.at_or(0, i, j) * std::exp(-dot(away, away));
      }
    }
    return total * n * n / (knots * knots * steps);
  });
  return kc::generate(
      {n, n}, [=](int y, int x) { return Velocity{stream(y, x + 1) - stream(y, x), stream(y, x) - stream(y + 1, x)}; });
}

Field blow(Field smoke, kc::Array<const Velocity, 2> wind, int count) {
  for (int step = 0; step < count; ++step) smoke = carry(smoke, wind);
  return smoke;
}

void search(const Arguments& arguments) {
  const int n = arguments.number(1, 192, 32, 2048), rounds = arguments.number(2, 150, 1, 100'000);
  const Field puff = star(n, 0), goal = star(n, 0.45f);
  const kc::Array<float, 2> heights(knots, knots), momentum(knots, knots);
  const auto mismatch = [&] {
    const Field smoke = blow(puff, wind_of(heights, n), steps);
    const auto rows =
        kc::sum<1>({n, n}, [=](int y, int x) { return std::pow(smoke(y, x) - goal(y, x), 2.0f) / (n * n); });
    return kc::sum<0>(n, rows);
  };

  const float first = mismatch()[0];
  for (int round = 1; round <= rounds; ++round) {
    const Field slopes = std::get<1>(kc::value_and_grad(mismatch, heights));
    kc::parallel_for(heights.shape(), [=](int i, int j) {
      momentum(i, j) = 0.85f * momentum(i, j) + slopes(i, j);
      heights(i, j) -= 10 * momentum(i, j);
    });
    show_progress("round", round, rounds);
  }
  kc::print("the mismatch has fallen to {:.1f}% of the first\n", 100 * mismatch()[0] / first);

  const kc::Array<Colour, 2> picture(n, 4 * n);
  for (int moment = 0; moment < 4; ++moment) {
    const Field smoke = blow(puff, wind_of(heights, n), moment * steps / 3);
    kc::parallel_for({n, n}, [=](int y, int x) {
      picture(y, moment * n + x) = smoke(y, x) * smoke(y, x) * Colour{0.9f, 0.8f, 0.6f} + Colour{0.004f, 0.008f, 0.03f};
    });
  }
  write_colours(picture, arguments[0]);
}

}  // namespace

int main(int argc, char** argv) { return run_sample(argc, argv, "smoke OUT.png [CELLS] [ROUNDS]", search); }
