// Instructions on integers, bits and predicates.
#include "tests/runtime/devices/cuda/standin/ptx/statement.hpp"

namespace kc::standin::ptx {
namespace {

using Word = std::uint32_t;
using Wide = __int128;
using UnsignedWide = unsigned __int128;

Wide value_of(Type type, Bits bits) {
  return type.kind == 's' ? Wide{static_cast<std::int64_t>(type.extend(bits))} : Wide{type.extend(bits)};
}

/// The part of a product that `.lo`, `.hi` or `.wide` names.
struct Product {
  Product(Statement& statement, Type of) : type(of) {
    const int part = statement.take_one_of({"lo", "hi", "wide"});
    if (part < 0) refuse();
    is_high = part == 1;
  }

  Bits operator()(Bits a, Bits b) const {
    if (!is_high) return type.extend(a) * type.extend(b);
    return static_cast<Bits>(static_cast<UnsignedWide>(value_of(type, a)) * value_of(type, b) >> type.width);
  }

  Type type;
  bool is_high;
};

/// add, sub and mad, where they take or leave a carry.
Action with_carry(Statement& statement, Type type) {
  const bool takes = statement.name.ends_with('c'), leaves = statement.take("cc");
  const bool subtracts = statement.name.starts_with("sub");
  const auto product = statement.name.starts_with("mad") ? std::optional(Product(statement, type)) : std::nullopt;
  return [=, to = statement[0], a = statement[1], b = statement[2], c = statement[product ? 3 : 2]](const Warp& warp,
                                                                                                    Mask mask) {
    for_each_lane(mask, [&](int lane) {
      Bits& carry = warp[Program::carry_register][lane];
      const Wide left = (product ? (*product)(warp[a][lane], warp[b][lane]) : warp[a][lane]) & type.mask();
      const Wide right = Wide{warp[c][lane] & type.mask()} + (takes ? carry : 0);
      const Wide result = subtracts ? left - right : left + right;
      warp[to][lane] = static_cast<Bits>(result);
      if (leaves) carry = result >> type.width != 0;
    });
  };
}

Action arithmetic(Statement& s, Type type) {
  const std::string_view name = s.name;
  if (name == "addc" || name == "subc" || name == "madc" || std::ranges::count(s.modifiers, "cc"))
    return with_carry(s, type);
  if (name == "add") return lanewise<Bits, Bits>(s, std::plus<>());
  if (name == "sub") return lanewise<Bits, Bits>(s, std::minus<>());
  if (name == "neg") return lanewise<Bits>(s, std::negate<>());
  if (name == "mul") return lanewise<Bits, Bits>(s, Product(s, type));
  if (name == "mad")
    return lanewise<Bits, Bits, Bits>(
        s, [product = Product(s, type)](Bits a, Bits b, Bits c) { return product(a, b) + c; });
  if (name == "abs") return lanewise<Bits>(s, [=](Bits a) { return value_of(type, a) < 0 ? -a : a; });
  if (name == "min" || name == "max")
    return lanewise<Bits, Bits>(s, [=, least = name == "min"](Bits a, Bits b) {
      return (value_of(type, a) < value_of(type, b)) == least ? a : b;
    });
  if (name == "div" || name == "rem") {
    return lanewise<Bits, Bits>(s, [=, divides = name == "div"](Bits a, Bits b) {
      if (type.extend(b) == 0) throw Error("a division by zero");
      return divides ? value_of(type, a) / value_of(type, b) : value_of(type, a) % value_of(type, b);
    });
  }
  if (name != "dp4a" && name != "dp2a") return nullptr;
  const int count = name == "dp4a" ? 4 : 2, first = count == 2 ? 2 * s.take_one_of({"lo", "hi"}) : 0;
  const Type left{type.kind, 32 / count}, right{s.take_type().kind, 8};
  return lanewise<Bits, Bits, Bits>(s, [=](Bits a, Bits b, Bits sum) {
    for (int i = 0; i < count; ++i) sum += left.extend(a >> i * left.width) * right.extend(b >> (first + i) * 8);
    return sum;
  });
}

Action shift(Statement& s, Type type) {
  if (s.name == "shl") return lanewise<Bits, Word>(s, [](Bits a, Word count) { return count < 64 ? a << count : 0; });
  if (s.name == "shr")
    return lanewise<Bits, Word>(s, [=](Bits a, Word count) { return value_of(type, a) >> std::min<Word>(count, 64); });
  if (s.name != "shf") return nullptr;
  const bool is_left = s.take_one_of({"l", "r"}) == 0, wraps = s.take_one_of({"wrap", "clamp"}) == 0;
  return lanewise<Word, Word, Word>(s, [=](Word low, Word high, Word count) {
    const Bits both = Bits{high} << 32 | low;
    count = wraps ? count % 32 : std::min<Word>(count, 32);
    return is_left ? both << count >> 32 : both >> count;
  });
}

Bits permute_bytes(Word low, Word high, Word selectors) {
  Bits result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    const Bits byte = (Bits{high} << 32 | low) >> 8 * (selectors & 7) & 0xFF;
    result |= (selectors & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
  }
  return result;
}

Action bit_field(Statement& s, Type type) {
  using Byte = std::uint8_t;
  if (s.name == "bfe") {
    return lanewise<Bits, Byte, Byte>(s, [=](Bits a, Byte first, Byte length) -> Bits {
      if (length == 0) return 0;
      return Type{type.kind, std::min<int>(length, 64)}.extend(
          static_cast<Bits>(value_of(type, a) >> std::min<int>(first, 64)));
    });
  }
  if (s.name == "bfi") {
    return lanewise<Bits, Bits, Byte, Byte>(s, [](Bits field, Bits into, Byte first, Byte length) {
      if (length == 0 || first >= 64) return into;
      const Bits mask = Type{'b', std::min<int>(length, 64)}.mask() << first;
      return (into & ~mask) | (field << first & mask);
    });
  }
  if (s.name == "prmt") return lanewise<Word, Word, Word>(s, permute_bytes);
  if (s.name == "popc") return lanewise<Bits>(s, [=](Bits a) { return std::popcount(a & type.mask()); });
  if (s.name == "clz") return lanewise<Bits>(s, [=](Bits a) { return type.width - std::bit_width(a & type.mask()); });
  if (s.name == "bfind") {
    return lanewise<Bits>(s, [=, counts_down = s.take("shiftamt")](Bits a) {
      const int top = static_cast<int>(std::bit_width((value_of(type, a) < 0 ? ~a : a) & type.mask())) - 1;
      return counts_down && top >= 0 ? type.width - 1 - top : top;
    });
  }
  if (s.name != "brev") return nullptr;
  return lanewise<Bits>(s, [=](Bits a) {
    Bits reversed = 0;
    for (int i = 0; i < type.width; ++i) reversed = reversed << 1 | (a >> i & 1);
    return reversed;
  });
}

Action logic(Statement& s, Type type) {
  if (s.name == "and") return lanewise<Bits, Bits>(s, std::bit_and<>());
  if (s.name == "or") return lanewise<Bits, Bits>(s, std::bit_or<>());
  if (s.name == "xor") return lanewise<Bits, Bits>(s, std::bit_xor<>());
  if (s.name == "not") return lanewise<Bits>(s, std::bit_not<>());
  if (s.name != "setp") return nullptr;
  // The relations are in the order of their bits: 1 for less, 2 for equal and 4 for greater.
  const int accepted = 1 + s.take_one_of({"lt", "eq", "le", "gt", "ne", "ge"});
  const Bits sign = type.kind == 's' ? Bits{1} << (type.width - 1) : 0;
  return lanewise<Bits, Bits>(s, [=, mask = type.mask()](Bits a, Bits b) {
    a = (a ^ sign) & mask;
    b = (b ^ sign) & mask;
    return accepted >> ((a >= b) + (a > b)) & 1;
  });
}

}  // namespace

bool decode_integer(Statement& statement, Instruction& instruction) {
  const Type type = statement.take_type();
  if (type.kind == 'f') return false;
  for (const auto decode : {arithmetic, logic, shift, bit_field})
    if (!instruction.action) instruction.action = decode(statement, type);
  return instruction.action != nullptr;
}

}  // namespace kc::standin::ptx
