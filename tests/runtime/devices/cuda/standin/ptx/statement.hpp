// One instruction of the text, with its names resolved, and what the files that give instructions their meaning share.
#pragma once
#include <algorithm>
#include <optional>

#include "tests/runtime/devices/cuda/standin/ptx/program.hpp"

namespace kc::standin::ptx {

struct Type {
  char kind;  ///< 'b', 'u', 's', 'f', or 'p' for a predicate.
  int width;

  /// From a word such as "u32".
  static std::optional<Type> from(std::string_view word);

  int size() const { return width / 8; }
  Bits mask() const { return ~Bits{0} >> (64 - width); }

  /// The low bits of a register as a 64-bit integer.
  Bits extend(Bits bits) const {
    const int unused = 64 - width;
    return kind == 's' ? static_cast<Bits>(static_cast<std::int64_t>(bits << unused) >> unused) : bits & mask();
  }
};

struct Operand {
  std::vector<int> registers;  ///< Several for a vector in braces, and two for `d|p`.
  std::int64_t offset = 0;     ///< Of an address in brackets.
  bool is_kernel_parameter = false;
};

/// Whoever gives it a meaning takes the modifiers that it knows. One that is left over is an error.
struct Statement {
  std::string_view name;
  std::vector<std::string_view> modifiers;
  std::vector<Operand> operands;

  bool take(std::string_view modifier) { return std::erase(modifiers, modifier) > 0; }

  /// The place in `choices` of the one that was there, or -1.
  int take_one_of(std::initializer_list<std::string_view> choices);

  Type take_type();
  Space take_space();

  /// The register of an operand that is no vector.
  int operator[](std::size_t operand) const;
};

[[noreturn]] inline void refuse() { throw Error("the executor does not know this form"); }

// Each returns false if the statement is not of its kind, and otherwise fills in the instruction.
bool decode_integer(Statement& statement, Instruction& instruction);
bool decode_real(Statement& statement, Instruction& instruction);
bool decode_move(Statement& statement, Instruction& instruction);
bool decode_access(Statement& statement, Instruction& instruction);
bool decode_collective(Statement& statement, Instruction& instruction);

/// The bytes at a generic address, for one lane.
std::byte* locate(const Warp& warp, int lane, Bits address, std::size_t size);

/// vprintf, whose two parameters are at these addresses.
Action print_action(Bits format, Bits arguments);

template <class T>
T from_bits(Bits bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else if constexpr (std::is_same_v<T, bool>) {
    return bits & 1;
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
Bits to_bits(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<std::conditional_t<sizeof(T) == 4, std::uint32_t, Bits>>(value);
  } else {
    return static_cast<Bits>(value);
  }
}

/// Sets the first operand to `compute` of the others, each read as the type that stands for it.
template <class... T, class Compute>
Action lanewise(const Statement& statement, Compute compute) {
  if (statement.operands.size() != 1 + sizeof...(T)) refuse();
  return [&]<std::size_t... I>(std::index_sequence<I...>) -> Action {
    return [compute, to = statement[0], from = std::array{statement[I + 1]...}](const Warp& warp, Mask mask) {
      Bits* out = warp[to].data();
      const std::array in{warp[from[I]].data()...};
      for_each_lane(mask, [&](int lane) { out[lane] = to_bits(compute(from_bits<T>(in[I][lane])...)); });
    };
  }(std::index_sequence_for<T...>());
}

}  // namespace kc::standin::ptx
