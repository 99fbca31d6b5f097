// libkernelc_blas.so: level 1 in float and double, under CBLAS's names and Fortran's. Integers have 32 bits.
#include <cstdio>
#include <cstdlib>

#include "level1.hpp"

namespace {

namespace blas = kc::blas;
namespace reference = kc::blas::reference;
using reference::forward_vector;
using reference::options;
using reference::vector;

/// BLAS has no way to report a failure, such as a missing device, and a wrong result must not pass for a right one.
template <class F>
auto or_abort(const char* function, const F& f) noexcept {
  try {
    return f();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "libkernelc_blas: %s: %s\n", function, error.what());
    std::abort();
  }
}

}  // namespace

#define RUN(...) return or_abort(__func__, [&] { return __VA_ARGS__; })
#define X vector(n, x, incx)
#define Y vector(n, y, incy)

// `p` is BLAS's prefix for T.
#define CBLAS(p, T)                                                                                                 \
  T cblas_##p##dot(int n, const T* x, int incx, const T* y, int incy) { RUN(blas::dot(X, Y, options())); }          \
  T cblas_##p##nrm2(int n, const T* x, int incx) { RUN(blas::nrm2(X, options())); }                                 \
  T cblas_##p##asum(int n, const T* x, int incx) { RUN(blas::asum(forward_vector(n, x, incx), options())); }        \
  std::size_t cblas_i##p##amax(int n, const T* x, int incx) {                                                       \
    RUN(blas::iamax(forward_vector(n, x, incx), options()));                                                        \
  }                                                                                                                 \
  void cblas_##p##scal(int n, T alpha, T* x, int incx) {                                                            \
    RUN(blas::scal(alpha, forward_vector(n, x, incx), options()));                                                  \
  }                                                                                                                 \
  void cblas_##p##copy(int n, const T* x, int incx, T* y, int incy) { RUN(reference::copy(X, Y)); }                 \
  void cblas_##p##swap(int n, T* x, int incx, T* y, int incy) { RUN(reference::exchange(X, Y)); }                   \
  void cblas_##p##axpy(int n, T alpha, const T* x, int incx, T* y, int incy) { RUN(reference::axpy(alpha, X, Y)); } \
  void cblas_##p##rot(int n, T* x, int incx, T* y, int incy, T c, T s) { RUN(reference::rot(X, Y, c, s)); }         \
  void cblas_##p##rotm(int n, T* x, int incx, T* y, int incy, const T* h) { RUN(reference::rotm(X, Y, h)); }        \
  void cblas_##p##rotg(T* a, T* b, T* c, T* s) { blas::rotg(*a, *b, *c, *s); }                                      \
  void cblas_##p##rotmg(T* d1, T* d2, T* x1, T y1, T* h) { reference::rotmg(*d1, *d2, *x1, y1, h); }

// Fortran passes everything by address, and counts from 1.
using Int = const int*;
#define FORTRAN(p, T)                                                                                              \
  T p##dot_(Int n, const T* x, Int incx, const T* y, Int incy) { return cblas_##p##dot(*n, x, *incx, y, *incy); }  \
  T p##nrm2_(Int n, const T* x, Int incx) { return cblas_##p##nrm2(*n, x, *incx); }                                \
  T p##asum_(Int n, const T* x, Int incx) { return cblas_##p##asum(*n, x, *incx); }                                \
  int i##p##amax_(Int n, const T* x, Int incx) {                                                                   \
    return *n > 0 && *incx > 0 ? static_cast<int>(cblas_i##p##amax(*n, x, *incx)) + 1 : 0;                         \
  }                                                                                                                \
  void p##scal_(Int n, const T* alpha, T* x, Int incx) { cblas_##p##scal(*n, *alpha, x, *incx); }                  \
  void p##copy_(Int n, const T* x, Int incx, T* y, Int incy) { cblas_##p##copy(*n, x, *incx, y, *incy); }          \
  void p##swap_(Int n, T* x, Int incx, T* y, Int incy) { cblas_##p##swap(*n, x, *incx, y, *incy); }                \
  void p##axpy_(Int n, const T* alpha, const T* x, Int incx, T* y, Int incy) {                                     \
    cblas_##p##axpy(*n, *alpha, x, *incx, y, *incy);                                                               \
  }                                                                                                                \
  void p##rot_(Int n, T* x, Int incx, T* y, Int incy, const T* c, const T* s) {                                    \
    cblas_##p##rot(*n, x, *incx, y, *incy, *c, *s);                                                                \
  }                                                                                                                \
  void p##rotm_(Int n, T* x, Int incx, T* y, Int incy, const T* h) { cblas_##p##rotm(*n, x, *incx, y, *incy, h); } \
  void p##rotg_(T* a, T* b, T* c, T* s) { cblas_##p##rotg(a, b, c, s); }                                           \
  void p##rotmg_(T* d1, T* d2, T* x1, const T* y1, T* h) { cblas_##p##rotmg(d1, d2, x1, *y1, h); }

#pragma GCC visibility push(default)
extern "C" {

CBLAS(s, float)
CBLAS(d, double)
FORTRAN(s, float)
FORTRAN(d, double)

double cblas_dsdot(int n, const float* x, int incx, const float* y, int incy) { RUN(blas::dsdot(X, Y, options())); }

float cblas_sdsdot(int n, float start, const float* x, int incx, const float* y, int incy) {
  RUN(blas::sdsdot(start, X, Y, options()));
}

double dsdot_(Int n, const float* x, Int incx, const float* y, Int incy) { return cblas_dsdot(*n, x, *incx, y, *incy); }

float sdsdot_(Int n, const float* start, const float* x, Int incx, const float* y, Int incy) {
  return cblas_sdsdot(*n, *start, x, *incx, y, *incy);
}
}
#pragma GCC visibility pop
