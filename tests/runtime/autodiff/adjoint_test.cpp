// The form of the adjoints, as KERNELC_LOG=passes prints them.
#include <unistd.h>
#include <kernelc/autodiff.hpp>

#include "tests/catch.hpp"
#include "tests/support/scratch.hpp"

using namespace kc::test;

namespace {

/// The adjoint kernels of `f`, by `x`.
template <class F>
std::string adjoints_of(const kc::Array<float, 2>& x, F f) {
  const ScratchFolder folder;
  const int kept = dup(STDERR_FILENO);
  REQUIRE(std::freopen((folder.path / "log").c_str(), "w", stderr));
  const auto [y, pull_back] = kc::vjp(f, x);
  pull_back(y);
  std::fflush(stderr);
  dup2(kept, STDERR_FILENO);
  close(kept);
  const std::string log = read_file(folder.path / "log"), title = "; after make_adjoint";
  std::string found;
  for (std::size_t at = 0; (at = log.find(title, at)) != std::string::npos; ++at)
    found += log.substr(at, log.find("\n}\n", at) - at);
  REQUIRE(!found.empty());
  return found;
}

}  // namespace

TEST_CASE("a read becomes an atomic only where two indices can meet") {
  const kc::Array<float, 2> x(20, 30);
  const auto has_atomic = [&](auto element) {
    return adjoints_of(x, [&] { return kc::generate(x.shape(), element); }).find("atomic_") != std::string::npos;
  };
  CHECK(!has_atomic([=](int i, int j) { return x(i, j) * x(i, j); }));
  CHECK(!has_atomic([=](int i, int j) { return x(19 - i, j); }));
  CHECK(!has_atomic([=](int i, int j) { return x.at_or(0, i - 1, j) * x.at_or(0, i, j + 1) - x(i, j); }));
  CHECK(!has_atomic([=](int i, int j) { return j == 0 || j == 29 ? 0 : x(i, j - 1) * x(i, j + 1); }));
  CHECK(has_atomic([=](int i, int) { return x(i, 0); }));
  CHECK(has_atomic([=](int i, int j) { return x(i, j / 2); }));
}

TEST_CASE("a loop keeps no state that its derivative does not read") {
  const kc::Array<float, 2> x(20, 30);
  const auto of_rows = [&](auto update) {
    return adjoints_of(x, [&] {
      return kc::generate(20, [=](int i) {
        float total = 1;
        for (const float value : x[i]) total = update(total, value);
        return total;
      });
    });
  };
  CHECK_THAT(of_rows([](float total, float value) { return total + value * value; }),
             !contains("private") && !contains("atomic_"));
  CHECK_THAT(of_rows(std::multiplies<>()), contains("private"));
}
