// What moves between the host and a GPU for programs that kernelc compiles, by the stand-in's counts.
#include <cstring>

#include "tests/runtime/devices/cuda/tunings.hpp"

using namespace kc;
using namespace kc::test;

namespace {

struct Traffic {
  long up = 0, down = 0, waits = 0;

  bool operator==(const Traffic&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Traffic& t) {
    return out << t.up << " up, " << t.down << " down, " << t.waits << " waits";
  }
};

/// On a real GPU it only does the work.
template <class Work>
void check_traffic(Traffic expected, const Work& work) {
  const standin::Control* control = standin::find_control();
  if (!control) return work();
  const Traffic before{control->uploaded_bytes, control->downloaded_bytes, control->waits};
  work();
  CHECK(Traffic{control->uploaded_bytes - before.up, control->downloaded_bytes - before.down,
                control->waits - before.waits} == expected);
  CHECK(control->pageable_uploads == 0);
}

void increment(const Array<int>& x) {
  parallel_for(x.size(), [=](int i) { ++x[i]; });
}

}  // namespace

TEST_CASE("one element moves by itself") {
  const Array<int> x(1000);
  const Array<const int> read_only = x;
  increment(x);
  check_traffic({.up = 40, .down = 80, .waits = 20}, [&] {
    for (int round = 1; round <= 10; ++round) {
      const int other = read_only[7];
      CHECK(other == round);
      x[500] += 10;
      increment(x);
    }
  });
  const std::vector<int> all = x.to_vector();
  CHECK(all[500] == 111);
  CHECK(std::ranges::count(all, 11) == 999);
}

TEST_CASE("a member of an element moves with the element") {
  const Array<std::pair<int, double>, 2> pairs = generate({30, 30}, [](int i, int j) { return std::pair(i, 0.5 * j); });
  check_traffic({.down = 32, .waits = 2}, [&] {
    const double sum = pairs(3, 4).second + pairs[5][6].first;
    CHECK(sum == 7);
  });
}

TEST_CASE("a pointer to an element reaches all the others") {
  const Array<int, 2> x = generate({30, 30}, [](int i, int j) { return 30 * i + j; });
  int* first = &x[0][0];
  CHECK(first[899] == 899);
  first[898] = 0;
  increment(x.reshape(900));
  std::array<int, 900> copy{};
  std::memcpy(copy.data(), &x(0, 0), sizeof copy);
  CHECK(copy[898] == 1);
}

TEST_CASE("a loop over elements soon takes the whole buffer") {
  const Array<int> x(1000);
  increment(x);
  check_traffic({.down = 4000, .waits = 17}, [&] {
    int sum = 0;
    for (int i = 0; i < 1000; ++i) sum += x[i];
    CHECK(sum == 1000);
  });
}

TEST_CASE("a view moves only the bytes that it spans") {
  const Array<int> x = numbers<int>(1000, 0);
  std::vector<int> expected = x.to_vector();
  for (int i = 100; i < 130; ++i) expected[i] += i >= 110 && i < 120 ? 2 : 1;
  check_traffic({.up = 80}, [&] { increment(x.slice(100, 120)); });
  check_traffic({.up = 40}, [&] { increment(x.slice(110, 130)); });
  check_traffic({.down = 20, .waits = 1},
                [&] { CHECK(x.slice(90, 105).to_vector() == std::vector(&expected[90], &expected[105])); });
  check_traffic({.down = 100, .waits = 1}, [&] { CHECK(x.to_vector() == expected); });
}

TEST_CASE("views that the host and the GPU write in turn keep every value") {
  const Array<int> x(200);
  std::vector<int> expected(200);
  Rng rng(5, 0);
  for (int step = 0; step < 300; ++step) {
    const auto first = static_cast<Index>(rng.next() % 200),
               end = first + 1 + static_cast<Index>(rng.next() % std::min<Index>(200 - first, 40));
    const Array<int> view = x.slice(first, end);
    switch (rng.next() % 5) {
      case 0: REQUIRE(view.to_vector() == std::vector(expected.begin() + first, expected.begin() + end)); continue;
      case 1: x[first] = expected[first] = step; continue;
      case 2:
        for (int& value : view.host_span()) ++value;
        break;
      default: increment(view);
    }
    for (Index i = first; i < end; ++i) ++expected[i];
  }
  CHECK(x.to_vector() == expected);
}

TEST_CASE("dropping an uploaded array waits for nothing") {
  const Array<int> total(1);
  check_traffic({.up = 100L * 400}, [&] {
    for (int round = 0; round < 100; ++round) {
      const Array<int> values(100);
      std::ranges::fill(values.host_span(), round);
      parallel_for(100, [=](int i) { atomic_add(total[0], values[i]); });
    }
  });
  CHECK(total[0] == 100 * 99 * 50);
}

TEST_CASE("an upload goes ahead of the kernels that are queued") {
  const Array<int> small(1),
      large(10 << 20);  // More than the pinned memory holds, so the host waits for its first pieces.
  std::ranges::fill(large.host_span(), 1);
  large[large.size() - 1] = 5;
  kc::sync();
  const standin::Control* control = standin::find_control();
  const long run = control ? control->grids_run.load() : 0;
  increment(small);
  parallel_for(1, [=](int) { small[0] += large[0] + large[large.size() - 1]; });
  if (control) CHECK(control->grids_run == run);
  CHECK(small[0] == 7);
}

TEST_CASE("a small table travels as a parameter") {
  const std::array<int, 9> table{3, 1, 4, 1, 5, 9, 2, 6, 5};
  const Array<int> out(9);
  check_traffic({}, [&] { parallel_for(9, [=](int i) { out[i] = table[8 - i]; }); });
  CHECK(out.to_vector() == std::vector(table.rbegin(), table.rend()));
}
