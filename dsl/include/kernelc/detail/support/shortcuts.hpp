// Functions of libstdc++ whose shortcuts at special values would lose a derivative. These give the same results.
#pragma once
#include <kernelc/detail/marker.hpp>

#include <cmath>

#ifdef __GLIBCXX__
namespace std {
template <class T>
class complex;  // NOLINT(*-dcl58-cpp): its header is slow to compile.
}

namespace kc::detail::replacements {

/// It is exact at both ends, and monotonic.
template <class T>
T __lerp(T a, T b, T t) {  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)
  if ((a <= 0 && b >= 0) || (a >= 0 && b <= 0)) return t * b + (1 - t) * a;
  const T between = a + t * (b - a);
  const bool is_kept = t != 1 && ((t > 1) == (b > a) ? b < between : b > between);
  return like(is_kept ? between : b, between);
}

template <class T>
std::complex<T> pow(const std::complex<T>& z, const T& exponent) {
  const std::complex<T> logarithm = log(z);
  const T size = std::exp(exponent * logarithm.real()), angle = exponent * logarithm.imag();
  const T real = size * std::cos(angle), imaginary = size * std::sin(angle);
  if (z.imag() != 0 || !(z.real() > 0)) return {real, imaginary};
  return {like<T>(std::pow(z.real(), exponent), real), like<T>(0, imaginary)};
}

}  // namespace kc::detail::replacements
#endif
