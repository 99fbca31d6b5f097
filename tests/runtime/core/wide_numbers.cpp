// Compiled as gnu++20, CMake's default, where the standard library counts __int128 among the integers.
#include <complex>

#include "tests/runtime/core/expect.hpp"

namespace {

static_assert(std::is_integral_v<__int128>);
static_assert(kc::detail::is_narrowed<_Float16, int>() && !kc::detail::is_narrowed<_Float16, float>());
static_assert(!kc::detail::StandardFloat<__float128>);

void integers_keep_their_upper_half() {
  constexpr __int128 big = __int128{1} << 64;
  const auto values = kc::array<__int128>({big + 1, 3, -big + 7, 2 * big});
  EXPECT(kc::argmax(values) == 3);
  EXPECT(kc::sum(values.size(), [=](int i) { return values[i]; }) == 2 * big + 11);
  EXPECT(throws<kc::Error>([] { kc::print("{}", big + 5); }, "two halves"));
  kc::sort(values);
  EXPECT(values.to_vector() == std::vector<__int128>{-big + 7, 3, big + 1, 2 * big});
}

void long_doubles_sort_with_nans_last() {
  const auto values = kc::array<long double>({1 + 0x1p-60L, NAN, 1, -2});
  kc::sort(values);
  EXPECT(values.slice(0, 3).to_vector() == std::vector<long double>{-2, 1, 1 + 0x1p-60L});
  EXPECT(std::isnan(values[3]));
}

void lengths_hold_their_squares() {
  EXPECT(length(kc::Vec<std::uint8_t, 2>{30, 40}) == 50);
  EXPECT(length(kc::Vec{30'000, 40'000}) == 50'000);
  EXPECT(kc::sum(1, [](int i) { return length(kc::Vec<kc::half, 2>{300 + i, 400}); }) == 500);
  EXPECT(normalize(kc::Vec<kc::half, 2>{48'000, 64'000})[0] == kc::half(0.6));
}

void vectors_keep_their_scalars() {
  using Ints = kc::Vec<int, 2>;
  using Bytes = kc::Vec<std::uint8_t, 2>;
  using Halves = kc::Vec<kc::half, 2>;
  const auto check = []<class V>(V input, V expected, const auto& f) {
    const auto values = kc::array<V>({input});
    return f(input) == expected && kc::generate(1, [=](int i) { return f(values[i]); })[0] == expected;
  };
  EXPECT(check(Ints{10, -21}, {5, -10}, [](Ints v) { return v * 0.5f; }));
  EXPECT(check(Ints{10, -21}, {5, -10}, [](Ints v) { return kc::half(0.5) * v; }));
  EXPECT(check(Ints{10, -21}, {40, -84}, [](Ints v) { return v /= 0.25; }));
  EXPECT(check(Ints{10, -21}, {0, 0}, [](Ints v) { return v / (std::int64_t{1} << 32); }));
  EXPECT(check(Ints{10, -21}, {3, -7}, [](Ints v) { return v / std::size_t{3}; }));
  EXPECT(check(Bytes{200, 100}, {200, 100}, [](Bytes v) { return v % 256; }));
  EXPECT(check(Bytes{200, 100}, {5, 10}, [](Bytes v) { return 1000 / v; }));
  EXPECT(check(Halves{32'768, 1024}, {0.25, 0x1p-7}, [](Halves v) { return v / 131'072.0f; }));
}

/// Each of these is finite, though a step on the plain way to it is not, or loses its digits.
template <class T>
void complex_functions_reach_the_ends_of_the_range() {
  using Complex = std::complex<T>;
  using Limits = std::numeric_limits<T>;
  const T huge = Limits::max(), tiny = Limits::denorm_min(), steep = std::log(huge) + T(0.2);
  const auto near_host = [](const auto& f, std::initializer_list<Complex> arguments) {
    const auto z = kc::array(arguments);
    const auto got = kc::generate(z.size(), [=](int i) { return f(z[i]); });
    return std::ranges::equal(got, z, [&](std::complex<long double> result, Complex argument) {
      const std::complex<long double> expected = f(argument);
      return std::abs(result - expected) <= 8 * Limits::epsilon() * std::abs(expected);
    });
  };
  EXPECT(near_host([](Complex w) { return std::pow(Complex(), w); }, {2, T(0.5), {2, 1}}));
  EXPECT(near_host([](Complex z) { return std::sqrt(z); }, {tiny, {-tiny, tiny}, {huge, -huge}}));
  EXPECT(near_host([](Complex z) { return std::log(z); }, {{tiny, tiny}, {huge, huge}, {T(1.0001), T(0.001)}}));
  EXPECT(near_host([](Complex z) { return std::exp(z); }, {{steep, T(0.8)}}));
  EXPECT(near_host([](Complex z) { return std::sinh(z); }, {{-steep - T(0.7), T(0.8)}}));
  EXPECT(near_host([](Complex z) { return std::cosh(z); }, {{-steep - T(0.7), T(0.8)}}));
}

}  // namespace

int main() {
  integers_keep_their_upper_half();
  long_doubles_sort_with_nans_last();
  lengths_hold_their_squares();
  vectors_keep_their_scalars();
  complex_functions_reach_the_ends_of_the_range<float>();
  complex_functions_reach_the_ends_of_the_range<double>();
}
