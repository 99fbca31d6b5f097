// What a built program does with its environment.
#include "tests/compiler/tools/command.hpp"

using namespace kc::test;

namespace {

int count(const std::string& text, const std::string& part) {
  int found = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

}  // namespace

TEST_CASE("versions are cached in memory and on disk") {
  const Workspace work;
  work.source("app.cpp", R"(#include <fstream>
    int main() {
      for (const int n : {5, 1000, 77, 100000})
        for (const kc::Const<int> factor : {2, 3})
          if (kc::generate(n, [=](int i) { return i * factor; })[4] != 4 * factor) return 1;
      std::ifstream maps("/proc/self/maps");
      for (std::string line; std::getline(maps, line);)
        if (line.find("libLLVM") != line.npos) return kc::print("LLVM is loaded"), 0;
    })");
  output_of(work.kernelc({"app.cpp", "-o", "app"}));
  for (const std::string device : {"cpu", "interpreter"}) {
    const auto run = [&] { return work.run({"KERNELC_LOG=jit", "KERNELC_DEVICE=" + device, "./app"}); };
    const Ran cold = run(), warm = run();
    CHECK(cold.status + warm.status == 0);
    CHECK(count(cold.err, "compiled") == 2);
    CHECK(count(warm.err, "cached") == 2);
    CHECK(count(cold.err + warm.err, "\n") == 4);
    CHECK(cold.out == (device == "cpu" ? "LLVM is loaded" : ""));
    CHECK(warm.out.empty());
  }
  CHECK_THAT(work.run({"KERNELC_DEVICE=cuda:77", "./app"}).err, contains("cannot use the device 'cuda:77'"));

  // Without libkernelc-native the default falls back, and says so; a device asked for by name does not.
  const std::string soname = SONAME;
  std::filesystem::copy(std::filesystem::path(KERNELC).parent_path() / "../lib" / soname, work.path);
  const Ran alone = work.run({"LD_LIBRARY_PATH=.", "CUDA_VISIBLE_DEVICES=", "./app"});
  CHECK(alone.status == 0);
  CHECK(count(alone.err, "using the interpreter") == 1);
  CHECK(work.run({"LD_LIBRARY_PATH=.", "KERNELC_DEVICE=cpu", "./app"}).status != 0);
}

namespace {

/// What a kernel prints, then what the same lambda prints on the host.
std::string printed_on(const std::string& device) {
  const Workspace work;
  work.source("app.cpp", R"(int main() {
    const kc::Const seven = 7;
    const auto show = [=](int i) {
      if (i == 9) kc::print("{} {:+5} {:04x} {} {:.2f} {} {} {} {{{}}} 100%\n", i, -i, 255U, 0.25F * i, 2.0 / 3, i > 0, 'c', kc::half(1.5), "}");
      if (i == 9) kc::print("{}\n", seven);
    };
    kc::parallel_for(20, show);
    kc::sync();
    show(9);
  })");
  output_of(work.kernelc({"app.cpp", "-o", "app"}));
  return output_of(work.run({"KERNELC_DEVICE=" + device, "./app"}));
}

const std::string printed = "9    -9 00ff 2.25 0.67 true c 1.5 {}} 100%\n7\n";

}  // namespace

TEST_CASE("kernels print what the host prints") {
  CHECK(printed_on(GENERATE("cpu", "interpreter")) == printed + printed);
}
TEST_CASE("CUDA kernels print what the host prints", "[nvrtc]") { CHECK(printed_on("cuda") == printed + printed); }

TEST_CASE("the README's program runs") {
  const std::string readme = read_file(SOURCE_ROOT "/README.md");
  const std::size_t start = readme.find("```cpp\n") + 7;
  const Workspace work;
  write_file(work.path / "app.cpp", readme.substr(start, readme.find("```", start) - start));
  CHECK(output_of(work.kernelc({"run", "app.cpp"})) == "15 32\n");
}

TEST_CASE("--remarks says by line what was widened, what gathers, and which checks remain") {
  const Workspace work;
  work.source("app.cpp", R"(int main() {
  kc::Array<float> x(99), y(99); kc::Array<int> at(99);
  kc::parallel_for(99, [=](int i) {
    y[i] = std::sqrt(x[i]) / (x[i] + 1) +
           x[at[i]];
  }, {.device = "cpu"});
})");
  const std::string remarks = work.kernelc({"run", "--remarks", "app.cpp"}).err;
  CHECK_THAT(remarks, contains("app.cpp:4: remark: 'main' is widened to "));
  CHECK_THAT(remarks, contains("app.cpp:6: remark: the load from 'x' is a gather"));
  CHECK_THAT(remarks, contains("app.cpp:6: remark: the check of 'x' on axis 0 remains"));
  CHECK_THAT(remarks, !contains("app.cpp:5:"));
}
