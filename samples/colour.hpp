// Light as three floats, for the samples that paint.
#pragma once
#include <algorithm>

#include "image_file.hpp"

using Colour = kc::Vec<float, 3>;

/// A display shows about the square of what it is given, so this takes the root. 1 is its brightest.
inline Pixel to_pixel(const Colour& light) {
  const auto channel = [](float value) {
    return std::uint16_t(std::sqrt(std::clamp(value, 0.0f, 1.0f)) * Pixel::full);
  };
  return {channel(light[0]), channel(light[1]), channel(light[2]), Pixel::full};
}

inline void write_colours(kc::Array<const Colour, 2> light, const std::string& path, float exposure = 1) {
  const auto pixels = kc::generate(light.shape(), [=](int y, int x) { return to_pixel(light(y, x) * exposure); });
  write_image({.pixels = pixels, .has_alpha = false}, path);
}
