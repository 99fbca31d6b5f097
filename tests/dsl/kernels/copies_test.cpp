// On the host, fill, assign and copy are launches.
#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

template <class T>
T value_of(int number) {
  if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<T>(number);
  } else {
    T value{};
    for (auto& part : value) part = static_cast<T::value_type>(number++);
    return value;
  }
}

/// Leaves the array on the default device.
template <class T>
kc::Array<T> launched_values(kc::Index count, int first) {
  return kc::generate(count, [=](int i) { return value_of<T>(first + 7 * i); });
}

/// Assigns and fills views of two arrays, and compares all the elements with what a loop makes of them.
template <class T>
void check_views(kc::Index count, const auto& view_of_target, const auto& view_of_source) {
  const kc::Array<T> target = launched_values<T>(count, 0), source = launched_values<T>(count, 3);
  const kc::Array<T> expected = kc::array(target.to_vector());
  const kc::Array<const T> target_now = target;
  const auto expected_view = view_of_target(expected);
  const auto source_view = view_of_source(kc::array(source.to_vector()));
  const auto for_each_index = [&](const auto& visit) {
    kc::detail::for_each_index<expected_view.rank>(expected_view.layout(), visit);
  };

  view_of_target(target).assign(view_of_source(source));
  for_each_index([&](auto... i) { expected_view(i...) = source_view(i...); });
  CHECK(std::ranges::equal(target_now.host_span(), expected.host_span()));

  for (const T& value : {value_of<T>(41), T()}) {
    view_of_target(target).fill(value);
    for_each_index([&](auto... i) { expected_view(i...) = value; });
    CHECK(std::ranges::equal(target_now.host_span(), expected.host_span()));
  }
}

}  // namespace

TEMPLATE_TEST_CASE("fill and assign write just the elements of a view", "", std::uint8_t, float,
                   (std::array<std::uint16_t, 3>)) {
  const auto whole = [](auto a) { return a; };
  check_views<TestType>(300'001, whole, whole);
  check_views<TestType>(100, [](auto a) { return a.slice(3, 4); }, [](auto a) { return a.slice(9, 8, -1); });
  check_views<TestType>(1000, [](auto a) { return a.slice(900, 1, -1); }, [](auto a) { return a.slice(1, 900); });
  check_views<TestType>(
      1200, [](auto a) { return a.reshape(6, 200).template slice<1>(3, 143); },
      [](auto a) { return a.reshape(200, 6).slice(0, 140).transpose(); });
}

TEST_CASE("assign takes six axes that cannot be merged") {
  const auto cube = [](auto a) { return a.reshape(3, 3, 3, 3, 3, 3); };
  check_views<std::array<double, 2>>(729, cube, [=](auto a) { return cube(a).transpose(); });
}

TEST_CASE("a fill of nothing does nothing") {
  const kc::Array<int, 2> values(3, 3);
  values.slice<1>(2, 2).fill(1);
  kc::Array<int>().fill(1);
  CHECK(kc::Array<int>().copy().empty());
  CHECK(values.to_vector() == std::vector<int>(9));
}

TEST_CASE("a Graph replays fills and copies in their place") {
  const kc::Array<int> counts(4), shifted(5), totals(4);
  std::vector<int> memory(4);
  int start = 10;
  const kc::Graph step([&] {
    counts.fill(start);
    kc::parallel_for(4, [=](int i) { counts[i] += i; });
    shifted.slice(1, 5).assign(shifted.slice(0, 4));
    shifted.slice(0, 1).assign(counts.slice(3, 4));
    const auto kept = counts.copy();
    counts.fill(-1);
    kc::parallel_for(4, [=](int i) { totals[i] += kept[i]; });
  });
  start = 0;
  CHECK(step.size() == 8);
  CHECK(counts.to_vector() == std::vector{0, 0, 0, 0});
  step.replay();
  step.replay(kc::Stream());
  kc::Graph([&] { step.replay(), kc::wrap(std::span(memory)).assign(totals); }).replay();
  CHECK(counts.to_vector() == std::vector{-1, -1, -1, -1});
  CHECK(shifted.to_vector() == std::vector{13, 13, 13, 0, 0});
  CHECK(memory == std::vector{30, 33, 36, 39});
}

TEST_CASE("a Graph of copies alone fits any device") {
  const kc::Array<int> values = counting<int>(3), total(1);
  const kc::Graph clear([&] {
    values.fill(5);
    kc::sum_into(total, 0, [](int i) { return i; });
  });
  total[0] = 9;
  clear.replay(kc::Stream("interpreter"));
  CHECK(total[0] == 0);
  const kc::Graph both([&] {
    clear.replay();
    kc::parallel_for(3, [=](int i) { values[i] += i; }, {.device = "interpreter"});
  });
  both.replay();
  both.replay();
  CHECK(values.to_vector() == std::vector{5, 6, 7});
}

TEST_CASE("an array that a Graph's function makes may be filled, and then touched by the host") {
  kc::Array<int> made, spare;
  const kc::Graph graph([&] {
    made = kc::empty<int>(3);
    made.fill(4);
    made[1] += 1;
    spare = made.copy();
    kc::parallel_for(3, [=](int i) { made[i] *= 2; });
  });
  for (int round = 0; round < 2; ++round) {
    graph.replay();
    CHECK(made.to_vector() == std::vector{8, 10, 8});
    CHECK(spare.to_vector() == std::vector{4, 5, 4});
    spare.fill(0);
  }
  CHECK_THROWS_WITH(kc::Graph([&] { made.fill(1), made.to_vector(); }),
                    contains("a fill() writes it, and has not run"));
}
