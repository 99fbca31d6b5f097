// long double, __int128 and _Float16, which devices compute in software, against the host's own.
#include <cmath>
#include <complex>
#include <cstring>
#include <random>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

using Int = __int128_t;
using Wide = __uint128_t;
using Long = long double;

constexpr int samples = 20000;

/// Runs of ones and zeros, which find the ties and the carries that random bits miss.
Wide patterned(std::mt19937_64& random) {
  if (random() % 3 == 0) return (Wide{random()} << 64 | random()) >> random() % 128;
  Wide bits = 0;
  for (std::uint64_t runs = random() % 6; runs > 0; --runs) bits ^= ~Wide{0} << random() % 128;
  return bits;
}

kc::Array<Wide> integers(unsigned seed) {
  std::mt19937_64 random(seed);
  kc::Array<Wide> values(samples);
  for (Wide& value : values) value = patterned(random);
  return values;
}

/// Near 1, and near where each type overflows and underflows.
kc::Array<Long> reals(unsigned seed) {
  std::mt19937_64 random(seed);
  constexpr std::array edges{0, 0, 0, 0, 30, 64, 127, -140, 1023, -1050, 8192, -8200, 16383, -16400, -16440, -20};
  constexpr std::array<Long, 4> specials{0, INFINITY, NAN, 1};
  kc::Array<Long> values(samples);
  for (Long& value : values) {
    const auto digits = static_cast<std::uint64_t>(patterned(random) >> 32) | std::uint64_t{1} << 63;
    const int spread = random() % 2 ? 2 : 70;
    const int exponent = edges[random() % edges.size()] + static_cast<int>(random() % (2 * spread + 1)) - spread;
    value = random() % 16 ? std::ldexp(static_cast<Long>(digits), exponent - 63) : specials[random() % specials.size()];
    if (random() % 2) value = -value;
  }
  return values;
}

template <class T>
bool same(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  } else {
    return a == b;
  }
}

/// `f` gives an array of results. Zeros of different sign differ, and NaNs do not.
template <class F>
void check_each(F f, int count = samples) {
  const auto got = kc::generate(count, f).to_vector();
  for (int i = 0; i < count; ++i) {
    const auto expected = f(i);
    for (std::size_t k = 0; k < expected.size(); ++k)
      if (!same(got[i][k], expected[k])) FAIL("result " << k << " differs at index " << i);
  }
  SUCCEED();
}

}  // namespace

TEST_CASE("long double arithmetic has the host's bits") {
  const auto a = reals(1), b = reals(2), c = reals(3);
  check_each([=](int i) {
    const Long x = a[i], y = b[i], z = c[i];
    const int order = (x < y) + 2 * (x <= y) + 4 * (x == y) + 8 * (x != y) + 16 * (x > y) + 32 * !x;
    Long stepped = x;
    return std::array<Long, 10>{
        x + y,     x - y,        x * y,      x / y, x * y + z, std::fma(x, y, z), std::fma(x, y, -(x * y)),
        ++stepped, std::sqrt(x), Long(order)};
  });
}

TEST_CASE("long double converts as on the host") {
  const auto a = reals(4);
  const auto n = integers(5);
  check_each([=](int i) {
    const Long x = a[i];
    return std::array<Long, 12>{float(x),    double(x),         _Float16(x),       _Float16(double(x)),
                                Long(n[i]),  Long(Int(n[i])),   Long(long(n[i])),  Long(std::uint64_t(n[i])),
                                float(n[i]), double(Int(n[i])), Long(short(n[i])), Long(bool(x))};
  });
  check_each([=](int i) {
    const Long x = a[i], size = std::fabs(x);
    return std::array<Int, 5>{size < 0x1p31L ? int(x) : 0, size < 0x1p63L ? long(x) : 0,
                              size < 0x1p64L ? std::uint64_t(size) : 0, size < 0x1p127L ? Int(x) : 0,
                              size < 0x1p126L ? Int(double(x)) : 0};
  });
  const auto edges = kc::array<Long>({1e40L, -1e40L, NAN});
  const auto got =
      kc::generate(3, [=](int i) { return std::array<Int, 3>{int(edges[i]), std::uint8_t(edges[i]), Int(edges[i])}; });
  constexpr Int most = ~Wide{0} >> 1;
  CHECK(bool(got[0] == std::array<Int, 3>{INT32_MAX, 255, most}));
  CHECK(bool(got[1] == std::array<Int, 3>{INT32_MIN, 0, ~most}));
  CHECK(bool(got[2] == std::array<Int, 3>{}));
}

TEST_CASE("the exact maths functions in long double") {
  const auto a = reals(6), b = reals(7);
  check_each([=](int i) {
    const Long x = a[i], y = b[i];
    int exponent = 0;
    Long whole = 0;
    const int kind = std::fpclassify(x) + 8 * std::signbit(x) + 16 * std::isless(x, y) + 32 * std::isunordered(x, y);
    return std::array<Long, 18>{std::floor(x),
                                std::ceil(x),
                                std::trunc(x),
                                std::round(x),
                                std::rint(x),
                                std::copysign(x, y),
                                std::frexp(x, &exponent),
                                Long(exponent),
                                std::modf(x, &whole),
                                whole,
                                std::ldexp(x, i % 400 - 200),
                                std::logb(x),
                                std::nextafter(x, y),
                                std::nexttoward(float(x), y),
                                std::nexttoward(double(x), x),
                                std::fdim(x, y),
                                std::fmax(x, y) + 0,
                                Long(kind)};
  });
  check_each([=](int i) { return std::array{std::fmod(a[i], b[i]), std::remainder(a[i], b[i])}; }, 600);
}

TEST_CASE("128-bit integers") {
  const auto a = integers(8), b = integers(9);
  check_each([=](int i) {
    const Wide x = a[i], y = b[i] ? b[i] : 3;
    const Int p = Int(x), q = Int(y) == -1 ? 7 : Int(y);
    const int order = (x < y) + 2 * (p < q) + 4 * (p >= q) + 8 * (x == y) + 16 * !x;
    return std::array<Wide, 14>{x + y,
                                x - y,
                                x * y,
                                x / y,
                                x % y,
                                Wide(p / q),
                                Wide(p % q),
                                x << i % 128,
                                x >> y % 128,
                                Wide(p >> i % 128),
                                (~x & y) ^ (-x | 5),
                                Wide(order),
                                Wide(int(x)),
                                Wide(1 << (x & 15))};
  });
  CHECK_THAT(fault_of<kc::ArithmeticError>(1, [=](int i) { a[0] /= i; }), contains("by zero"));
}

TEST_CASE("checked arithmetic") {
  const auto a = integers(10), b = integers(11);
  check_each([=](int i) {
    long p = 0, q = 0;
    std::uint64_t r = 0;
    int s = 0;
    return std::array<Int, 8>{__builtin_mul_overflow(long(a[i]), long(b[i]), &p),
                              p,
                              __builtin_mul_overflow(std::uint64_t(a[i]), std::uint64_t(b[i]), &q),
                              q,
                              __builtin_add_overflow(std::uint64_t(a[i]), long(b[i]), &r),
                              r,
                              __builtin_sub_overflow(int(a[i]), int(b[i]), &s),
                              s};
  });
}

TEST_CASE("_Float16 rounds where the host does") {
  kc::Array<_Float16> h(samples + 2);
  std::mt19937 random(12);
  for (_Float16& value : h) value = std::bit_cast<_Float16>(static_cast<std::uint16_t>(random()));
  check_each([=](int i) {
    const _Float16 x = h[i], y = h[i + 1], z = h[i + 2];
    _Float16 total = x, stepped = y;
    total += y * z;
    return std::array<float, 10>{
        x + y, x / y,     x * y * z + x,   -(x * y) / z,    _Float16(x * y) - z, (i % 2 ? x * y : z) + x,
        total, --stepped, _Float16(i * 5), float(x * y < z)};
  });
}

TEST_CASE("wide numbers as captures, members, tables and cases") {
  enum class Big : Int { Small = 1, Large = Int{1} << 100 };
  struct Record {
    char tag;
    Long real;
    Int bits : 100;
    Int low : 7;
    _Float16 half;
  };
  static constexpr std::array<Long, 3> thirds{1 / 3.0L, 2 / 3.0L, 1e-4000L};
  static constexpr std::array<_Float16, 3> halves{0.5, 0.1, -7};
  const Record record{'a', 0.1L, -(Int{5} << 70), -3, 0.3};
  const std::array<Int, 3> counts{1, Int{1} << 100, -9};
  const kc::Const<Long> scale = 1 / 7.0L;
  check_each(
      [=](int i) {
        Record own = record;
        own.bits *= i, own.low -= i % 9;
        std::complex<Long> z(own.real * scale, thirds[i % 3]);
        z = z * z + std::conj(z);
        switch (Big(counts[i % 3])) {
          case Big::Large: own.half *= halves[i % 3]; break;
          case Big::Small: own.real /= i;
        }
        return std::array<Long, 6>{Long(own.bits), Long(own.low), own.half, own.real, z.real(), z.imag()};
      },
      size);
}
