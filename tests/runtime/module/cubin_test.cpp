// Cubins, on the stand-in driver. Each test runs a program of its own, which opens the GPU afresh.
#include "tests/runtime/module/support.hpp"

using namespace kc::test;

namespace {

/// Those that the stored files with cubins hold.
const std::vector<std::string> chosen{"--kernel=dense,blas::axpy,norm,powers,histogram,group_sums",
                                      "--const=exponent=3"};

/// What module-user prints when it has the GPU to itself.
const std::string results = R"(cuda:0
dense 15 32
transposed 27 34 41
axpy 3 17
overlapping 2 16
norm 5
powers 12 33
histogram 1 0 2
groups 497 496
fault index 2 is outside 'x', whose extent is 2
)";

/// Packed once, with cubins for an older GPU too.
const std::string& fresh_cubins() {
  static const Workspace work;
  static const std::string path = [] {
    std::vector<std::string> words{"module",
                                   std::string("-I") + SOURCE_ROOT,
                                   std::string(SOURCE_ROOT) + "/tests/runtime/module/functions.cpp",
                                   "--arch=sm_80,sm_90",
                                   "-o",
                                   work.path / "cubins.kcm"};
    words.insert(words.end(), chosen.begin(), chosen.end());
    output_of(work.kernelc(words));
    return words[5];
  }();
  return path;
}

}  // namespace

TEST_CASE("a module lists the GPUs that it has cubins for", "[cubins]") {
  CHECK(kc::Module::load(fresh_cubins()).architectures() == std::vector<std::string>{"sm_80", "sm_90"});
  CHECK(kc::Module::load(frozen_cubins).architectures() == std::vector<std::string>{"sm_90"});
}

TEST_CASE("where there is NVRTC, it compiles only what no cubin is as good as", "[cubins]") {
  const Workspace work;
  const Ran ran = work.run({"KERNELC_LOG=jit", USER, fresh_cubins()});
  CHECK(ran.out == results);
  CHECK_THAT(ran.err, contains("cached 'norm'") && contains("cached 'powers'") && contains("cached 'histogram'") &&
                          contains("cached 'group_sums'") && contains("cached 'dense'") &&
                          contains("compiled 'dense'"));
}

TEST_CASE("where there is NVRTC, it replaces the cubins of an earlier release", "[cubins]") {
  const Workspace work;
  const Ran ran =
      work.run({"KERNELC_LOG=jit", "KERNELC_CACHE_DIR=/dev/null", USER, GENERATE(frozen_cubins, unreleased_cubins)});
  CHECK(ran.out == results);
  CHECK_THAT(ran.err, contains("compiled 'group_sums'"));
}

TEST_CASE("with cubins, the driver alone will do", "[cubins]") {
  const Workspace work;
  REQUIRE(std::getenv("NO_NVRTC"));
  const std::string hidden = std::string("LD_PRELOAD=") + std::getenv("NO_NVRTC");
  CHECK(output_of(work.run({hidden, USER, fresh_cubins()})) == results);
  CHECK(output_of(work.run({hidden, USER, frozen_cubins})) == results);
  CHECK_THAT(work.run({hidden, USER, fresh_cubins(), "4"}).err,
             contains("cannot compile 'powers'") && contains("without NVRTC, and its module has no cubin"));
  CHECK(work.run({hidden, USER, unreleased_cubins}).out.starts_with("cpu\n"));
  CHECK_THAT(work.run({hidden, "KERNELC_DEVICE=cuda", USER, frozen}).err, contains("there is no libnvrtc"));
}

TEST_CASE("a program that falls back to the CPU for want of NVRTC says so once", "[cubins]") {
  const Workspace work;
  REQUIRE(std::getenv("NO_NVRTC"));
  const std::string hidden = std::string("LD_PRELOAD=") + std::getenv("NO_NVRTC");
  const Ran ran = work.run({hidden, USER, frozen});
  CHECK(ran.out.starts_with("cpu\n"));
  CHECK(ran.err.starts_with("kernelc: not using the GPU, which needs NVRTC: there is no libnvrtc"));
  CHECK(std::ranges::count(ran.err, '\n') == 1);
  CHECK(output_of(work.run({hidden, "KERNELC_DEVICE=cpu", USER, frozen})) == ran.out);
}

TEST_CASE("cubins need the Consts that decide a size, and refuse what is no GPU", "[cubins]") {
  const Workspace work;
  write_file(work.path / "app.cpp", R"(#include <kernelc/const.hpp>
    #include <kernelc/launch.hpp>
    void f(kc::Array<int> a, kc::Const<int> n) { kc::parallel_for(1, [=](int i) { a[i] = kc::local<int>(n)[a[i]]; }); })");
  CHECK_THAT(work.kernelc({"module", "app.cpp", "--arch=sm_90", "-o", "app.kcm"}).err,
             contains("needs --const n=VALUE"));
  CHECK_THAT(work.kernelc({"module", "app.cpp", "--arch=sm_90", "--const=n=2", "--const=m=2", "-o", "app.kcm"}).err,
             contains("no Const named 'm'"));
  CHECK_THAT(work.kernelc({"module", "app.cpp", "--arch=hopper", "-o", "app.kcm"}).err, contains("not 'hopper'"));
  CHECK_FALSE(std::filesystem::exists(work.path / "app.kcm"));
}
