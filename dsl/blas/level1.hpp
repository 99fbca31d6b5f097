// The reference BLAS's rules for sizes and increments, in front of <kernelc/blas.hpp>.
#pragma once
#include <kernelc/blas.hpp>

#include <cstdlib>

namespace kc::blas::reference {

/// Copying host memory to a GPU and back costs more than any of these functions, so it is done only on request.
inline Options options() {
  static const Device device = []() -> Device {
    if (const char* name = std::getenv("KERNELC_DEVICE"); name && *name) return {};
    try {
      return "cpu";
    } catch (const DeviceError&) {
      return "interpreter";
    }
  }();
  return {.device = device};
}

/// A negative increment starts at the far end, and zero repeats one element. With n <= 0 there is no element.
template <class T>
Array<T> vector(Index n, T* first, Index increment) {
  if (n <= 0) return {};
  const Index reach = (n - 1) * std::abs(increment);
  detail::Layout<1> layout{wrap(std::span(first, reach + 1)).layout().handle, {n}, {increment}};
  if (increment < 0) layout.handle.advance(reach * Index{sizeof(T)});
  return Array<T>(layout);
}

/// For scal, asum and iamax, to which a vector is empty unless its increment is positive.
template <class T>
Array<T> forward_vector(Index n, T* first, Index increment) {
  return vector(increment > 0 ? n : 0, first, increment);
}

template <class T>
bool repeats(const Array<T>& x) {
  return x.layout().strides[0] == 0;
}

/// The reference's own loop, for when a step may see what an earlier one wrote.
template <class X, class Y, class Step>
void in_order(const Array<X>& x, const Array<Y>& y, const Step& step) {
  const auto loop = [&](Index) {
    for (Index i = 0; i < x.size(); ++i) step(x[i], y[i]);
  };
  parallel_for(1, loop, options());
}

template <class T>
void copy(const Array<const T>& x, const Array<T>& y) {
  if (repeats(y) || detail::partly_aliased(x, y)) return in_order(x, y, [](T u, T& v) { v = u; });
  blas::copy(x, y, options());
}

template <class T>
void axpy(T alpha, const Array<const T>& x, const Array<T>& y) {
  if (alpha != 0 && (repeats(y) || detail::partly_aliased(x, y)))
    return in_order(x, y, [&](T u, T& v) { v = alpha * u + v; });
  blas::axpy(alpha, x, y, options());
}

template <class T>
bool order_matters(const Array<T>& x, const Array<T>& y) {
  return repeats(x) || repeats(y) || detail::partly_aliased(x, y);
}

template <class T>
void exchange(const Array<T>& x, const Array<T>& y) {
  if (order_matters(x, y)) return in_order(x, y, [](T& u, T& v) { std::swap(u, v); });
  blas::swap(x, y, options());
}

template <class T>
void rot(const Array<T>& x, const Array<T>& y, T c, T s) {
  if (order_matters(x, y)) return in_order(x, y, detail::PlaneMap<T>{c, -s, s, c});
  blas::rot(x, y, c, s, options());
}

template <class T>
void rotm(const Array<T>& x, const Array<T>& y, const T* parameters) {
  std::array<T, 5> h{};
  std::copy_n(parameters, h.size(), h.begin());
  if (h[0] != -2 && order_matters(x, y)) return in_order(x, y, detail::decode<T>(h));
  blas::rotm(x, y, h, options());
}

template <class T>
void rotmg(T& d1, T& d2, T& x1, T y1, T* parameters) {
  std::array<T, 5> h{};
  std::copy_n(parameters, h.size(), h.begin());
  blas::rotmg(d1, d2, x1, y1, h);
  std::ranges::copy(h, parameters);
}

}  // namespace kc::blas::reference
