#pragma once
#include <kernelc/detail/layout.hpp>

#include <cmath>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace kc {
namespace detail {

template <class A, class B>
using Product = decltype(std::declval<A>() * std::declval<B>());

/// A scalar that elements of type `T` must meet in its own type, as 0.5 or 300 would not survive becoming a byte. Not
/// where that would only make floats compute in double, or signed elements unsigned.
template <class S, class T>
concept WiderScalar = std::is_convertible_v<S, T> && std::is_convertible_v<T, double> && !std::is_floating_point_v<T> &&
                      !std::is_same_v<Product<T, S>, T> && !(std::is_signed_v<T> && std::is_unsigned_v<Product<T, S>>);

}  // namespace detail

/// A small vector with element-wise operators: `Vec<float, 3>{1, 2, 3}`. It has the size and layout of `T[N]`.
template <class T, int N>
struct Vec {
  T values[N];

  static constexpr int size() { return N; }

  /// The vector of `f(0)` to `f(N - 1)`.
  template <class F>
  static constexpr Vec from(F f) {
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      return Vec{static_cast<T>(f(I))...};
    }(std::make_integer_sequence<int, N>());
  }

  static constexpr Vec all(T value) {
    return from([&](int) { return value; });
  }

  constexpr T& operator[](Index i) { return values[i]; }
  constexpr const T& operator[](Index i) const { return values[i]; }
  template <class I>
    requires std::is_floating_point_v<I>
  T& operator[](I) KC_INDEX_TYPE;
  template <class I>
    requires std::is_floating_point_v<I>
  const T& operator[](I) const KC_INDEX_TYPE;

#define KC_VEC_COMPONENT(name, i) \
  constexpr T& name()             \
    requires((i) < N)             \
  {                               \
    return values[i];             \
  }                               \
  constexpr const T& name() const \
    requires((i) < N)             \
  {                               \
    return values[i];             \
  }
  KC_VEC_COMPONENT(x, 0)
  KC_VEC_COMPONENT(y, 1)
  KC_VEC_COMPONENT(z, 2)
  KC_VEC_COMPONENT(w, 3)
#undef KC_VEC_COMPONENT

  /// Each element as static_cast converts it.
  template <class U>
  constexpr Vec<U, N> cast() const {
    return Vec<U, N>::from([&](int i) { return values[i]; });
  }

  constexpr T* begin() { return values; }
  constexpr T* end() { return values + N; }
  constexpr const T* begin() const { return values; }
  constexpr const T* end() const { return values + N; }

  template <std::size_t I>
  constexpr T& get() {
    return values[I];
  }
  template <std::size_t I>
  constexpr const T& get() const {
    return values[I];
  }

  friend constexpr bool operator==(const Vec&, const Vec&) = default;

  friend constexpr Vec operator-(const Vec& a) {
    return from([&](int i) { return -a[i]; });
  }

#define KC_VEC_OPERATOR(op)                                                   \
  friend constexpr Vec operator op(const Vec& a, const Vec& b) {              \
    return from([&](int i) { return a[i] op b[i]; });                         \
  }                                                                           \
  friend constexpr Vec operator op(const Vec& a, T b) { return a op all(b); } \
  friend constexpr Vec operator op(T a, const Vec& b) { return all(a) op b; } \
  constexpr Vec& operator op##=(const Vec & b) { return *this = *this op b; } \
  constexpr Vec& operator op##=(T b) { return *this = *this op b; }           \
  template <detail::WiderScalar<T> S>                                         \
  friend constexpr Vec operator op(const Vec& a, S b)                         \
    requires requires(T element) { element op b; }                            \
  {                                                                           \
    return from([&](int i) { return a[i] op b; });                            \
  }                                                                           \
  template <detail::WiderScalar<T> S>                                         \
  friend constexpr Vec operator op(S a, const Vec& b)                         \
    requires requires(T element) { a op element; }                            \
  {                                                                           \
    return from([&](int i) { return a op b[i]; });                            \
  }                                                                           \
  template <detail::WiderScalar<T> S>                                         \
  constexpr Vec& operator op##=(S b) {                                        \
    return *this = *this op b;                                                \
  }
  KC_VEC_OPERATOR(+)
  KC_VEC_OPERATOR(-)
  KC_VEC_OPERATOR(*)
  KC_VEC_OPERATOR(/)
  KC_VEC_OPERATOR(%)
  KC_VEC_OPERATOR(&)
  KC_VEC_OPERATOR(|)
  KC_VEC_OPERATOR(^)
#undef KC_VEC_OPERATOR
};

template <class T, class... Rest>
Vec(T, Rest...) -> Vec<T, 1 + sizeof...(Rest)>;

namespace detail {

template <class V>
inline constexpr bool is_vec = false;
template <class T, int N>
inline constexpr bool is_vec<Vec<T, N>> = true;

template <class V>
concept AnyVec = is_vec<V>;

template <class T, class S>
using CommonWithScalar = std::conditional_t<WiderScalar<S, T>, Product<T, S>, T>;

}  // namespace detail

// Element by element, as the standard's functions. A scalar stands for a vector of that value.

template <detail::AnyVec V>
constexpr V min(const V& a, const V& b) {
  return V::from([&](int i) { return b[i] < a[i] ? b[i] : a[i]; });
}

template <detail::AnyVec V>
constexpr V max(const V& a, const V& b) {
  return V::from([&](int i) { return a[i] < b[i] ? b[i] : a[i]; });
}

template <detail::AnyVec V>
constexpr V clamp(const V& a, const V& low, const V& high) {
  return kc::min(kc::max(a, low), high);
}

template <class T, int N, std::convertible_to<T> S>
constexpr Vec<T, N> min(const Vec<T, N>& a, S b) {
  using Common = detail::CommonWithScalar<T, S>;
  return kc::min(a.template cast<Common>(), Vec<Common, N>::all(static_cast<Common>(b))).template cast<T>();
}

template <class T, int N, std::convertible_to<T> S>
constexpr Vec<T, N> max(const Vec<T, N>& a, S b) {
  using Common = detail::CommonWithScalar<T, S>;
  return kc::max(a.template cast<Common>(), Vec<Common, N>::all(static_cast<Common>(b))).template cast<T>();
}

template <class T, int N, std::convertible_to<T> Low, std::convertible_to<T> High>
constexpr Vec<T, N> clamp(const Vec<T, N>& a, Low low, High high) {
  return kc::min(kc::max(a, low), high);
}

template <class T, int N>
Vec<T, N> abs(const Vec<T, N>& a) {
  if constexpr (std::is_unsigned_v<T>) {
    return a;
  } else {
    return Vec<T, N>::from([&](int i) { return std::abs(a[i]); });
  }
}

template <class T, int N>
constexpr T dot(const Vec<T, N>& a, const Vec<T, N>& b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return static_cast<T>((... + (a[I] * b[I])));
  }(std::make_integer_sequence<int, N>());
}

template <class T>
constexpr Vec<T, 3> cross(const Vec<T, 3>& a, const Vec<T, 3>& b) {
  return Vec<T, 3>::from([&](int i) { return a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]; });
}

/// In double for integers and in float for 16-bit floats, whose own types would not hold the squares.
template <class T, int N>
auto length(const Vec<T, N>& a) {
  const auto wide = Vec<decltype(std::sqrt(a[0])), N>::from([&](int i) { return a[i]; });
  return std::sqrt(dot(wide, wide));
}

template <class T, int N>
  requires(!std::is_integral_v<T>)
Vec<T, N> normalize(const Vec<T, N>& a) {
  const auto size = length(a);
  return Vec<T, N>::from([&](int i) { return a[i] / size; });
}

}  // namespace kc

template <class T, int N>
struct std::tuple_size<kc::Vec<T, N>> : std::integral_constant<std::size_t, N> {};

template <std::size_t I, class T, int N>
struct std::tuple_element<I, kc::Vec<T, N>> : std::type_identity<T> {};
