// Level 1 of the real BLAS. The arguments are BLAS's own, less the sizes and increments, which views carry.
// Where vectors overlap, all elements are read before any is written. docs/library.md is the reference.
#pragma once
#include <kernelc/detail/givens.hpp>
#include <kernelc/detail/operands.hpp>

#include <bit>
#include <cmath>
#include <limits>

namespace kc::detail {

/// The greatest `f(i)`, of which none is negative, and the first i that gives it.
template <class Place, class F>
auto first_greatest(Index size, const F& f, const Options& options) {
  struct Best {
    decltype(f(0)) value;
    Place place;
  };
  const auto better = [](Best a, Best b) {
    constexpr Place nowhere = std::numeric_limits<Place>::max();
    const Place first = a.value < b.value ? nowhere : a.place, second = b.value < a.value ? nowhere : b.place;
    return Best{std::max(a.value, b.value), std::min(first, second)};
  };
  return kc::reduce(size, Best{0, 0}, better, [&](Place i) { return Best{f(i), i}; }, options);
}

}  // namespace kc::detail

namespace kc::blas {

/// The type of factors, sums and norms: float for vectors of half.
template <Real T>
using Scalar = detail::Widened<T>;

/// The sum of x[i] * y[i].
template <Real T>
Scalar<T> dot(const Array<const T>& x, const Array<const T>& y, const Options& options = {}) {
  detail::require_same_shape("blas::dot", x, y);
  return kc::sum(x.size(), [&](Index i) { return Scalar<T>{x[i]} * y[i]; }, options);
}

/// The same, with products and sums in double.
template <Real T>
double dsdot(const Array<const T>& x, const Array<const T>& y, const Options& options = {}) {
  detail::require_same_shape("blas::dsdot", x, y);
  return kc::sum(x.size(), [&](Index i) { return double{x[i]} * y[i]; }, options);
}

/// start + dsdot(x, y), rounded once.
template <Real T>
Scalar<T> sdsdot(Scalar<T> start, const Array<const T>& x, const Array<const T>& y, const Options& options = {}) {
  detail::require_same_shape("blas::sdsdot", x, y);
  return x.empty() ? start : static_cast<Scalar<T>>(start + dsdot(x, y, options));
}

/// The sum of |x[i]|.
template <Real T>
Scalar<T> asum(const Array<const T>& x, const Options& options = {}) {
  return kc::sum(x.size(), [&](Index i) { return std::abs(Scalar<T>{x[i]}); }, options);
}

/// The Euclidean norm. It overflows or underflows only if the result itself does.
template <Real T>
Scalar<T> nrm2(const Array<const T>& x, const Options& options = {}) {
  // The plain sum is good if it is finite, and so large that squares which underflowed cannot matter.
  using Limits = std::numeric_limits<Scalar<T>>;
  const Scalar<T> plain = kc::sum(x.size(), [&](Index i) { return Scalar<T>{x[i]} * x[i]; }, options);
  if (plain <= Limits::max() && plain >= Limits::min() / Limits::epsilon() / Limits::epsilon()) return std::sqrt(plain);

  // A double holds the square of any float. Doubles are first moved toward the middle of their range.
  const double scale = !std::is_same_v<T, double> ? 1 : plain > 1 ? 0x1p-600 : 0x1p600;
  Options in_order = options;
  in_order.fast_math = false;
  const double scaled = kc::sum(x.size(), [&](Index i) { return (scale * x[i]) * (scale * x[i]); }, in_order);
  return static_cast<Scalar<T>>(std::sqrt(scaled) / scale);
}

/// The first index of the greatest |x[i]|, or 0 if there is none. A NaN wins at index 0, and is ignored elsewhere.
template <Real T>
Index iamax(const Array<const T>& x, const Options& options = {}) {
  // The bits of magnitudes are in the same order, with NaN after infinity.
  using Bits = std::conditional_t<sizeof(Scalar<T>) == 4, std::int32_t, std::int64_t>;
  const auto bits = [](Scalar<T> value) { return std::bit_cast<Bits>(std::abs(value)); };

  // Most vectors hold no NaN, and need only 32-bit indices, of which twice as many fit in a SIMD register.
  if (x.size() <= UINT32_MAX) {
    const auto best = detail::first_greatest<std::uint32_t>(x.size(), [&](Index i) { return bits(x[i]); }, options);
    if (best.value <= bits(INFINITY)) return best.place;
  }
  const auto without_nans = [&](Index i) { return i > 0 && std::isnan(x[i]) ? 0 : bits(x[i]); };
  return detail::first_greatest<Index>(x.size(), without_nans, options).place;
}

/// x = alpha * x. A zero multiplies like any other factor, so NaN and infinity become NaN.
template <Real T>
void scal(Scalar<T> alpha, const Array<T>& x, const Options& options = {}) {
  parallel_for(x.size(), [&](Index i) { x[i] = alpha * x[i]; }, options);
}

/// y = x.
template <Real T>
void copy(const Array<const T>& x, const Array<T>& y, const Options& options = {}) {
  detail::require_same_shape("blas::copy", x, y);
  if (detail::partly_aliased(y, x)) return blas::copy(detail::snapshot(x, options), y, options);
  parallel_for(x.size(), [&](Index i) { y[i] = x[i]; }, options);
}

/// y = alpha * x + y. If alpha is zero, x is not read.
template <Real T>
void axpy(Scalar<T> alpha, const Array<const T>& x, const Array<T>& y, const Options& options = {}) {
  detail::require_same_shape("blas::axpy", x, y);
  if (alpha == 0) return;
  if (detail::partly_aliased(y, x)) return axpy(alpha, detail::snapshot(x, options), y, options);
  parallel_for(x.size(), [&](Index i) { y[i] = alpha * x[i] + y[i]; }, options);
}

/// Calls `update(x[i], y[i])` on copies, and stores both. An element that is in both vectors gets its value as x's.
template <Real T, class Update>
void update_pairs(const Array<T>& x, const Array<T>& y, const Update& update, const Options& options = {}) {
  detail::require_same_shape("blas::update_pairs", x, y);
  if (detail::partly_aliased(x, y)) {
    const Array<T> new_x = detail::snapshot(x, options);
    update_pairs(new_x, y, update, options);
    return blas::copy(new_x, x, options);
  }
  const auto update_pair = [&](Index i) {
    T u = x[i], v = y[i];
    update(u, v);
    y[i] = v;
    x[i] = u;
  };
  parallel_for(x.size(), update_pair, options);
}

/// Exchanges the elements of x and y.
template <Real T>
void swap(const Array<T>& x, const Array<T>& y, const Options& options = {}) {
  detail::require_same_shape("blas::swap", x, y);
  update_pairs(x, y, [](T& u, T& v) { std::swap(u, v); }, options);
}

/// (x, y) = (c * x + s * y, c * y - s * x). rotg finds c and s.
template <Real T>
void rot(const Array<T>& x, const Array<T>& y, Scalar<T> c, Scalar<T> s, const Options& options = {}) {
  detail::require_same_shape("blas::rot", x, y);
  update_pairs(x, y, detail::PlaneMap<Scalar<T>>{c, -s, s, c}, options);
}

/// (x, y) = H (x, y). rotmg finds H, and gives it as {flag, h11, h21, h12, h22}.
template <Real T, Real P = Scalar<T>>
void rotm(const Array<T>& x, const Array<T>& y, const std::array<P, 5>& h, const Options& options = {}) {
  detail::require_same_shape("blas::rotm", x, y);
  if (h[0] != -2) update_pairs(x, y, detail::decode<Scalar<T>>(h), options);
}

}  // namespace kc::blas
