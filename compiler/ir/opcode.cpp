#include "compiler/ir/opcode.hpp"

#include <cmath>

namespace kc::ir {
namespace {

/// The functions of std, but for those that are declared here.
namespace reentrant {

using namespace std;

// The library's lgamma leaves the sign in a global, for which threads would race.
float lgamma(float x) {
  int sign = 0;
  return lgammaf_r(x, &sign);
}

double lgamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

}  // namespace reentrant

#define KC_CALL_1(name, T) [](T x, T) -> T { return reentrant::name(x); }
#define KC_CALL_2(name, T) [](T x, T y) -> T { return reentrant::name(x, y); }

constexpr std::array math_table{
#define KC_MATH(name, arity, form, ...) \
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
