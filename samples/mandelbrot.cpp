// Paints the Mandelbrot set. Each pixel loops for as long as it needs, in ordinary std::complex.
#include <complex>

#include "colour.hpp"
#include "command.hpp"

namespace {

Colour colour_at(std::complex<float> c) {
  std::complex<float> z;
  for (int step = 0; step < 500; ++step) {
    z = z * z + c;
    if (std::norm(z) < 256) continue;
    // How far past the circle it landed smooths the bands between whole counts.
    const float count = step + 4 - std::log2(std::log2(std::norm(z))), glow = std::min(count / 24, 1.0f);
    const Colour hue = Colour::from([&](int k) { return 0.5f + 0.5f * std::cos(3 + 0.15f * count + 0.55f * k); });
    return hue * hue * glow;
  }
  return {};
}

void paint(const Arguments& arguments) {
  const int width = arguments.number(1, 1600, 4, 8192), height = width * 3 / 4;
  const float pixel = 3.2f / width;
  const auto light = kc::generate({height, width}, [=](int y, int x) {
    Colour sum{};
    for (const float dy : {0.25f, 0.75f})
      for (const float dx : {0.25f, 0.75f})
        sum += colour_at({(x + dx) * pixel - 2.3f, (y + dy - height / 2.0f) * pixel});
    return sum / 4;
  });
  write_colours(light, arguments[0]);
}

}  // namespace

int main(int argc, char** argv) { return run_sample(argc, argv, "mandelbrot OUT.png [WIDTH]", paint); }
