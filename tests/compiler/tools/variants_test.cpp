// The cpu device's variants give the same results as its plain one, so only the remarks show which was chosen.
#include "tests/compiler/tools/command.hpp"

using namespace kc::test;

namespace {

/// Each function is one launch, and is run by its name.
constexpr const char* program = R"(
#include <map>
using kc::Array, kc::parallel_for;
void scale(int n) {
  const Array<float> x(n), y(n);
  parallel_for(n, [=](int i) { y[i] = 2 * x[i]; });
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
void dots(int n) {
  const Array<float, 2> a(n, n);
  const Array<float> sums(n);
  parallel_for(n, [=](int i) {
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a(i, k);
    sums[i] = sum;
  }, {.fast_math = true});
}
int main(int, char** argv) {
  const std::map<std::string, void (*)(int)> all{{"scale", scale}, {"product", product}, {"pixels", pixels},
    {"count", count}, {"smooth", smooth}, {"dots", dots}};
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

TEST_CASE("a sum along a row is vectorised along its loop") {
  CHECK_THAT(remarks("dots", 100), contains("along its inner loop"));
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
  CHECK_THAT(remarks("count", 1000), !contains("private copy"));
}

TEST_CASE("stores that would not stay in the cache bypass it") {
  CHECK_THAT(remarks("scale", 1 << 24), contains("'y' bypasses the cache"));
}

TEST_CASE("thin edges get a variant that is quick to compile, and wide ones a vectorised one") {
  CHECK_THAT(remarks("smooth", 1000), contains("every check at its edges"));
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
