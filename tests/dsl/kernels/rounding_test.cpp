// A conversion to a narrower float rounds once, however many steps it takes.
#include "tests/dsl/kernels/rounding.hpp"

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

template <class From, class To>
int wrongly_rounded() {
  const std::vector<Rounding<From>> trials = near_midpoints<From, To>();
  const kc::Array<From> exact(std::ssize(trials));
  std::ranges::transform(trials, exact.begin(), &Rounding<From>::exact);
  const auto got = kc::generate(exact.size(), [=](int i) { return static_cast<To>(exact[i]); });
  int wrong = 0;
  for (int i = 0; i < got.size(); ++i) wrong += static_cast<double>(got[i]) != trials[i].nearest;
  return wrong;
}

}  // namespace

TEMPLATE_TEST_CASE("a wide number is rounded once", "", std::int32_t, std::uint32_t, std::int64_t, std::uint64_t,
                   __int128_t, __uint128_t, double, long double) {
  CHECK(wrongly_rounded<TestType, kc::half>() == 0);
  CHECK(wrongly_rounded<TestType, kc::bfloat16>() == 0);
  CHECK(wrongly_rounded<TestType, _Float16>() == 0);
  CHECK(wrongly_rounded<TestType, float>() == 0);
  if constexpr (format_of<TestType>().digits > 53) CHECK(wrongly_rounded<TestType, double>() == 0);
}

TEST_CASE("constants and mixed arithmetic round a wide number once") {
  constexpr std::int64_t count = (1L << 58) + (1L << 50) + 1;
  constexpr long double real = 2 + 0x1p-10L + 0x1p-61L;
  static_assert(kc::bfloat16(-count) == -0x1p58F - 0x1p51F && kc::half(real) == 2 + 0x1p-9F);
  const auto results = kc::generate(1, [](int i) {
    std::int64_t folded = count;
    kc::bfloat16 sum = i;
    kc::half total = i;
    _Float16 own = i;
    sum += count + i;
    total += real;
    own += real;
    return std::array<float, 5>{kc::bfloat16(folded), sum, kc::bfloat16(1) * (count + i), total, own};
  });
  constexpr float coarse = 0x1p58F + 0x1p51F, fine = 2 + 0x1p-9F;
  CHECK(results[0] == std::array{coarse, coarse, coarse, fine, fine});
}

TEST_CASE("an integer that a _Float16 is added to is not rounded first") {
  check_against_host([](int i) {
    int sum = 2049 + 2 * i, product = sum;
    sum += _Float16(i % 3);
    product *= _Float16(1.5);
    return std::pair(sum, product);
  });
}
