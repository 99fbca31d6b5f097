// What the library and the schedules make a GPU pay, by the stand-in's counts. On a real GPU only results are checked.
#include <kernelc/gemm.hpp>

#include "tests/runtime/devices/cuda/tunings.hpp"

using namespace kc;
using namespace kc::test;
using standin::Counts;

namespace {

template <class Work>
std::optional<Counts> counts_of(const Work& work) {
  standin::Control* const control = standin::find_control();
  Counts counts;
  kc::sync();
  if (control) control->counts = &counts;
  work();
  kc::sync();
  if (!control) return std::nullopt;
  control->counts = nullptr;
  return counts;
}

/// Checks the bits against the interpreter's, and the sectors against those that so many floats fill.
template <class Launch>
void check_coalesced(Index floats, const Launch& launch) {
  if (const auto counts = counts_of([&] { compare(launch); }))
    CHECK(counts->sectors <= 1.2 * static_cast<double>(floats) / 8);
}

Array<float> fractions(Index count) {
  return generate(count, [](Index i) { return static_cast<float>(Rng(3, i).next() % 1000) / 7; },
                  {.device = "interpreter"});
}

}  // namespace

TEST_CASE("rows that threads walk along are coalesced, and keep their order") {
  const int rows = GENERATE(64, 93), columns = 200;
  const auto w = fractions(Index{rows} * columns).reshape(rows, columns);
  const auto x = fractions(columns);
  const auto dense = [=](int i) {
    float sum = 1;
    for (int k = 0; k < x.size(); ++k) sum += w[i][k] * x[k];
    return sum;
  };
  check_coalesced(w.size() + x.size() + rows, [=](Options o) { return generate(rows, dense, o); });
  check_coalesced(w.size() + rows, [=](Options o) {
    return generate(rows, [=](int i) { return std::accumulate(w[i].begin(), w[i].end(), 0.F); }, o);
  });
  check_coalesced(2 * w.size(), [=](Options o) {
    const auto sums = empty<float>(w.shape());
    const auto running = [=](int i) {
      float sum = 0;
      for (int k = 0; k < w.extent(1); ++k) sums(i, k) = sum += w(i, k);
    };
    parallel_for(rows, running, o);
    return sums;
  });
}

TEST_CASE("a transpose is coalesced") {
  const auto a = fractions(Index{88} * 120).reshape(88, 120);
  check_coalesced(2 * a.size(),
                  [=](Options o) { return generate({120, 88}, [=](int i, int j) { return a(j, i); }, o); });
}

TEST_CASE("a scan takes one pass, and gives the same bits in any order of its blocks") {
  const auto values = fractions(300000);
  Array<float> sums;
  if (const auto counts = counts_of([&] { sums = inclusive_scan(values, std::plus()); })) {
    CHECK(counts->sectors <= 2.1 * static_cast<double>(values.size()) / 8);
    CHECK(counts->local == 0);
  }
  CHECK(inclusive_scan(values, std::plus()).to_vector() == sums.to_vector());
}

TEST_CASE("a tile of a scan adds up the totals since the nearest prefix, in order") {
  using Posted = detail::PostedTotals<std::pair<int, int>>;
  const int prefix = GENERATE(0, 37, 68, 99);
  const Posted posted{Array<std::uint64_t, 2>(100, Posted::words_each)};
  const auto join = [](std::pair<int, int> a, std::pair<int, int> b) {
    return std::pair(a.first, a.second + 1 == b.first ? b.second : -9);
  };
  for (int tile = 0; tile < 100; ++tile) {
    const bool is_prefix = tile == 0 || tile == prefix;
    posted.post(tile, {is_prefix ? 0 : tile, tile}, is_prefix ? Posted::Status::Prefix : Posted::Status::Own);
  }
  const Array<std::pair<int, int>> totals(32);
  parallel_groups(1, 32, [=](Thread<1> t) { totals[t.position()] = posted.total_before(t.warp(), 100, join); });
  CHECK(totals.to_vector() == std::vector(32, std::pair(0, 99)));
}

TEST_CASE("a tile of a sort adds up the counts since the nearest prefix") {
  const bool is_wide = GENERATE(false, true);
  const int pass = GENERATE(0, 1);
  const Index start = is_wide ? Index{1} << 40 : 1000;
  const detail::PostedCounts posted{is_wide, Array<std::uint32_t, 2>(6, 1), Array<std::uint64_t, 2>(6, 1)};
  for (int tile = 0; tile < 5; ++tile)
    posted.post(tile, 0, tile <= 1 ? start + tile : tile, 2 * pass + (tile <= 1 ? 2 : 1));
  const Array<Index> starts(1);
  CHECK(generate(1, [=](int) { return posted.place_of(5, 0, pass, 7, starts); })[0] == start + 1 + 2 + 3 + 4);
}

TEST_CASE("a sort of 32-bit keys moves each under ten times, and the host does not wait") {
  const auto keys = generate(100000, [](Index i) { return static_cast<int>(Rng(1, i).next()); });
  std::vector<int> expected = keys.to_vector();
  std::ranges::sort(expected);
  const auto counts = counts_of([&] {
    const standin::Control* control = standin::find_control();
    const long before = control ? control->grids_run.load() : 0;
    sort(keys);
    if (control) CHECK(control->grids_run == before);
  });
  CHECK(keys.to_vector() == expected);
  if (!counts) return;
  CHECK(counts->bytes <= 10 * 4 * keys.size());
  CHECK(counts->launches == 7);
  CHECK(counts->local == 0);
}

TEST_CASE("a large tile of a matrix product is mostly multiply-adds") {
  const int rows = GENERATE(128, 131);
  const auto a = numbers(Index{rows} * 500).reshape(rows, 500), b = numbers(Index{500} * 128).reshape(500, 128);
  const Array<float, 2> c(rows, 128);
  const auto counts = counts_of([&] { detail::matmul_tiled<8, float, 2>(c, a, b, {.unchecked = true}); });
  CHECK(c.to_vector() == matmul(a, b, {.device = "interpreter"}).to_vector());
  if (!counts || rows != 128) return;
  CHECK(counts->fmas >= 0.75 * static_cast<double>(counts->instructions));
  CHECK(counts->local == 0);
}

TEMPLATE_TEST_CASE("with fast_math, cuBLAS multiplies the layouts that it takes", "", half, bfloat16, float, double) {
  using T = TestType;
  const auto a = numbers<T>(Index{2} * 6 * 7).reshape(2, 6, 7), b = numbers<T>(Index{2} * 7 * 7).reshape(2, 7, 7);
  const standin::Control* control = standin::find_control();
  const bool has_cublas = control && standin::has_cublas();
  const auto check = [&](const auto& left, const auto& right, bool fast_math, bool by_cublas) {
    const long before = control ? control->cublas_products.load() : 0;
    CHECK(matmul(left, right, {.fast_math = fast_math}).to_vector() ==
          matmul(left, right, {.device = "interpreter"}).to_vector());
    if (has_cublas) CHECK(control->cublas_products - before == by_cublas);
  };
  check(a, b, true, true);
  check(a[1], b[0].transpose().template slice<1>(1, 6), true, true);
  check(b[1].transpose(), a[0].transpose(), true, true);
  if constexpr (std::is_same_v<T, float>) {
    check(a[0], b[0].template slice<1>(0, 7, 2), true, false);
    check(a[0], b[0], false, false);
  }
}

TEST_CASE("a float atomic_max that changes nothing swaps nothing") {
  const auto values = numbers(64);
  const auto greatest = array({100.F});
  const auto counts = counts_of([&] { parallel_for(64, [=](int i) { atomic_max(greatest[0], values[i]); }); });
  CHECK(greatest[0] == 100);
  if (counts) CHECK(counts->atomics == 0);
}
