#include <algorithm>
#include <cctype>
#include <complex>
#include <cstring>
#include <functional>
#include <numbers>
#include <optional>
#include <random>
#include <span>
#include <tuple>
#include <variant>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

TEST_CASE("array, pair, tuple, optional and span") {
  const auto x = scrambled();
  check_against_host([=](int i) {
    std::array<int, 5> a{}, b{};
    a.fill(i);
    a[i % 5] = x[i];
    b = a;
    b.back() += i % 2;
    std::swap(a, b);
    int low = 0, high = 0;
    std::tie(low, high) = std::minmax({x[i], i, 7});
    const auto t = std::tuple_cat(std::make_tuple(low, 0.5), std::pair(high, 'c'));
    std::optional<std::pair<int, float>> maybe;
    if (i % 3) maybe.emplace(i, 2.F);
    if (i % 4 == 0) maybe = std::nullopt;
    const std::span<const int> window = std::span(&x[0], x.size()).subspan(i / 2, 4);
    return std::apply([](auto... v) { return (... + v); }, t) + (a == b) + (a < b) * 2 + (maybe ? maybe->first : -1) +
           window.back() + (std::tuple(low, i) < std::tuple(7, 30)) + std::get<2>(a);
  });
}

TEST_CASE("algorithms and function objects") {
  const auto m = scrambled(size * 6).reshape(size, 6);
  check_against_host([=](int i) {
    const auto row = m[i];
    int doubled[6], copied[6]{};
    std::transform(row.begin(), row.end(), doubled, [](int v) { return 2 * v; });
    std::copy(doubled, doubled + i % 6, copied);
    std::reverse(std::begin(copied), std::end(copied));
    std::fill_n(copied, 1, 3);
    int held = std::clamp(row[0], -50, 50);
    const int old = std::exchange(held, std::invoke(std::negate<>(), row[1]));
    return std::accumulate(row.begin(), row.end(), 1L, std::plus<>()) +
           std::inner_product(doubled, doubled + 6, copied, 0) + old + held +
           *std::max_element(row.begin(), row.end()) + std::min({i, row[2], 9}) +
           std::max(row[3], row[4], std::greater<>()) +
           std::count_if(row.begin(), row.end(), std::bind_front(std::less<>(), 0)) + std::lcm(i, 12) +
           std::isnan(std::nan("")) + std::midpoint(i, row[5]);
  });
}

TEST_CASE("bit, limits and numbers") {
  check_against_host([](int i) {
    const auto word = static_cast<std::uint32_t>(i) * 2654435761U;
    float real = 0;
    const std::uint32_t bits = std::bit_cast<std::uint32_t>(i * std::numbers::pi_v<float>) + 1;
    std::memcpy(&real, &bits, sizeof real);
    return double{real} + std::popcount(word) + std::countl_zero(std::uint8_t(i)) +
           std::countr_zero(std::uint64_t{word}) + std::rotl(word, i) + std::bit_ceil(unsigned(i)) +
           std::bit_width(word) + std::has_single_bit(unsigned(i)) + __builtin_bswap32(word) +
           std::numeric_limits<double>::epsilon() + std::numeric_limits<short>::min() +
           (std::numeric_limits<float>::infinity() > real);
  });
}

TEST_CASE("complex numbers") {
  const auto z = kc::generate(size, [](int i) { return std::complex<float>(i * 0.125F - 3, 1 - i * 0.0625F); });
  check_against_host([=](int i) { return z[i] * z[size - 1 - i] + std::conj(z[i]) * 2.F - std::norm(z[i]); });
  const auto f = [=](int i) {
    const std::complex<double> w = z[i];
    return std::exp(w) / std::sqrt(w) + std::log(w) * std::abs(w) + std::polar(2.0, std::arg(w)) + std::sin(w) -
           std::tanh(w) + std::pow(w, w) + std::cos(w);
  };
  const auto got = kc::generate(size, f);
  for (int i = 0; i < size; ++i) CHECK(std::abs(got[i] - f(i)) < 1e-13 * std::abs(f(i)));
}

TEST_CASE("Vec") {
  const auto points = kc::generate(size, [](int i) { return kc::Vec{1.F, float(i), i * 0.5F}; });
  check_against_host([=](int i) {
    auto v = kc::cross(points[i], points[size - 1 - i]) + 2 * kc::normalize(points[i]);
    v[i % 3] += kc::dot(v, -points[i]);
    const auto [x, y, z] = v /= 4;
    return kc::Vec{z, y, x};
  });
}

TEST_CASE("Rng gives the host's bits") {
  check_against_host([](int i) {
    kc::Rng rng(42, i);
    for (int skip = 0; skip < i % 6; ++skip) rng.next();
    return std::array{rng.uniform(), rng.normal(), rng.normal(), float(rng.next() % 1000)};
  });
}

namespace {

const double pi = std::acos(-1.0);
const std::array<float, 3> roots{std::sqrt(2.0F), std::exp(1.0F), static_cast<float>(pi)};

}  // namespace

TEST_CASE("constants that are no constant expressions") {
  check_against_host([](int i) {
    static const double step = std::log(2.0) / 8;
    return std::array<double, 4>{pi * i, roots[i % 3], step * i, static_cast<double>(std::atan(1.0L) * i)};
  });
}

TEST_CASE("text, variants and random distributions") {
  check_against_host([](int i) {
    constexpr std::string_view digits = "0123456789abcdef";
    constexpr std::array names{"one", "two", "three"};
    const int c = 2 * i;
    std::variant<int, float> v = i;
    if (i % 2) v = 0.5F;
    std::minstd_rand engine(i + 1);
    return std::array<double, 7>{
        static_cast<double>(digits.find(static_cast<char>(c))),
        (std::strcmp(names[i % 3], "three") < 0) + 2.0 * (std::strchr(names[i % 3], 'e') != nullptr),
        !std::isalnum(c) + 2.0 * !std::ispunct(c) + 4 * !std::isspace(c) + 8 * !std::isxdigit(c) +
            16 * !std::iscntrl(c),
        std::toupper(c) + 256.0 * std::tolower(c),
        std::visit([](auto held) { return 1.0 * held; }, v),
        std::uniform_real_distribution<double>(1, 2)(engine),
        __builtin_ffs(i) + 64.0 * __builtin_parity(i)};
  });
}
