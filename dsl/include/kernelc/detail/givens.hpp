// The part of <kernelc/blas.hpp> that finds plane rotations. It works on scalars, on the host or in a kernel.
#pragma once
#include <kernelc/detail/operands.hpp>

#include <cmath>
#include <limits>

namespace kc::detail {

/// A 2 x 2 matrix, column by column.
template <class S>
struct PlaneMap {
  S h11, h21, h12, h22;

  template <class T>
  void operator()(T& x, T& y) const {
    const S u = x, v = y;
    y = h22 * v + h21 * u;
    x = h11 * u + h12 * v;
  }
};

/// Fills in the entries that rotm's flag implies.
template <class S, class P>
PlaneMap<S> decode(const std::array<P, 5>& h) {
  if (h[0] < 0) return {S(h[1]), S(h[2]), S(h[3]), S(h[4])};
  return h[0] == 0 ? PlaneMap<S>{1, S(h[2]), S(h[3]), 1} : PlaneMap<S>{S(h[1]), -1, 1, S(h[4])};
}

}  // namespace kc::detail

namespace kc::blas {

template <class T>
concept Real = std::floating_point<detail::Widened<T>> && !std::is_const_v<T>;

/// Finds the rotation (c, s) that takes (a, b) to (r, 0). Leaves r in `a`, and in `b` one number that encodes c and s.
template <Real T>
void rotg(T& a, T& b, T& c, T& s) {
  using S = detail::Widened<T>;
  const S x = a, y = b;
  if (y == 0) {
    c = 1, s = 0, b = 0;
  } else if (x == 0) {
    c = 0, s = 1, a = y, b = 1;
  } else {
    const bool x_leads = std::abs(x) > std::abs(y);
    const S leader = x_leads ? x : y, least = std::numeric_limits<S>::min();
    const S scale = std::clamp(std::abs(leader), least, 1 / least), u = x / scale, v = y / scale;
    const S length = std::copysign(std::sqrt(u * u + v * v), leader), cosine = u / length, sine = v / length;
    c = cosine, s = sine, a = scale * length;
    b = x_leads ? sine : cosine != 0 ? 1 / cosine : 1;
  }
}

/// Finds the H that takes (x1, y1) to (x1', 0), and the weights (d1, d2) under which it is a rotation. `h` becomes
/// {flag, h11, h21, h12, h22}, except for the entries that the flag implies.
template <Real T>
void rotmg(T& d1, T& d2, T& x1, std::type_identity_t<T> y1, std::array<T, 5>& h) {
  using S = detail::Widened<T>;
  const S p1 = S{d1} * x1, p2 = S{d2} * y1, q1 = p1 * x1, q2 = p2 * y1;
  if (!(d1 < 0) && p2 == 0) {
    h[0] = -2;
    return;
  }

  int flag = std::abs(q1) > std::abs(q2) ? 0 : 1;
  using Map = detail::PlaneMap<S>;
  Map m = flag == 0 ? Map{1, -S{y1} / x1, p2 / p1, 1} : Map{p1 / p2, -1, 1, S{x1} / y1};
  const S determinant = m.h11 * m.h22 - m.h12 * m.h21;
  if (d1 < 0 || (flag == 0 ? determinant <= 0 : q2 < 0)) {  // No rotation is real.
    h = {-1, 0, 0, 0, 0};
    d1 = d2 = x1 = 0;
    return;
  }
  S first = (flag == 0 ? d1 : d2) / determinant, second = (flag == 0 ? d2 : d1) / determinant;
  S x = (flag == 0 ? x1 : y1) * determinant;

  // Brings a weight back near 1, and gives the factor for its row of H.
  const auto rescale = [&](S& weight) {
    constexpr S step = std::is_same_v<T, half> ? 64 : 4096, limit = step * step;
    S factor = 1;
    for (; weight != 0 && std::abs(weight) <= 1 / limit; flag = -1) weight *= limit, factor /= step;
    for (; std::isfinite(weight) && std::abs(weight) >= limit; flag = -1) weight /= limit, factor *= step;
    return factor;
  };
  const S upper = rescale(first), lower = rescale(second);
  d1 = first, d2 = second, x1 = x * upper;
  h[0] = flag;
  if (flag != 0) h[1] = m.h11 * upper, h[4] = m.h22 * lower;
  if (flag != 1) h[2] = m.h21 * lower, h[3] = m.h12 * upper;
}

}  // namespace kc::blas
