#include "runtime/npy/convert.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

namespace kc::runtime::npy {
namespace {

using detail::NumberType;

/// A long double holds every value of every type here.
struct Codec {
  NumberType type;
  long double (*read)(const std::byte*);
  bool (*write)(long double, std::byte*);
};

template <class T>
constexpr Codec codec{detail::number_type_of<T>(),
                      [](const std::byte* at) {
                        T value;
                        std::memcpy(&value, at, sizeof value);
                        return static_cast<long double>(value);
                      },
                      [](long double number, std::byte* at) {
                        using Limits = std::numeric_limits<T>;
                        if constexpr (Limits::is_integer)
                          if (number != std::trunc(number) || number < Limits::lowest() || number > Limits::max())
                            return false;
                        const auto value = static_cast<T>(number);
                        std::memcpy(at, &value, sizeof value);
                        return std::isinf(static_cast<long double>(value)) == std::isinf(number);
                      }};

const Codec& codec_of(NumberType type) {
  static constexpr std::array all{codec<bool>,          codec<std::int8_t>,  codec<std::int16_t>,  codec<std::int32_t>,
                                  codec<std::int64_t>,  codec<std::uint8_t>, codec<std::uint16_t>, codec<std::uint32_t>,
                                  codec<std::uint64_t>, codec<half>,         codec<float>,         codec<double>,
                                  codec<long double>};
  for (const Codec& each : all)
    if (each.type == type) return each;
  throw Flaw(fmt::format("only real numbers are converted, not {}", name_of(type)));
}

}  // namespace

void convert(const std::byte* from, NumberType from_type, std::byte* to, NumberType to_type, std::size_t count) {
  const Codec &source = codec_of(from_type), &target = codec_of(to_type);
  for (std::size_t i = 0; i < count; ++i)
    if (const long double number = source.read(from + i * from_type.bytes);
        !target.write(number, to + i * to_type.bytes))
      throw Flaw(
          fmt::format("element {} is {}, which {} cannot hold", i, static_cast<double>(number), name_of(to_type)));
}

}  // namespace kc::runtime::npy
