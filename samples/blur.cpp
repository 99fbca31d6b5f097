// blur IN OUT: a Gaussian blur of a PNG or JPEG file, first along the rows and then along the columns.
#include <kernelc/kernelc.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "image_file.hpp"

namespace {

constexpr float sigma = 3;
constexpr int radius = 9;

/// A colour multiplied by its alpha, so that what cannot be seen adds nothing to its neighbours.
using Light = kc::Vec<float, 4>;

Light light_of(Pixel pixel) {
  const float alpha = pixel.alpha;
  return {pixel.red * alpha, pixel.green * alpha, pixel.blue * alpha, alpha};
}

Pixel pixel_of(const Light& light) {
  const float scale = light.w() > 0 ? 1 / light.w() : 0;
  const auto [red, green, blue, alpha] =
      min(light * Light{scale, scale, scale, 1} + 0.5f, Pixel::full).cast<std::uint16_t>();
  return {red, green, blue, alpha};
}

kc::Array<float> gaussian_weights() {
  kc::Array<float> weights(2 * radius + 1);
  float total = 0;
  for (int d = -radius; d <= radius; ++d) total += weights[radius + d] = std::exp(-0.5f * d * d / (sigma * sigma));
  for (float& weight : weights) weight /= total;
  return weights;
}

/// Kernels call ordinary functions. Past an edge, the pixel at the edge repeats.
kc::Array<Pixel, 2> blur(kc::Array<const Pixel, 2> pixels) {
  const kc::Array<const float> weights = gaussian_weights();
  const int last_row = static_cast<int>(pixels.extent(0)) - 1, last_column = static_cast<int>(pixels.extent(1)) - 1;

  const kc::Array<const Light, 2> across = kc::generate(pixels.shape(), [=](int y, int x) {
    auto row = pixels[y];
    Light sum{};
    for (int d = -radius; d <= radius; ++d)
      sum += light_of(row[std::clamp(x + d, 0, last_column)]) * weights[radius + d];
    return sum;
  });

  return kc::generate(pixels.shape(), [=](int y, int x) {
    Light sum{};
    for (int d = -radius; d <= radius; ++d) sum += across(std::clamp(y + d, 0, last_row), x) * weights[radius + d];
    return pixel_of(sum);
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: blur IN OUT\nBlurs a PNG or JPEG file. OUT ends in .png, .jpg or .jpeg.\n", stderr);
    return 2;
  }
  try {
    Image image = read_image(argv[1]);
    image.pixels = blur(image.pixels);
    write_image(image, argv[2]);
    if (image.has_16_bits) std::fprintf(stderr, "blur: note: the input has 16 bits a channel, and the output has 8\n");
    std::printf("%s: blurred on the device %s\n", argv[2], kc::Device().name().c_str());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "blur: %s\n", error.what());
    return 1;
  }
}
