#pragma once
#include <kernelc/detail/config.hpp>

#include <type_traits>

namespace kc {

/// A host value that is baked into a kernel when it is compiled: one specialisation for each bit pattern.
template <class T>
class KC_BUILTIN("const") Const {
  static_assert(std::is_trivially_copyable_v<T>, "a Const holds a number, an enumerator or a plain struct");

 public:
  constexpr Const() = default;
  constexpr Const(T value) : value_(value) {}      // NOLINT(*-explicit-*): `Const n = 4` is the idiom.
  constexpr operator T() const { return value_; }  // NOLINT(*-explicit-*)

  constexpr T value() const { return value_; }

 private:
  T value_{};
};

}  // namespace kc
