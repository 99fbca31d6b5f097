#include "tests/samples/pictures.hpp"

#include <stb_image.h>
#include <stb_image_write.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace kc::test {
namespace {

std::string png_chunk(const std::string& type, const std::string& data) {
  std::uint32_t crc = ~0u;
  for (const unsigned char byte : type + data) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
  }
  return big_endian(data.size(), 4) + type + data + big_endian(~crc, 4);
}

/// A zlib stream of one block that is not compressed, so under 64 KiB.
std::string zlib_stream(const std::string& data) {
  std::uint32_t low = 1, high = 0;
  for (const unsigned char byte : data) {
    low = (low + byte) % 65521;
    high = (high + low) % 65521;
  }
  const auto little_endian = [](std::size_t value) { return big_endian(value, 1) + big_endian(value >> 8, 1); };
  return "\x78\x01\x01" + little_endian(data.size()) + little_endian(~data.size()) + data +
         big_endian(high << 16 | low, 4);
}

}  // namespace

Picture::Picture(int width, int height, int channels, const std::function<double(int, int, int)>& sample)
    : width(width), height(height), channels(channels) {
  for (int y = 0; y < height; ++y)
    for (int x = 0; x < width; ++x)
      for (int channel = 0; channel < channels; ++channel) samples.push_back(sample(x, y, channel));
}

std::string big_endian(unsigned value, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> 8 * size);
  return bytes;
}

// stb writes no 16-bit files.
std::string as_png(const Picture& picture, int bits) {
  std::string rows;
  for (std::size_t i = 0; i < picture.samples.size(); ++i) {
    if (i % (picture.width * picture.channels) == 0) rows += '\0';  // The row has no filter.
    rows += big_endian(std::lround(picture.samples[i] * (bits == 16 ? 257 : 1)), bits / 8);
  }
  constexpr std::array colour_types{0, 4, 2, 6};
  const std::string header = big_endian(picture.width, 4) + big_endian(picture.height, 4) + big_endian(bits, 1) +
                             big_endian(colour_types[picture.channels - 1], 1) + big_endian(0, 3);
  return "\x89PNG\r\n\x1A\n" + png_chunk("IHDR", header) + png_chunk("IDAT", zlib_stream(rows)) + png_chunk("IEND", "");
}

std::string as_jpeg(const Picture& picture) {
  const std::vector<std::uint8_t> samples(picture.samples.begin(), picture.samples.end());
  std::string bytes;
  const auto append = [](void* to, void* data, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(data), size);
  };
  stbi_write_jpg_to_func(append, &bytes, picture.width, picture.height, picture.channels, samples.data(), 100);
  return bytes;
}

Picture decode(const std::string& bytes) {
  Picture picture;
  stbi_uc* samples =
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()), static_cast<int>(bytes.size()),
                            &picture.width, &picture.height, &picture.channels, 0);
  if (!samples) return {};
  picture.samples.assign(samples, samples + picture.width * picture.height * picture.channels);
  stbi_image_free(samples);
  return picture;
}

Picture reference_blur(const Picture& picture) {
  constexpr int radius = 9;
  constexpr double sigma = 3;
  const int alpha = picture.channels % 2 == 0 ? picture.channels - 1 : -1;
  const auto blurred = [&](int x, int y, int channel) {
    double sum = 0, total = 0;
    for (int dy = -radius; dy <= radius; ++dy) {
      for (int dx = -radius; dx <= radius; ++dx) {
        const int u = std::clamp(x + dx, 0, picture.width - 1), v = std::clamp(y + dy, 0, picture.height - 1);
        const double cover = alpha >= 0 && channel != alpha ? picture.at(u, v, alpha) : 1;
        const double weight = cover * std::exp(-(dx * dx + dy * dy) / (2 * sigma * sigma));
        sum += weight * picture.at(u, v, channel);
        total += weight;
      }
    }
    return total > 0 ? sum / total : 0;
  };
  return {picture.width, picture.height, picture.channels, blurred};
}

double distance(const Picture& a, const Picture& b) {
  if (a.width != b.width || a.height != b.height || a.channels != b.channels) return INFINITY;
  double greatest = 0;
  for (std::size_t i = 0; i < a.samples.size(); ++i)
    greatest = std::max(greatest, std::abs(a.samples[i] - b.samples[i]));
  return greatest;
}

}  // namespace kc::test
