// Arrays past 2^31 elements and 4 GiB, and a million launches in flat memory.
#include <unistd.h>

#include <fstream>

#include "tests/runtime/core/expect.hpp"

namespace {

using kc::Index;

constexpr Index gib = Index{1} << 30;

/// Only the pages that are touched take memory.
void huge_arrays_are_indexed_in_64_bits() {
  const auto bytes = kc::empty<std::uint8_t>(5 * gib);
  const auto rows = bytes.reshape(5, gib);
  kc::parallel_for({5, 40}, [=](int row, int k) { rows(row, gib - 1 - k) = static_cast<std::uint8_t>(row + k); });
  const auto ends = bytes.slice(5 * gib - 1, -1, -gib);
  EXPECT(kc::generate(5, [=](int i) { return int{ends[i]}; }).to_vector() == std::vector{4, 3, 2, 1, 0});
  EXPECT(kc::sum(40, [=](Index k) { return bytes[5 * gib - 40 + k]; }) == 40 * 4 + 39 * 20);
  const auto past = [&] { kc::parallel_for(2, [=](Index i) { bytes[5 * gib - 1 + i] = 0; }), kc::sync(); };
  EXPECT(throws<kc::BoundsError>(past, "index 5368709120 is outside 'bytes', whose extent is 5368709120"));
  EXPECT(throws<kc::ShapeError>([] { kc::empty<int>(4 * gib, gib); }, "overflows"));
  EXPECT(throws<kc::ShapeError>([] { kc::parallel_for({4 * gib, 4 * gib}, [](Index, Index) {}); }, "overflows"));
}

void a_launch_has_more_than_2_to_the_32_indices() {
  const kc::Array<Index> seen(1);
  kc::parallel_for(4 * gib + 3, [=](Index i) {
    if (i > 4 * gib) kc::atomic_add(seen[0], i);
  });
  EXPECT(seen[0] == 8 * gib + 3);
}

long resident_bytes() {
  long all = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> all >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

bool is_gpu() { return kc::Device().capabilities().compute_capability != 0; }
bool is_real_gpu() { return is_gpu() && !kc::Device().description().starts_with("Stand-in"); }

/// It never waits, and now and then makes one of each thing that a program can.
void memory_stays_flat() {
  const kc::Array<int> values(2);
  const auto launch = [&](int count) {
    for (int i = 0; i < count; ++i) {
      update(values, 1, 1, {.name = i % 2 ? "a name that is too long for a short string" : "another"});
      if (i % 64 != 0) continue;
      const kc::Stream stream;
      copy_of(values, {.stream = stream});
      stream.wait(kc::Event());
      kc::Graph([&] { copy_of(values); }).replay();
    }
  };
  launch(100'000);
  const long before = resident_bytes();
  launch(1'000'000);
  // NVIDIA's driver has caches of its own. Even so, a leak of 32 bytes in each launch would show.
  EXPECT(resident_bytes() - before < (is_real_gpu() ? 32'000'000 : 1'000'000));
  EXPECT(all_are(values, 1'100'000));
}

}  // namespace

int main() {
  memory_stays_flat();
  huge_arrays_are_indexed_in_64_bits();
  // The interpreter and the stand-in GPU would take minutes.
  if (kc::Device().name() == "cpu" || is_real_gpu()) a_launch_has_more_than_2_to_the_32_indices();
}
