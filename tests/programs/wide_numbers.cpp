// Compiled as gnu++20, CMake's default, where the standard library counts __int128 among the integers.
#include "tests/programs/expect.hpp"

namespace {

static_assert(std::is_integral_v<__int128>);

void integers_keep_their_upper_half() {
  constexpr __int128 big = __int128{1} << 64;
  const auto values = kc::array<__int128>({big + 1, 3, -big + 7, 2 * big});
  EXPECT(kc::argmax(values) == 3);
  EXPECT(kc::sum(values.size(), [=](int i) { return values[i]; }) == 2 * big + 11);
  kc::sort(values);
  EXPECT(values.to_vector() == std::vector<__int128>{-big + 7, 3, big + 1, 2 * big});
}

void long_doubles_sort_with_nans_last() {
  const auto values = kc::array<long double>({1 + 0x1p-60L, NAN, 1, -2});
  kc::sort(values);
  EXPECT(values.slice(0, 3).to_vector() == std::vector<long double>{-2, 1, 1 + 0x1p-60L});
  EXPECT(std::isnan(values[3]));
}

}  // namespace

int main() {
  integers_keep_their_upper_half();
  long_doubles_sort_with_nans_last();
}
