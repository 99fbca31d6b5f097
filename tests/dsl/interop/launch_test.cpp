// `kernelc launch`, on a module that is built once.
#include <kernelc/npy.hpp>

#include "tests/compiler/tools/command.hpp"

using namespace kc;
using namespace kc::test;

namespace {

constexpr const char* functions = R"(#include <complex>
kc::Array<float, 2> scaled(kc::Array<const float, 2> m, float by) {
  return kc::generate(m.shape(), [=](int i, int j) { return m(i, j) * by; }).transpose();
}
void count(kc::Array<int> bins, kc::Array<const int> keys) {
  kc::parallel_for(keys.size(), [=](int i) { kc::atomic_add(bins[keys[i]], 1); });
}
void trade(kc::Array<int> a, kc::Array<int> b) {
  kc::parallel_for(a.size(), [=](int i) { std::swap(a[i], b[i]); });
}
std::int64_t total(kc::Array<const int> x, kc::Const<int> plus) {
  return kc::sum(x.size(), [=](int i) { return x[i] + plus; });
}
double parts(std::complex<double> z) { return kc::sum(1, [=](int) { return z.real() + 10 * z.imag(); }); })";

}  // namespace

TEST_CASE("launch runs a module's functions on files", "[launch]") {
  const Workspace work;
  work.source("k.cpp", functions);
  output_of(work.kernelc({"module", "k.cpp", "-o", "k.kcm"}));
  save_npy(work.path / "m.npy", array<float>({1, 2, 3, 4, 5, 6}).reshape(2, 3));
  save_npy(work.path / "keys.npy", array({2, 0, 2}));
  const auto launch = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {"launch", "k.kcm"});
    return work.kernelc(words);
  };
  const auto ints = [&](const char* name) { return load_npy<int>(work.path / name).to_vector(); };

  output_of(launch({"scaled", "m.npy", "-0.5", "-o", "my out.npy", "--device", "interpreter"}));
  CHECK(load_npy<float, 2>(work.path / "my out.npy")[2].to_vector() == std::vector{-1.5F, -3.0F});
  output_of(launch({"count", "zeros:3", "keys.npy", "-o", "bins.npy"}));
  CHECK(ints("bins.npy") == std::vector{1, 0, 2});
  output_of(launch({"trade", "keys.npy", "bins.npy", "-o", "b=b.npy", "-o", "a=a.npy"}));
  CHECK(ints("a.npy") == ints("bins.npy"));
  CHECK(ints("b.npy") == ints("keys.npy"));
  CHECK(output_of(launch({"total", "keys.npy", "10", "-o", "total.npy"})) == "34\n");
  save_npy(work.path / "doubles.npy", array({1.0, 2.0}));
  CHECK(output_of(launch({"total", "doubles.npy", "0", "--convert"})) == "3\n");
  CHECK(output_of(launch({"parts", "1+2j"})) + output_of(launch({"parts", "2"})) == "21\n2\n");
  CHECK(npy_info(work.path / "total.npy").shape.empty());

  const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes{
      {{"scale"}, "scaled"},
      {{"scaled", "m.npy", "-o", "x.npy"}, "1 argument was given for kc::Array<float, 2> scaled("},
      {{"scaled", "m.npy", "2"}, "give the result a file"},
      {{"scaled", "keys.npy", "2", "-o", "x.npy"}, "m): cannot load 'keys.npy': its dtype is int32, not float32"},
      {{"scaled", "m.npy", "1,5", "-o", "x.npy"}, "(float by): '1,5' is neither a number nor a .npy file"},
      {{"scaled", "m.npy", "2", "-o", "./k.kcm"}, "would overwrite the module"},
      {{"total", "doubles.npy", "0"}, "--convert"},
      {{"scaled", "m.npy", "2", "-o", "x.npz"}, "cannot write 'x.npz'"},
      {{"total", "keys.npy", "1.5"}, "double"},
      {{"total", "keys.npy", "3000000000"}, "cannot hold"},
      {{"count", "zeros:2", "keys.npy", "-o", "x.npy"}, "k.cpp:7: index 2 is outside 'bins'"},
      {{"count", "zeros:2,2", "keys.npy", "-o", "x.npy"}, "must give 1 extent"},
      {{"trade", "a.npy", "b.npy", "-o", "x.npy"}, "say which array"},
      {{"trade", "a.npy", "b.npy", "-o", "c=x.npy"}, "there is no array 'c'"},
  };
  for (const auto& [words, message] : mistakes) {
    const Ran ran = launch(words);
    CHECK(ran.status != 0);
    CHECK_THAT(ran.err, contains(message));
  }
  CHECK_FALSE(exists(work.path / "x.npy"));
}
