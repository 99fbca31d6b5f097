// Instructions on floats, and conversions.
#include <cfenv>
#include <cmath>
#include <numbers>

#include "tests/runtime/devices/cuda/standin/ptx/statement.hpp"

namespace kc::standin::ptx {
namespace {

/// What `.ftz` and `.sat` ask for.
struct Treatment {
  explicit Treatment(Statement& statement) : flushes(statement.take("ftz")), saturates(statement.take("sat")) {}

  template <class T>
  T input(T x) const {
    return flushes && std::abs(x) < std::numeric_limits<T>::min() ? std::copysign(T{0}, x) : x;
  }

  /// A GPU has only one NaN to give in 32 bits.
  template <class T>
  T output(T x) const {
    if (saturates) return x > 0 ? std::min(input(x), T{1}) : 0;
    if constexpr (sizeof(T) == 4)
      if (std::isnan(x)) return from_bits<T>(INT32_MAX);
    return input(x);
  }

  bool flushes, saturates;
};

/// Takes the action with the host's rounding set as the statement says.
Action rounded(Statement& statement, Action action) {
  const int choice = statement.take_one_of({"rn", "rz", "rm", "rp"});
  if (choice <= 0) return action;
  return [action = std::move(action), mode = std::array{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}[choice]](
             const Warp& warp, Mask mask) {
    std::fesetround(mode);
    action(warp, mask);
    std::fesetround(FE_TONEAREST);
  };
}

template <class T, class... Operands, class Compute>
Action real(Statement& statement, Compute compute) {
  return rounded(statement, lanewise<Operands...>(statement, [compute, how = Treatment(statement)](Operands... x) {
                   return how.output(static_cast<T>(compute(how.input(x)...)));
                 }));
}

/// One of the two floats around a value that no float holds, chosen by its bits. So the error is below 1 ULP.
float either_neighbour(double exact) {
  const auto nearest = static_cast<float>(exact);
  if (!std::isnormal(nearest) || nearest == exact || std::popcount(to_bits(exact)) % 2 == 0) return nearest;
  const float other = std::nextafter(nearest, nearest < exact ? INFINITY : -INFINITY);
  return std::isnormal(other) ? other : nearest;
}

/// The manual bounds the absolute error of lg2, sin and cos, so a small result has few good bits.
double coarse(double exact) { return std::rint(exact * 0x1p22) * 0x1p-22; }

/// The hardware takes an angle as a float that counts turns.
double as_angle(float x) { return static_cast<float>(x / (2 * std::numbers::pi)) * (2 * std::numbers::pi); }

Action approximate_float(Statement& s) {
  const auto near = [&](double (*exact)(double)) {
    return real<float, float>(s, [=](float x) { return either_neighbour(exact(x)); });
  };
  if (s.name == "rcp") return near([](double x) { return 1 / x; });
  if (s.name == "sqrt") return near(std::sqrt);
  if (s.name == "rsqrt") return near([](double x) { return 1 / std::sqrt(x); });
  if (s.name == "ex2") return near(std::exp2);
  if (s.name == "lg2") return real<float, float>(s, [](double x) { return coarse(std::log2(x)); });
  if (s.name == "sin") return real<float, float>(s, [](float x) { return coarse(std::sin(as_angle(x))); });
  if (s.name == "cos") return real<float, float>(s, [](float x) { return coarse(std::cos(as_angle(x))); });
  if (s.name == "tanh")  // It has 11 good bits.
    return real<float, float>(s, [](float x) { return from_bits<float>(to_bits(std::tanh(x)) & ~Bits{0xFFF}); });
  if (s.name != "div") return nullptr;
  // It multiplies by the reciprocal, which is 0 for a huge divisor.
  return real<float, float, float>(s, [](double a, double b) {
    return either_neighbour(std::abs(b) > 0x1p126 ? a * std::copysign(0.0, b) : a / b);
  });
}

/// With `.ftz` these read and give only the upper word, as a start for Newton's method.
Action approximate_double(Statement& s) {
  if (s.name != "rcp" && s.name != "rsqrt") return nullptr;
  const Bits kept = std::ranges::count(s.modifiers, "ftz") ? ~Bits{0} << 32 : ~Bits{0};
  return real<double, double>(s, [=, is_root = s.name == "rsqrt"](double x) {
    const double top = std::isnan(x) ? x : from_bits<double>(to_bits(x) & kept);
    return from_bits<double>(to_bits(1 / (is_root ? std::sqrt(top) : top)) & kept);
  });
}

template <class T>
Action comparison(Statement& s) {
  // The relations are in the order of their bits: 1 for less, 2 for equal, 4 for greater and 8 for unordered.
  const int accepted =
      1 + s.take_one_of({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
  return lanewise<T, T>(s, [=, how = Treatment(s)](T x, T y) {
    const T a = how.input(x), b = how.input(y);
    return (accepted & (a < b ? 1 : a == b ? 2 : a > b ? 4 : 8)) != 0;
  });
}

template <class T>
Action operation(Statement& s, Instruction& instruction) {
  const std::string_view name = s.name;
  if (s.take("approx")) return sizeof(T) == 4 ? approximate_float(s) : approximate_double(s);
  if (name == "div" && s.take("full"))
    return real<T, T, T>(s, [](double a, double b) { return either_neighbour(a / b); });
  if (name == "add") return real<T, T, T>(s, std::plus<>());
  if (name == "sub") return real<T, T, T>(s, std::minus<>());
  if (name == "mul") return real<T, T, T>(s, std::multiplies<>());
  if (name == "div") return real<T, T, T>(s, std::divides<>());
  if (name == "rcp") return real<T, T>(s, [](T x) { return 1 / x; });
  if (name == "sqrt") return real<T, T>(s, [](T x) { return std::sqrt(x); });
  if (name == "setp") return comparison<T>(s);
  if (name == "copysign") return lanewise<T, T>(s, [](T sign, T x) { return std::copysign(x, sign); });
  if (name == "abs" || name == "neg") {  // The manual lets a NaN keep its sign.
    return lanewise<T>(s, [how = Treatment(s), negates = name == "neg"](T x) {
      return std::isnan(x) ? x : negates ? -how.input(x) : std::abs(how.input(x));
    });
  }
  if (name == "min" || name == "max") {
    return real<T, T, T>(s, [least = name == "min"](T a, T b) {
      if (std::isnan(a) || std::isnan(b)) return std::isnan(a) ? b : a;
      return (a < b || (a == b && std::signbit(a))) == least ? a : b;
    });
  }
  instruction.is_fma = name == "fma" || name == "mad";
  return instruction.is_fma ? real<T, T, T, T>(s, [](T a, T b, T c) { return std::fma(a, b, c); }) : nullptr;
}

double read_real(Type type, Bits bits) {
  if (type.width == 16) return std::bit_cast<_Float16>(static_cast<std::uint16_t>(bits));
  return type.width == 32 ? from_bits<float>(bits) : from_bits<double>(bits);
}

/// Saturates. A NaN gives 0, or only the top bit if either type has 64 bits.
Bits to_integer(double x, Type to, Type from) {
  const Bits top = Bits{1} << (to.width - 1), least = to.kind == 's' ? -top : 0;
  if (std::isnan(x)) return to.width == 64 || from.width == 64 ? to.extend(top) : 0;
  if (x >= std::ldexp(1.0, to.width - (to.kind == 's'))) return least + to.mask();
  if (x <= static_cast<double>(static_cast<std::int64_t>(least))) return least;
  return x < 0 ? static_cast<Bits>(static_cast<std::int64_t>(x)) : static_cast<Bits>(x);
}

Action conversion(Statement& s) {
  const Type to = s.take_type(), from = s.take_type();
  if (to.kind != 'f' && from.kind != 'f') return lanewise<Bits>(s, [=](Bits x) { return to.extend(from.extend(x)); });
  const Treatment how(s);
  const auto to_real = [=](auto x) -> Bits {  // It is rounded only once.
    if (to.width == 64) return to_bits(static_cast<double>(x));
    if (to.width == 32) return to_bits(how.output(static_cast<float>(x)));
    return std::isnan(x) ? INT16_MAX : std::bit_cast<std::uint16_t>(static_cast<_Float16>(x));
  };
  if (from.kind == 's')
    return rounded(s, lanewise<Bits>(s, [=](Bits x) { return to_real(static_cast<std::int64_t>(from.extend(x))); }));
  if (from.kind == 'u') return rounded(s, lanewise<Bits>(s, [=](Bits x) { return to_real(from.extend(x)); }));

  constexpr std::array<double (*)(double), 4> roundings{std::rint, std::trunc, std::floor, std::ceil};
  const int to_whole = s.take_one_of({"rni", "rzi", "rmi", "rpi"});
  return rounded(s, lanewise<Bits>(s, [=](Bits bits) {
                   double x = from.width == 32 ? how.input(from_bits<float>(bits)) : read_real(from, bits);
                   if (to_whole >= 0) x = roundings[to_whole](x);
                   return to.kind == 'f' ? to_real(x) : to_integer(x, to, from);
                 }));
}

}  // namespace

bool decode_real(Statement& statement, Instruction& instruction) {
  if (statement.name == "cvt") {
    instruction.action = conversion(statement);
  } else if (statement.take("f32")) {
    instruction.action = operation<float>(statement, instruction);
  } else if (statement.take("f64")) {
    instruction.action = operation<double>(statement, instruction);
  } else {
    return false;
  }
  if (!instruction.action) refuse();
  return true;
}

}  // namespace kc::standin::ptx
