#include "compiler/ir/opcode.hpp"

#include <cmath>

namespace kc::ir {
namespace {

/// lgamma itself leaves the sign in a global, for which threads would race.
template <class T>
T log_gamma(T x, T /*unused*/) {
  int sign = 0;
  return std::is_same_v<T, float> ? lgammaf_r(x, &sign) : lgamma_r(x, &sign);
}

#define KC_CALL_1(name, T) std::string_view(#name) == "lgamma" ? log_gamma<T> : [](T x, T) -> T { return std::name(x); }
#define KC_CALL_2(name, T) [](T x, T y) -> T { return std::name(x, y); }

constexpr std::array math_table{
#define KC_MATH(name, arity, form) \
  MathFunction{#name, arity, VectorForm::form, KC_CALL_##arity(name, float), KC_CALL_##arity(name, double)},
#include "compiler/ir/math_functions.def"
};

}  // namespace

std::span<const MathFunction> math_functions() { return math_table; }

std::optional<std::size_t> find_math_function(std::string_view name) {
  for (std::size_t i = 0; i < math_table.size(); ++i)
    if (math_table[i].name == name) return i;
  return std::nullopt;
}

}  // namespace kc::ir
