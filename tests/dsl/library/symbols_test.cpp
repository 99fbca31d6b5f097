// libkernelc_blas.so, for the sizes, increments and overlaps that Netlib's programs leave out.
#include <array>
#include <cstddef>
#include <functional>
#include <numeric>
#include <vector>

#include "tests/catch.hpp"

extern "C" {
double cblas_ddot(int, const double*, int, const double*, int);
double cblas_dnrm2(int, const double*, int);
double cblas_dasum(int, const double*, int);
std::size_t cblas_idamax(int, const double*, int);
void cblas_dscal(int, double, double*, int);
void cblas_dcopy(int, const double*, int, double*, int);
void cblas_dswap(int, double*, int, double*, int);
void cblas_daxpy(int, double, const double*, int, double*, int);
void cblas_drot(int, double*, int, double*, int, double, double);
void cblas_drotm(int, double*, int, double*, int, const double*);
float cblas_sdsdot(int, float, const float*, int, const float*, int);
int idamax_(const int*, const double*, const int*);
}

namespace {

using Memory = std::vector<double>;

TEST_CASE("calls on two vectors do what the reference's loop does", "[symbols]") {
  const int n = GENERATE(-1, 0, 1, 11), incx = GENERATE(-2, 0, 1), incy = GENERATE(-1, 0, 1, 3);
  const int distance = GENERATE(0, 1, 40);
  CAPTURE(n, incx, incy, distance);
  Memory start(80);
  std::iota(start.begin(), start.end(), -7);
  const auto after_loop = [&](const std::function<void(double&, double&)>& step) {
    Memory memory = start;
    const int x = incx < 0 ? (1 - n) * incx : 0, y = distance + (incy < 0 ? (1 - n) * incy : 0);
    for (int i = 0; i < n; ++i) step(memory[x + i * incx], memory[y + i * incy]);
    return memory;
  };
  const auto after = [&](const std::function<void(double*, double*)>& call) {
    Memory memory = start;
    call(memory.data(), memory.data() + distance);
    return memory;
  };
  const auto times = [](double a, double b, double c, double d) {
    return [=](double& x, double& y) {
      const double new_x = a * x + b * y;
      y = c * x + d * y;
      x = new_x;
    };
  };

  double dot = 0;
  after_loop([&](double x, double y) { dot += x * y; });
  CHECK(cblas_ddot(n, start.data(), incx, start.data() + distance, incy) == dot);
  CHECK(after([&](double* x, double* y) { cblas_dcopy(n, x, incx, y, incy); }) ==
        after_loop([](double x, double& y) { y = x; }));
  CHECK(after([&](double* x, double* y) { cblas_daxpy(n, 2, x, incx, y, incy); }) ==
        after_loop([](double x, double& y) { y += 2 * x; }));
  CHECK(after([&](double* x, double* y) { cblas_dswap(n, x, incx, y, incy); }) == after_loop(times(0, 1, 1, 0)));
  CHECK(after([&](double* x, double* y) { cblas_drot(n, x, incx, y, incy, 2, 3); }) == after_loop(times(2, 3, -3, 2)));
  const std::array<double, 5> h{0, 9, 2, 3, 9};
  CHECK(after([&](double* x, double* y) { cblas_drotm(n, x, incx, y, incy, h.data()); }) ==
        after_loop(times(1, 3, 2, 1)));
}

TEST_CASE("calls on one vector follow the reference for any increment", "[symbols]") {
  Memory x{3, 9, -4, 9};
  CHECK(cblas_dnrm2(2, x.data(), -2) == 5);
  CHECK(cblas_dnrm2(4, x.data(), 0) == 6);
  CHECK(cblas_idamax(2, x.data(), 2) == 1);
  for (const auto& [n, increment] : {std::pair(2, 0), std::pair(2, -2), std::pair(0, 1), std::pair(-1, 1)}) {
    CHECK(cblas_dasum(n, x.data(), increment) == 0);
    CHECK(cblas_idamax(n, x.data(), increment) == 0);
    CHECK(idamax_(&n, x.data(), &increment) == 0);
    cblas_dscal(n, 2, x.data(), increment);
    CHECK(x == Memory{3, 9, -4, 9});
  }
  CHECK(cblas_sdsdot(-1, 1.5, nullptr, 1, nullptr, 1) == 1.5);
}

}  // namespace
