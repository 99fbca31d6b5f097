// The IR's types, and how a value of each is held in 64 bits.
#pragma once
#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace kc::ir {

/// Integers have no sign: operations do. `Ptr` names an object; a place in it is a separate i64 of bytes.
enum class Type : std::uint8_t { Void, I1, I8, I16, I32, I64, F32, F64, Ptr };

inline constexpr std::array<std::string_view, 9> type_names{"void", "i1",  "i8",  "i16", "i32",
                                                            "i64",  "f32", "f64", "ptr"};

/// A value of any type: its bits, zero-extended.
using Bits = std::uint64_t;

constexpr std::string_view name_of(Type type) { return type_names[static_cast<std::size_t>(type)]; }
constexpr bool is_integer(Type type) { return type >= Type::I1 && type <= Type::I64; }
constexpr bool is_float(Type type) { return type == Type::F32 || type == Type::F64; }

constexpr int width_of(Type type) {
  constexpr std::array widths{0, 1, 8, 16, 32, 64, 32, 64, 64};
  return widths[static_cast<std::size_t>(type)];
}

/// Bytes in memory, where an i1 is a byte holding 0 or 1.
constexpr int size_of(Type type) { return (width_of(type) + 7) / 8; }

constexpr Type integer_of_size(std::int64_t bytes) {
  return bytes == 1 ? Type::I8 : bytes == 2 ? Type::I16 : bytes == 4 ? Type::I32 : Type::I64;
}

constexpr Bits mask_of(Type type) { return width_of(type) == 64 ? ~Bits{0} : (Bits{1} << width_of(type)) - 1; }
constexpr std::int64_t signed_max(Type type) { return static_cast<std::int64_t>(mask_of(type) >> 1); }
constexpr std::int64_t signed_min(Type type) { return -signed_max(type) - 1; }

constexpr std::int64_t as_signed(Type type, Bits bits) {
  const int unused = 64 - width_of(type);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

constexpr Bits bits_of(float value) { return std::bit_cast<std::uint32_t>(value); }
constexpr Bits bits_of(double value) { return std::bit_cast<Bits>(value); }
constexpr float as_f32(Bits bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }
constexpr double as_f64(Bits bits) { return std::bit_cast<double>(bits); }
constexpr double as_real(Type type, Bits bits) { return type == Type::F32 ? as_f32(bits) : as_f64(bits); }

constexpr Bits real_bits(Type type, double value) {
  return type == Type::F32 ? bits_of(static_cast<float>(value)) : bits_of(value);
}

}  // namespace kc::ir
