// An element type as NumPy and DLPack describe it. Module::Element differs: to it, the widest numbers are structs.
#pragma once
#include <kernelc/half.hpp>

namespace kc::detail {

struct NumberType {
  /// All but the last are NumPy's letters.
  enum class Kind : char { Bool = 'b', Signed = 'i', Unsigned = 'u', Float = 'f', Complex = 'c', Brain = 'B' } kind;
  int bytes;

  bool operator==(const NumberType&) const = default;
};

/// With GNU extensions on, std::is_floating_point also takes __float128, which would pass for a long double.
template <class T>
concept StandardFloat = std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, long double>;

template <class T>
concept ComplexNumber =
    requires(T z) { requires StandardFloat<decltype(z.imag())> && sizeof z == 2 * sizeof z.imag(); };

template <class T>
constexpr NumberType number_type_of() {
  using enum NumberType::Kind;
  if constexpr (std::is_same_v<T, bool>) {
    return {Bool, sizeof(T)};
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
    return {std::is_signed_v<T> ? Signed : Unsigned, sizeof(T)};
  } else if constexpr (StandardFloat<T> || std::is_same_v<T, half>) {
    return {Float, sizeof(T)};
  } else if constexpr (std::is_same_v<T, bfloat16>) {
    return {Brain, sizeof(T)};
  } else {
    constexpr bool is_number = ComplexNumber<T>;
    static_assert(is_number, "the elements must be bools, integers of up to 64 bits, floats or complex numbers");
    return {Complex, sizeof(T)};
  }
}

}  // namespace kc::detail
