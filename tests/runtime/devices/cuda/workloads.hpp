// The benchmark's twelve kernels, written as a user would. Each gives its result in a new array.
#pragma once
#include <kernelc/kernelc.hpp>

namespace kc::test {

template <int Rank = 1>
using Floats = Array<const float, Rank>;

Floats<> saxpy(float a, Floats<> x, Floats<> y, const Options& options);
Floats<> dot(Floats<> x, Floats<> y, const Options& options);
Floats<3> add_column(Floats<3> a, Floats<> v, float beta, const Options& options);
Floats<> dense(Floats<2> w, Floats<> x, Floats<> bias, const Options& options);
Floats<2> matmul(Floats<2> a, Floats<2> b, const Options& options);
Floats<2> pack_lhs(Floats<2> a, const Options& options);
Floats<2> sedenion(Floats<2> a, Floats<2> b, const Options& options);
Floats<2> blur(Floats<2> image, Floats<2> weights, const Options& options);
Array<int, 2> mandelbrot(int size, const Options& options);
Floats<2> black_scholes(Floats<> price, Floats<> strike, Floats<> years, const Options& options);
Floats<2> nbody(Floats<> x, Floats<> y, Floats<> z, const Options& options);
Array<int> histogram(Array<const std::uint8_t> bytes, const Options& options);

}  // namespace kc::test
