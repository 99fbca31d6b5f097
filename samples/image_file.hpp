// PNG and JPEG files as arrays of pixels. Failures are std::runtime_errors that name the file and the cause.
#pragma once
#include <kernelc/kernelc.hpp>

#include <cstdint>
#include <filesystem>

/// Each channel runs from 0 to `full`. The colour is not multiplied by the alpha.
struct Pixel {
  static constexpr std::uint16_t full = 0xFFFF;
  std::uint16_t red, green, blue, alpha;
};

struct Image {
  kc::Array<const Pixel, 2> pixels;  ///< Rows from the top, as a viewer shows them.
  bool has_colour = true, has_alpha = true;
  bool has_16_bits = false;
};

Image read_image(const std::filesystem::path& path);

/// Writes 8 bits a channel, in the format that the extension names. JPEG has no alpha, so it gets a white background.
/// An existing file is replaced whole or not at all.
void write_image(const Image& image, const std::filesystem::path& path);
