// Arrays need no kernelc: this file goes through the project's own compiler.
#include "tests/dsl/kernels/rounding.hpp"
#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

TEST_CASE("an array is a shared handle, and views alias it") {
  const kc::Array<int, 2> a(3, 4);
  const auto alias = a;
  alias(1, 2) = 7;
  CHECK(a[1][2] == 7);
  CHECK(a.transpose()[2][1] == 7);
  CHECK(a.reshape(12)[6] == 7);
  const auto copy = a.copy();
  a.slice<1>(2, 3).fill(9);
  CHECK(copy(1, 2) == 7);
  CHECK(a[0].to_vector() == std::vector{0, 0, 9, 0});
  const auto [height, width] = a.shape();
  CHECK(height * 10 + width == 34);
}

template <class A>
constexpr bool shows_its_layout = requires(A a) { a.layout_; };
static_assert(!shows_its_layout<kc::Array<int>> && !shows_its_layout<kc::Array<const int, 2>>);
static_assert(KERNELC_VERSION >= 200);

TEST_CASE("a Graph replays a fill from a file that kernelc did not compile") {
  const kc::Array<int> a(3);
  const kc::Graph graph([&] { a.fill(2); });
  CHECK(a[0] == 0);
  graph.replay();
  CHECK(a.to_vector() == std::vector{2, 2, 2});
}

TEST_CASE("a kernel from another release is refused") {
  constinit static kc::detail::Site unnamed{[] { return "kernel \"old\" [9]"; }};
  constinit static kc::detail::Site later{[] { return "; kernelc 99.1\nwhatever it then is"; }};
  const kc::Index count = 1;
  CHECK_THROWS_WITH(kc::detail::launch(unnamed, nullptr, &count, nullptr, {}), contains("built with kernelc 0.1, but"));
  CHECK_THROWS_WITH(kc::detail::launch(later, nullptr, &count, nullptr, {}), contains("built with kernelc 99.1, but"));
}

TEST_CASE("slices take any step") {
  const auto a = counting<int>(7);
  CHECK(a.slice(1, 7, 2).to_vector() == std::vector{1, 3, 5});
  CHECK(a.slice(6, -1, -3).to_vector() == std::vector{6, 3, 0});
  CHECK(a.slice(7, 7).empty());
  CHECK(a.slice(2, 5, INT64_MAX).to_vector() == std::vector{2});
}

TEST_CASE("the host checks what kernels check") {
  const auto a = counting<int>(6).reshape(2, 3);
  CHECK_THROWS_WITH(a(0, 3), contains("index 3 is outside the array, whose extent on axis 1 is 3"));
  CHECK_THROWS_AS(a[-1], kc::BoundsError);
  CHECK_THROWS_AS(a.slice(0, 3), kc::BoundsError);
  CHECK_THROWS_AS(a.slice(0, 1, 0), kc::ShapeError);
  CHECK_THROWS_AS(a.extent(2), kc::BoundsError);
  CHECK_THROWS_WITH(a.reshape(4, 2), contains("from 6 elements to 8"));
  CHECK_THROWS_WITH(a.transpose().reshape(6), contains("not contiguous"));
  CHECK_THROWS_AS(a.assign(a.transpose()), kc::ShapeError);
  CHECK_THROWS_WITH(kc::Array<int>(-1), contains("negative"));
  CHECK_THROWS_WITH(kc::empty<int>(INT64_MAX / 2, 4), contains("overflows"));
}

TEST_CASE("new elements are value-initialised") {
  struct Particle {
    int id = 7;
    float mass;
  };
  const kc::Array<const Particle> particles(2);
  CHECK(particles[1].id == 7);
  CHECK(particles[1].mass == 0);
}

TEST_CASE("assign works as if through a temporary") {
  const auto a = counting<int>(5);
  a.assign(a.slice(4, -1, -1));
  CHECK(a.to_vector() == std::vector{4, 3, 2, 1, 0});
}

TEST_CASE("a device that is not there is an error") {
  CHECK_THROWS_WITH(kc::Device("gpu"), contains("cannot use the device 'gpu'"));
  CHECK_THROWS_AS(kc::Device("cuda:99"), kc::DeviceError);
  CHECK(kc::devices().back().name() == "interpreter");
}

TEST_CASE("16-bit floats round to the nearest, once") {
  for (unsigned bits = 0; bits < 0x7C00; ++bits) {
    const float low = kc::half::from_bits(bits), high = bits == 0x7BFF ? 65536 : float(kc::half::from_bits(bits + 1));
    const double middle = (double{low} + high) / 2;
    const bool right = kc::half(low).bits() == bits && kc::half(middle).bits() == bits + bits % 2 &&
                       kc::half(std::nextafter(middle, 0.0)).bits() == bits &&
                       kc::half(std::nextafter(middle, 1e9)).bits() == bits + 1;
    if (!right) FAIL("near the half with the bits " << bits);
  }
  CHECK(kc::bfloat16(1.00390625F).bits() == 0x3F80);
  CHECK(kc::bfloat16(1.00390626).bits() == 0x3F81);
  CHECK(std::numeric_limits<kc::half>::max() == 65504);
}

TEMPLATE_TEST_CASE("the host rounds a wide number to 16 bits once", "", std::int32_t, std::int64_t, std::uint64_t,
                   __int128_t, __uint128_t, long double) {
  const auto wrong = [](auto format) {
    using Short = decltype(format);
    return std::ranges::count_if(near_midpoints<TestType, Short>(), [](const Rounding<TestType>& trial) {
      return static_cast<double>(Short(trial.exact)) != trial.nearest;
    });
  };
  CHECK(wrong(kc::half()) == 0);
  CHECK(wrong(kc::bfloat16()) == 0);
}

TEST_CASE("Rng is Philox4x32-10") {
  // The known answers that come with the authors' Random123.
  CHECK(kc::detail::philox(0, 0, 0) == std::array<std::uint32_t, 4>{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8});
  CHECK(kc::detail::philox(~0ULL, ~0ULL, ~0ULL) ==
        std::array<std::uint32_t, 4>{0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD});
  kc::Rng rng(1, 2);
  double sum = 0, squares = 0, fourths = 0;
  constexpr int draws = 200000;
  for (int i = 0; i < draws; ++i) {
    const double x = rng.normal();
    sum += x, squares += x * x, fourths += x * x * x * x;
  }
  CHECK(std::abs(sum / draws) < 0.01);
  CHECK(std::abs(squares / draws - 1) < 0.015);
  CHECK(std::abs(fourths / draws - 3) < 0.1);
}
