// The cpu device's variants give the same results as its plain one, so only the remarks show which was chosen.
#include "tests/compiler/tools/command.hpp"

using namespace kc::test;

namespace {

/// Each function is one launch, and is run by its name.
constexpr const char* program = R"(
#include <cstring>
#include <map>
#include <numeric>
using kc::Array, kc::parallel_for;
void scale(int n) {
  const Array<float> x(n), y(n);
  parallel_for(n, [=](int i) { y[i] = 2 * x[i]; }, {.name = "doubling"});
}
void product(int n) {
  const Array<float, 2> a(n, n), b(n, n), c(n, n);
  parallel_for({n, n}, [=](int i, int j) {
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a(i, k) * b(k, j);
    c(i, j) = sum;
  });
}
void pixels(int n) {
  const Array<float, 2> from(n, 3), to(n, 3);
  parallel_for({n, 3}, [=](int i, int c) { to(i, c) = from(i, 2 - c); });
}
void count(int n) {
  const Array<int> values(n), bins(16);
  parallel_for(n, [=](int i) { kc::atomic_add(bins[values[i] & 15], 1); });
}
void smooth(int n) {
  const Array<float> x(n), y(n);
  parallel_for(n, [=](int i) { y[i] = x[std::max(i - 1, 0)] + x[std::min(i + 1, n - 1)]; });
}
void halved(int n) {
  const Array<float, 2> a(n, n);
  parallel_for(n, [=](int i) {
    for (int half = n / 2; half > 0; half /= 2)
      for (int k = 0; k < half; ++k) a(i, k) += a(i, k + half);
  });
}
void shifted(int n) {
  const Array<float, 2> a(n, n);
  parallel_for(n, [=](int i) {
    for (int k = 0; k + 1 < n; ++k) a(i, k) = a(i, k + 1);
  });
}
void dots(int n) {
  const Array<float, 2> a(n, n);
  const Array<float> sums(n);
  parallel_for(n, [=](int i) {
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a(i, k);
    sums[i] = sum;
  }, {.fast_math = true});
}
void rows(int n) {
  const Array<float, 2> a(n, 5000), b(n, 5000);
  parallel_for(n, [=](int i) {
    float top = 0;
    for (int k = 0; k < a.extent(1); ++k) top = std::max(top, a(i, k));
    b(i, 0) = top;
  });
}
void flat(int n) {
  const Array<float> x(n), y(n * n);
  parallel_for(n * n, [=](int i) { y[i] = x[i / n] * x[i % n]; });
}
void lookup(int n) {
  const Array<std::uint8_t> x(1000);
  const Array<int> table(n), y(1000);
  parallel_for(1000, [=](int i) { y[i] = table[x[i]]; });
}
void optional(int n) {
  const Array<float> bias(n), y(1000);
  parallel_for(1000, [=](int i) { y[i] = n > 0 ? bias[i] : 1; });
}
void grey(int n) {
  const Array<std::uint8_t, 2> from(n, 3);
  const Array<std::uint8_t> to(n);
  parallel_for(n, [=](int i) { to[i] = (from(i, 0) + from(i, 1) + from(i, 2)) / 3; });
}
void grey_rows(int n) {
  const Array<float, 3> from(100, n, 3);
  const Array<float, 2> to(100, n);
  parallel_for(100, [=](int i) {
    for (int j = 0; j < n; ++j) to(i, j) = from(i, j, 0) + from(i, j, 1) + from(i, j, 2);
  });
}
void pointers(int margin) {
  const int n = 100;
  const Array<float, 2> a = Array<float, 2>(n, n + margin).slice<1>(0, n), b(n, n);
  parallel_for({n, n - 2}, [=](int i, int j) {
    const float* middle = &a(i, j + 1);
    b(i, j) = middle[-1] + middle[1];
  });
  parallel_for(n, [=, end = n - margin](int i) {
    float* to = &b(i, 0);
    const float* from = &a(i, 0);
    for (int k = 0; k < end; ++k) to[k] = from[k];
    for (int left = end; left--;) *to++ += *from++;
  });
  parallel_for(n, [=, end = n - margin](int i) {
    std::partial_sum(&a(i, 0), &a(i, 0) + end, &b(i, 0));
    for (const float* at = &a(i, 0); at < &a(i, 0) + end; ++at) b(i, 0) += *at;
  });
}
void lengths(int n) {
  const Array<char, 2> lines(n, 200);
  const Array<int> y(n);
  parallel_for(n, [=](int i) { y[i] = std::strlen(&lines(i, 0)); });
}
void largest(int n) {
  const Array<float, 2> a(100, n);
  const Array<int> y(100);
  parallel_for(100, [=](int i) { y[i] = std::max_element(&a(i, 0), &a(i, 0) + n) - &a(i, 0); });
}
void running(int n) {
  const Array<int, 2> a(100, n), b(100, n);
  parallel_for(100, [=](int i) { std::partial_sum(&a(i, 0), &a(i, 0) + n, &b(i, 0)); });
}
void embed(int n) {
  const Array<float, 2> table(50, n), y(100, n);
  const Array<int> ids(100);
  parallel_for(100, [=](int i) {
    const float* row = &table(ids[i], 0);
    for (int k = 0; k < n; ++k) y(i, k) = row[k];
  });
}
void ring(int n) {
  const Array<float> x(n), y(n);
  parallel_for(n, [=](int i) { y[i] = x[(i + 1) & (n - 1)]; });
}
void smoothed(int n) {
  const Array<float, 2> a(100, n), b(100, n);
  parallel_for(100, [=](int i) {
    float level = 0;
    for (int k = 0; k < n; ++k) b(i, k) = level = 0.9f * level + a(i, k);
  });
}
void streams(int count) {
  const Array<std::uint8_t, 2> bytes(count, 30000);
  const Array<unsigned> table(256), sums(count);
  const int n = bytes.extent(1);
  parallel_for(count, [=](int i) {
    for (int k = 0; k < n; ++k) sums[i] = table[(sums[i] ^ bytes(i, k)) & 255] ^ sums[i] >> 8;
  });
}
void keys(int n) {
  const Array<char, 2> a(40000, n);
  kc::generate(40000, [=](int i) { return std::memcmp(&a(i, 0), &a(0, 0), n) == 0; });
}
void blocks(int n) {
  const Array<std::uint8_t, 2> a(16, 16 * n), b(16, 16 * n);
  const Array<int> y(n);
  parallel_for(n, [=](int i) {
    int sum = 0;
    for (int p = 0; p < 16; ++p)
      for (int q = 0; q < 16; ++q) sum += std::abs(a(p, 16 * i + q) - b(p, 16 * i + q));
    y[i] = sum;
  });
}
void short_dots(int n) {
  const Array<float, 2> a(1000, n);
  const Array<float> sums(1000);
  parallel_for(1000, [=](int i) {
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a(i, k);
    sums[i] = sum;
  }, {.fast_math = true});
}
void forms(int n) {
  const Array<int, 2> a(2, n), b(2, n);
  parallel_for(2, [=](int i) {
    int previous = 0, at = 0, phase = 0;
#line 1 "forms"
    for (int k = 0; k < n; ++k) { const int x = a(i, k); b(i, k) = x - previous; previous = x; }
    for (int k = 0; k < n; ++k) if (a(i, k) == 7) at = k;
    for (int k = 0; k < n; ++k) { b(i, k) += phase; phase += 3 * (i + 1); }
    for (std::size_t k = n; k-- > 0;) b(i, k) ^= at;
    for (int k = 0, l = n - 1; k < l; ++k, --l) std::swap(b(i, k), b(i, l));
    for (int k = 0; k + 2 <= n; k += 2) { b(i, k) += a(i, k); b(i, k + 1) += a(i, k + 1); }
    for (std::uint8_t k = 0; k < 200; ++k) b(i, k) += k;
    for (int k = n - 1; k > 0; --k) b(i, k) -= b(i, k - 1);
  });
}
int main(int, char** argv) {
  const std::map<std::string, void (*)(int)> all{{"scale", scale}, {"product", product}, {"pixels", pixels},
    {"count", count}, {"smooth", smooth}, {"dots", dots}, {"rows", rows}, {"flat", flat}, {"lookup", lookup},
    {"optional", optional}, {"grey", grey}, {"grey_rows", grey_rows}, {"pointers", pointers},
    {"lengths", lengths}, {"largest", largest}, {"running", running}, {"embed", embed}, {"ring", ring},
    {"smoothed", smoothed}, {"blocks", blocks}, {"short_dots", short_dots}, {"halved", halved},
    {"shifted", shifted}, {"forms", forms}, {"streams", streams}, {"keys", keys}};
  all.at(argv[1])(std::stoi(argv[2]));
})";

std::string remarks(const std::string& launch, int size, const std::string& schedule = "") {
  static const Workspace work;
  static const bool is_built = [] {
    work.source("app.cpp", program);
    return output_of(work.kernelc({"-O0", "app.cpp", "-o", "app"})).empty();
  }();
  REQUIRE(is_built);
  return work
      .run({"KERNELC_DEVICE=cpu", "KERNELC_THREADS=2", "KERNELC_LOG=remarks", "KERNELC_SCHEDULE=" + schedule, "./app",
            launch, std::to_string(size)})
      .err;
}

}  // namespace

TEST_CASE("a simple launch is vectorised, and needs no other variant") {
  CHECK_THAT(remarks("scale", 1000), contains("lanes along axis 0") && !contains("every check") && !contains("cache"));
}

TEST_CASE("remarks call a launch by its name") {
  CHECK_THAT(remarks("scale", 1000), contains("'doubling' is widened"));
}

TEST_CASE("a sum along a row is vectorised along its loop") {
  CHECK_THAT(remarks("dots", 100), contains("along its inner loop"));
}

TEST_CASE("a few long rows have the lanes along their loops") {
  CHECK_THAT(remarks("rows", 2), contains("along its inner loops"));
}

TEST_CASE("a few long rows whose loops cannot have the lanes run as scalar code") {
  CHECK_THAT(remarks("streams", 2), contains("is not widened"));
  CHECK_THAT(remarks("streams", 100), contains("lanes along axis 0"));
}

TEST_CASE("a memcmp whose length may be long is a search") {
  CHECK_THAT(remarks("keys", 100), contains("the search tests a vector of elements at a time"));
}

TEST_CASE("a flat index is cut where its quotient changes") {
  CHECK_THAT(remarks("flat", 100), contains("quotients stay the same") && !contains("gather"));
  CHECK_THAT(remarks("ring", 1024), contains("quotients stay the same") && !contains("gather") && !contains("check"));
}

TEST_CASE("an assumption that fails brings back only its own check") {
  CHECK_THAT(remarks("lookup", 256), !contains("check"));
  CHECK_THAT(remarks("lookup", 200),
             contains("check of 'table'") && !contains("check of 'y'") && !contains("every check"));
}

TEST_CASE("a branch that no index takes does not fail the guard") {
  CHECK_THAT(remarks("optional", 0), contains("lanes") && !contains("check"));
}

TEST_CASE("a small stride of a large launch is a constant") {
  CHECK_THAT(remarks("grey", 100000), contains("transposed") && !contains("one lane at a time"));
}

TEST_CASE("a launch of few indices is large if its loops are long") {
  CHECK_THAT(remarks("grey_rows", 1000), contains("along its inner loops") && !contains("one lane at a time"));
}

TEST_CASE("pointers into rows need no check and no gather, whether or not the array is contiguous") {
  for (const int margin : {0, 5})
    CHECK_THAT(remarks("pointers", margin), contains("widened") && !contains("check") && !contains("is a gather"));
}

TEST_CASE("a pointer to a row whose number is loaded needs only the check of that number") {
  CHECK_THAT(remarks("embed", 100), contains("check of 'table'") && !contains("check of 'row'"));
}

TEST_CASE("a search is vectorised along its loop") {
  CHECK_THAT(remarks("lengths", 100), contains("the search tests a vector of elements at a time"));
}

TEST_CASE("the largest element so far is not loaded again") {
  CHECK_THAT(remarks("largest", 1000), contains("widened") && !contains("gather") && !contains("check"));
}

TEST_CASE("lanes do not walk rows that would crowd the cache") {
  CHECK_THAT(remarks("running", 1000), contains("transposed"));
  CHECK_THAT(remarks("running", 1024), contains("is not widened"));
}

TEST_CASE("lanes stay on such rows if scalar code would wait for its floats") {
  CHECK_THAT(remarks("smoothed", 1000), contains("transposed") && !contains("whole cache line"));
  // Only AVX-512 has the registers for whole lines.
  const bool has_registers = contains("16 lanes").match(remarks("smoothed", 1000));
  CHECK(contains("whole cache line").match(remarks("smoothed", 1024)) == has_registers);
}

TEST_CASE("a loop of constant length can have the lanes") {
  CHECK_THAT(remarks("blocks", 100), contains("the loop is widened") && !contains("strided"));
}

TEST_CASE("a loop that updates a row in place has the lanes while a test of its addresses passes") {
  CHECK_THAT(remarks("halved", 1000), contains("the loop is widened while its accesses do not overlap"));
  CHECK_THAT(remarks("shifted", 1000), contains("the loop is widened") && !contains("overlap"));
}

TEST_CASE("loops of many forms lose their checks and have contiguous lanes") {
  const std::string said = remarks("forms", 1000);
  for (int line = 1; line <= 8; ++line)
    CHECK_THAT(said, contains("forms:" + std::to_string(line) + ": remark: the loop is widened"));
  CHECK_THAT(said, !contains("remains") && !contains("strided") && !contains("one trip at a time"));
}

TEST_CASE("short rows leave the lanes to the launch") {
  CHECK_THAT(remarks("short_dots", 25), contains("lanes along axis 0"));
  CHECK_THAT(remarks("short_dots", 100), contains("along its inner loops"));
}

TEST_CASE("neighbouring rows of a large launch share their loads") {
  CHECK_THAT(remarks("product", 256), contains("4 indices on axis 0 side by side"));
  CHECK_THAT(remarks("product", 16), !contains("side by side"));
}

TEST_CASE("a short last axis of a large launch is unrolled") {
  CHECK_THAT(remarks("pixels", 20000), contains("last axis unrolled"));
  CHECK_THAT(remarks("pixels", 2000), !contains("last axis unrolled"));
}

TEST_CASE("atomic additions to a small array are privatised") {
  CHECK_THAT(remarks("count", 10000), contains("private copy"));
  CHECK_THAT(remarks("count", 1000), !contains("private copy") && contains("one thread runs the launch"));
}

TEST_CASE("stores that would not stay in the cache bypass it") {
  CHECK_THAT(remarks("scale", 1 << 24), contains("'y' bypasses the cache"));
}

TEST_CASE("thin edges get a variant that is quick to compile, and wide ones a vectorised one") {
  CHECK_THAT(remarks("smooth", 100000), contains("every check at its edges"));
  CHECK_THAT(remarks("smooth", 8), contains("every check where"));
}

TEST_CASE("KERNELC_SCHEDULE forces a step, or rules it out") {
  CHECK_THAT(remarks("count", 1000, "privatise"), contains("private copy"));
  CHECK_THAT(remarks("count", 10000, "cpu:plain"), !contains("private copy"));
  CHECK_THAT(remarks("count", 10000, "cuda:plain"), contains("private copy"));
  CHECK_THAT(remarks("count", 1000, "fast"), contains("KERNELC_SCHEDULE is 'fast'") && contains("privatise, coarsen"));
}

TEST_CASE("emit schedules lists each target's candidates, with the best first") {
  const Workspace work;
  work.source("app.cpp", program);
  CHECK_THAT(output_of(work.kernelc({"emit", "schedules", "--kernel", "count", "app.cpp"})),
             contains("  cpu:privatise\n  cpu:plain\n") && contains("  cpu:scalar, only if forced\n") &&
                 contains("  cuda:plain\n  cuda:checked\n"));
}
