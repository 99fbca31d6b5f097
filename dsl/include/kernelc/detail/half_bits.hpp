// IEEE binary16 in software, for the host and the interpreter.
#pragma once
#include <kernelc/detail/config.hpp>

#include <bit>
#include <cstdint>

namespace kc::detail {

KC_BUILTIN("from_half") constexpr float float_from_half_bits(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16, magnitude = bits & 0x7FFFU;
  if (magnitude >= 0x7C00) return std::bit_cast<float>(sign | 0x7F800000 | magnitude << 13);
  if (magnitude >= 0x0400) return std::bit_cast<float>(sign | ((magnitude << 13) + (112U << 23)));
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
}

KC_BUILTIN("to_half") constexpr std::uint16_t half_bits_from_float(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t sign = bits >> 16 & 0x8000, magnitude = bits & 0x7FFFFFFF;
  std::uint32_t half = 0;
  if (magnitude > 0x7F800000) {
    half = 0x7E00;
  } else if (magnitude >= 0x47800000) {
    half = 0x7C00;
  } else if (magnitude >= 0x38800000) {
    half = (magnitude - (112U << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  } else {  // Floats in [0.5, 1) are spaced like subnormal halves, so the addition does the rounding.
    half = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000;
  }
  return static_cast<std::uint16_t>(sign | half);
}

}  // namespace kc::detail
