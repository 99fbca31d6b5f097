// The program's locale changes nothing that kernelc reads or writes.
#include <kernelc/kernelc.hpp>
#include <kernelc/module.hpp>
#include <kernelc/npy.hpp>

#include <clocale>
#include <locale>

#include "tests/catch.hpp"
#include "tests/support/output.hpp"

using namespace kc;
using namespace kc::test;

namespace {

struct SpacedDigits : std::numpunct<char> {
  char do_thousands_sep() const override { return ' '; }
  char do_decimal_point() const override { return ','; }
  std::string do_grouping() const override { return "\3"; }
};

/// Turkish has a decimal comma, letters above 127, and an `I` whose lower case is not `i`.
struct Abroad {
  Abroad() {
    std::locale::global(std::locale(std::locale::classic(), new SpacedDigits));
    REQUIRE(std::setlocale(LC_ALL, "tr_TR.ISO-8859-9"));
  }
  Abroad(const Abroad&) = delete;
  ~Abroad() { std::locale::global(std::locale::classic()); }
};

}  // namespace

TEST_CASE_METHOD(Abroad, "kernels are compiled and launched in any locale, which they leave as it was") {
  const auto values = generate(100000, [](int i) { return float(i) * 0.5F + 1234.25F; });
  CHECK(values[9] == 1238.75F);
  const Array<int> evens(2), thirds(3);
  parallel_for(6000, [=](int i) { atomic_add(evens[i * i % 2], 1), atomic_add(thirds[i * i % 3], 1); });
  CHECK(evens.to_vector() == std::vector{3000, 3000});
  CHECK(thirds.to_vector() == std::vector{2000, 4000, 0});
  CHECK_THROWS_WITH(generate(1, [=](int i) { return values[i + 100000]; }).to_vector(), contains("index 100000 is"));
  CHECK(std::string(std::localeconv()->decimal_point) == ",");
}

TEST_CASE_METHOD(Abroad, "kernels print numbers with a point in any locale") {
  const auto launch = [] {
    parallel_for(1, [](int i) { print("{} {:.2f} {}\n", 1234.5 + i, 0.25F + float(i), 1000000 + i); });
    kc::sync();
  };
  CHECK(written_to(stdout, launch) == "1234.5 0.25 1000000\n");
}

TEST_CASE_METHOD(Abroad, "files are read and written in any locale") {
  const ScratchFolder folder;
  save_npy(folder.path / "a.npy", Array<float, 2>(1000, 2));
  CHECK_THAT(read_file(folder.path / "a.npy"), contains("(1000, 2)"));
  CHECK(load_npy<float, 2>(folder.path / "a.npy").extent(0) == 1000);
  const Module module = Module::load(SOURCE_ROOT "/tests/runtime/module/version-1.kcm");
  CHECK(module.launch<double>("norm", array({1.5, 2.}).reshape(1, 2)) == 2.5);
}
