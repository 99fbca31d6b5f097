// Image files for the tests of the blur sample, and the blur that it should make.
#pragma once
#include <functional>
#include <string>
#include <vector>

namespace kc::test {

/// Samples from 0 to 255. With an even number of channels, the last is alpha.
struct Picture {
  Picture() = default;
  Picture(int width, int height, int channels, const std::function<double(int x, int y, int channel)>& sample);

  double at(int x, int y, int channel) const { return samples[(y * width + x) * channels + channel]; }

  int width = 0, height = 0, channels = 0;
  std::vector<double> samples;
};

/// A PNG file with 8 or 16 bits a channel.
std::string as_png(const Picture& picture, int bits = 8);
std::string as_jpeg(const Picture& picture);

/// Empty, if the bytes are no image.
Picture decode(const std::string& bytes);

/// In float64, with a square of weights.
Picture reference_blur(const Picture& picture);

/// The greatest difference of two samples, or infinity if the shapes differ.
double distance(const Picture& a, const Picture& b);

std::string big_endian(unsigned value, int size);

}  // namespace kc::test
