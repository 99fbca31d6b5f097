#pragma once
#include <kernelc/kernelc.hpp>

#include <complex>

struct Peak {
  float value;
  int at;
};

struct Table {
  std::array<int, 8> entries;
};

enum class Mode : std::uint8_t { Plain, Negated };

namespace blas {
void axpy(float a, const kc::Array<const float>& x, kc::Array<float>& y, const kc::Options& options);
}

kc::Array<float> dense(kc::Array<const float, 2> w, kc::Array<const float> x, kc::Array<const float> bias);
double norm(kc::Array<const double, 2> a);
Peak peak(kc::Array<const float> x, Peak floor);
kc::Array<float, 2> diffuse(kc::Array<const float, 2> start, int steps);
kc::Array<int> powers(kc::Array<const int> x, kc::Const<int> exponent);
void histogram(kc::Array<const std::uint8_t> values, kc::Array<unsigned> counts);
kc::Array<int> group_sums(kc::Array<const int> x);
kc::Array<int> running_sums(kc::Array<const int> x);
kc::Array<std::int64_t> integers(kc::Array<const std::int64_t> x, kc::Array<int> extremes, Table table, Mode mode);
kc::Array<double> reals(kc::Array<const float> x, kc::Array<kc::half> halves, std::complex<float> turn, bool wide);
void report(kc::Array<const int> x);
