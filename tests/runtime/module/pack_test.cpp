// kernelc module, and kc::compile.
#include <sys/resource.h>

#include "tests/runtime/module/support.hpp"

using namespace kc;
using namespace kc::test;

namespace {

constexpr const char* twice = R"(
  kc::Array<int> twice(kc::Array<const int> x) { return kc::generate(x.size(), [=](int i) { return FACTOR * x[i]; }); })";

/// The processor time of the programs that this one has run.
long children_microseconds() {
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  return used.ru_utime.tv_sec * 1'000'000 + used.ru_utime.tv_usec;
}

}  // namespace

TEST_CASE("a program from g++ launches from a module, on both sides of kc::print") {
  const Workspace work;
  write_file(work.path / "app.cpp", R"(#include <kernelc/module.hpp>
    int main(int, char** argv) { kc::Module::load(argv[1]).launch("report", kc::array({7, 8})); })");
  const std::string lib = std::filesystem::path(KERNELC).parent_path().parent_path() / "lib";
  write_file(work.path / "flags", "-std=c++20 -Wall -Wextra " SANITIZE_FLAG);
  output_of(work.run({USER_CXX, "@flags", std::string("-I") + SOURCE_ROOT "/dsl/include", "app.cpp", "-L" + lib,
                      "-lkernelc", "-Wl,-rpath," + lib}));
  CHECK(output_of(work.run({"./a.out", frozen})) == "2 values\nfirst 7 half 3.5\n");
}

TEST_CASE("module packs what launches and can be called from other files, or what is named") {
  const Workspace work;
  work.source("app.cpp", R"(
    static void clear(kc::Array<int> a) { kc::parallel_for(a.size(), [=](int i) { a[i] = 0; }); }
    int helper(const char* text) { return *text; }
    namespace outer { extern "C" void run(kc::Array<int> a, unsigned short) { clear(a); } }
    int main() { outer::run({}, 0); })");
  output_of(work.kernelc({"module", "app.cpp", "-o", "app.kcm"}));
  CHECK(output_of(work.kernelc({"module", "--list", "app.kcm"})) ==
        "void outer::run(kc::Array<std::int32_t> a, std::uint16_t)\n");
  output_of(work.kernelc({"module", "app.cpp", "--kernel", "clear", "-o", "app.kcm"}));
  CHECK(output_of(work.kernelc({"module", "--list", "app.kcm"})) == "void clear(kc::Array<std::int32_t> a)\n");
  CHECK_THAT(work.kernelc({"module", "app.cpp", "--kernel", "absent", "-o", "app.kcm"}).err,
             contains("no function 'absent'"));
  CHECK(work.kernelc({"module", "app.cpp"}).status == 2);
}

TEST_CASE("host code that cannot be packed is refused at its line, and nothing is written") {
  const Workspace work;
  work.source("app.cpp", R"(static void go(int n) { kc::parallel_for(n, [](int) {}); }
    int elsewhere(); int counter; struct Mine {};
    void calls() { go(elsewhere()); }
    void global() { go(counter); }
    void heap(int n) { std::vector<int> v(n); go(v.size()); }
    void points(float* p) { go(1); }
    void changes(int& n) { go(n); }
    std::string text() { go(1); return ""; }
    void throws(int n) { if (n < 0) throw Mine(); go(n); }
    void catches() { try { go(1); } catch (...) {} }
    void picks() { kc::parallel_for(1, [](int) {}, {.device = "cpu"}); }
    void twin(int n) { go(n); }
    void twin(long n) { go(n); })");
  write_file(work.path / "app.kcm", "before");
  const Ran ran = work.kernelc({"module", "app.cpp", "-fno-caret-diagnostics", "-fno-show-column", "-o", "app.kcm"});
  CHECK(ran.status == 1);
  for (const char* expected :
       {":4: error: cannot pack 'calls': a module cannot call 'elsewhere'", ":5: error: cannot pack 'global': ",
        ":6: error: cannot pack 'heap': ", ":7: error: cannot pack 'points': a parameter is",
        ":8: error: cannot pack 'changes': a change", ":9: error: cannot pack 'text': it must return",
        ":10: error: cannot pack 'throws': a module throws only",
        ":11: error: cannot pack 'catches': a module cannot use 'try'",
        ":12: error: cannot pack 'picks': ", ":14: error: cannot pack a second 'twin'"})
    CHECK_THAT(ran.err, contains(std::string("app.cpp") + expected));
  CHECK(read_file(work.path / "app.kcm") == "before");
}

TEST_CASE("host code keeps its checks, frees its arrays as it goes, and cannot overflow the stack") {
  const Module module = compile(R"(
    static int depth(int n) { return n ? depth(n - 1) * 3 % 7 + 1 : 0; }
    int deep(int n) { return kc::sum(1, [](int) { return 0; }) + depth(n); }
    int element(kc::Array<const int> a, int i, int by) { return kc::sum(1, [](int) { return 0; }) + a[i] / by; }
    void rebind(kc::Array<int>& a) { a = kc::generate(1, [](int) { return 0; }); }
    void churn(int count) {
      for (int i = 0; i < count; ++i) {
        const auto large = kc::empty<char>(1L << 30);
        kc::parallel_for(1, [=](int) { large[0] = 1; });
      }
    }
    struct Pair { short a, b, c; };
    kc::Array<Pair, 2> moved(int rows) {
      kc::Array<Pair, 2> out(rows, 3);
      kc::parallel_for(out.shape(), [=](int i, short j) { out(i, j) = {j, j, j}; });
      out.slice(0, rows, 2).fill({7, 8, 9});
      out.transpose()[0].fill({4, 5, 6});
      out.slice<1>(1, 3).assign(out.slice<1>(0, 2));
      return out.slice<1>(2, -1, -1).copy();
    }
    kc::Array<int> sorted(kc::Array<const int> a, const kc::Options& options) {
      kc::Options mine = options;
      mine.name = "mine";
      const auto out = kc::copy_if(a, [](int v) { return v > 0; }, mine);
      kc::sort(out, mine);
      return out;
    })");
  CHECK(module.launch<int>("deep", 3) == 6);
  CHECK_THAT(message_of<CheckError>([&] { module.launch("deep", 10'000'000); }), contains("recurses too deeply"));
  CHECK(message_of<BoundsError>([&] { module.launch("element", array({4}), 1, 1); }) ==
        "<stdin>:4: index 1 is outside the array, whose extent is 1");
  CHECK_THAT(message_of<ArithmeticError>([&] { module.launch("element", array({4}), 0, 0); }),
             contains("of 4 by zero"));
  CHECK_THAT(message_of<CheckError>([&] { module.launch("rebind", array({4})); }), contains("'a' was rebound"));
  CHECK(module.launch<Array<int>>("sorted", array({3, -1, 9, 2})).to_vector() == std::vector{2, 3, 9});
  const std::vector<short> moved{7, 8, 9, 4, 5, 6, 4, 5, 6, 1, 1, 1, 4, 5, 6, 4, 5, 6};
  CHECK(module.launch("moved", 2).bytes() == Module::Value(array(moved)).bytes());
  CHECK(module.launch("moved", 0).bytes().empty());

  const auto peak_kib = [] {
    const std::string status = read_file("/proc/self/status");
    return std::stol(status.substr(status.find("VmPeak:") + 7));
  };
  const long before = peak_kib();
  module.launch("churn", 64);
  CHECK(peak_kib() - before < 8L << 20);
}

TEST_CASE("kc::compile runs kernelc once for a source, and again when a header changes") {
  const ScratchFolder folder;
  std::filesystem::create_directory(folder.path / "a $b #c");
  const auto header = folder.path / "a $b #c/factor.hpp";
  const auto run = [&] {
    const Module module = compile(std::string("#include <factor.hpp>") + twice, {"-I", header.parent_path()});
    return module.launch<Array<int>>("twice", array({21}))[0];
  };
  write_file(header, "#define FACTOR 2");
  usleep(20'000);  // A header that is as new as the compilation may have changed during it.
  CHECK(run() == 42);
  const long spent = children_microseconds();
  CHECK(run() == 42);
  CHECK(children_microseconds() == spent);
  write_file(header, "#define FACTOR 3");
  CHECK(run() == 63);
}

TEST_CASE("kc::compile throws the diagnostics") {
  CHECK_THAT(message_of<CompileError>([] {
               compile("void f(kc::Array<float, 2> w) {\n  kc::parallel_for(1, [=](int i) { float v = w[i]; });\n}");
             }),
             contains("<stdin>:2:") && contains("[kc-partial-lookup]") && !contains("\x1b"));
  CHECK_THAT(message_of<CompileError>([] { compile(""); }), contains("nothing to pack"));
}
