#include <regex>

#include "tests/compiler/tools/command.hpp"

using namespace kc::test;

namespace {

/// The dense layer, with this as its lambda's body.
std::string emit_dense(const std::string& form, const std::string& body) {
  const Workspace work;
  work.source("dense.cpp", R"(
    float dot(kc::Array<const float> a, kc::Array<const float> b, int n) {
      float sum = 0;
      for (int k = 0; k < n; ++k) sum += b[k] * a[k];
      return sum;
    }
    auto dense(kc::Array<const float, 2> w, kc::Array<const float> x, int n) {
      return kc::generate(w.extent(0), [=](int i) {)" +
                               body + "}); }");
  std::string code = output_of(work.kernelc({"emit", form, "--body", "proved", "dense.cpp"}));
  if (form != "ir") return code;
  // The function, without variables' names and lines.
  return std::regex_replace(code.substr(code.find("function")), std::regex(R"( "[^"]*"| (at|from) [0-9:]+)"), "");
}

void check_same_code(const std::string& form) {
  const std::string full =
      emit_dense(form, "float sum = 0; for (int k = 0; k < n; ++k) sum += x[k] * w[i][k]; return sum;");
  CHECK_THAT(full, contains("fma") && !contains("check"));
  for (const char* body :
       {"auto row = w[i]; float sum = 0; for (int k = 0; k < n; ++k) sum += x[k] * row[k]; return sum;",
        "float sum = 0; for (int k = 0; k < n; ++k) sum += x[k] * w(i, k); return sum;", "return dot(w[i], x, n);"})
    CHECK(emit_dense(form, body) == full);
}

constexpr const char* with_const = R"(
  int power(int v, int e) { return e ? v * power(v, e - 1) : 1; }
  void first(kc::Array<int> a, kc::Const<int> e) { kc::parallel_for(a.size(), [=](int i) { a[i] = power(2, e); }); }
  void second(kc::Array<float> speed) { kc::parallel_for(speed.size(), [=](int i) { speed[i] *= 2; }); })";

}  // namespace

TEST_CASE("a partial lookup gives the same IR as the full one") { check_same_code("ir"); }
TEST_CASE("a partial lookup gives the same PTX as the full one", "[nvrtc]") { check_same_code("ptx"); }

TEST_CASE("emit binds Consts, and picks kernels") {
  const Workspace work;
  work.source("app.cpp", with_const);
  CHECK_THAT(output_of(work.kernelc({"emit", "ir", "app.cpp", "--const", "e=10"})),
             contains("1024:i32") && contains("check_index"));
  CHECK_THAT(output_of(work.kernelc({"emit", "cuda", "app.cpp", "--kernel=second"})),
             contains("__global__") && contains("speed[") && !contains("first_kernel"));
  CHECK_THAT(work.kernelc({"emit", "cuda", "app.cpp"}).err, contains("needs --const e=VALUE"));
  CHECK_THAT(work.kernelc({"emit", "ir", "app.cpp", "--const", "e=1.5"}).err, contains("no value for the Const 'e'"));
  CHECK_THAT(work.kernelc({"emit", "ir", "app.cpp", "--const", "f=1"}).err,
             contains("no kernel uses a Const named 'f'"));
  CHECK_THAT(work.kernelc({"emit", "ir", "app.cpp", "--kernel", "third"}).err,
             contains("first (line 4), second (line 5)"));
}

TEST_CASE("emit writes assembly for each level of x86-64, which assembles") {
  const Workspace work;
  work.source("app.cpp", with_const + std::string(R"(
    auto third(kc::Array<float> a) {
      kc::parallel_groups(2, 8, [=](kc::Thread<1> t) { a[t.global(0)] = t.sum(1.5f); });
      return kc::sum(a.size(), [=](int i) { return kc::print(".L{}", i), a[i] * 2.5f; });
    })"));
  output_of(work.kernelc({"emit", "asm", "app.cpp", "--const=e=3", "--arch=x86-64,x86-64-v3", "-o", "k.s"}));
  CHECK_THAT(read_file(work.path / "k.x86-64.s"), contains("addps") && !contains("ymm"));
  CHECK_THAT(read_file(work.path / "k.x86-64-v3.s"), contains("vaddps\t%ymm") && contains(":.L{"));
  output_of(work.run({"as", "k.x86-64-v3.s", "-o", "k.o"}));
  CHECK_THAT(output_of(work.run({"nm", "k.o"})),
             contains("T second_kernel\n") && contains("T third_kernel_2_checked\n"));
  CHECK(work.kernelc({"emit", "asm", "app.cpp", "--arch=sm_90"}).status == 2);
}

TEST_CASE("emit writes a cubin", "[nvrtc]") {
  const Workspace work;
  work.source("app.cpp", with_const);
  output_of(work.kernelc({"emit", "cubin", "app.cpp", "--const", "e=3", "--arch", "sm_90", "-o", "app.cubin"}));
  CHECK(read_file(work.path / "app.cubin").starts_with("\177ELF"));
  CHECK_THAT(work.kernelc({"emit", "ptx", "app.cpp", "--const", "e=3", "--arch", "sm_1"}).err, contains("sm_1"));
}

TEST_CASE("emit writes a file for each architecture, or none", "[nvrtc]") {
  const Workspace work;
  work.source("app.cpp", with_const);
  output_of(
      work.kernelc({"emit", "ptx", "app.cpp", "--kernel=second", "--arch=sm_80,sm_90", "--arch=sm_100", "-ok.ptx"}));
  for (const std::string architecture : {"sm_80", "sm_90", "sm_100"})
    CHECK_THAT(read_file(work.path / ("k." + architecture + ".ptx")), contains(".target " + architecture));
  CHECK(work.kernelc({"emit", "cubin", "app.cpp", "--kernel=second", "--arch=sm_90,sm_1", "-o", "k.cubin"}).status ==
        1);
  CHECK_FALSE(std::filesystem::exists(work.path / "k.sm_90.cubin"));
}

#ifdef NVCC
TEST_CASE("nvcc compiles the emitted CUDA, whose first comment says how to launch it", "[nvrtc]") {
  const Workspace work;
  output_of(work.kernelc({"emit", "cuda", std::string("-I") + SOURCE_ROOT,
                          std::string(SOURCE_ROOT) + "/tests/runtime/module/functions.cpp", "--const", "exponent=3",
                          "--body", "tuned", "-o", "all.cu"}));
  const std::string text = read_file(work.path / "all.cu");
  CHECK_THAT(text.substr(0, text.find("\n\n")),
             contains("is the kernel 'dense'") && contains("//   bias: ") && contains("//   Launch "));
  CHECK(work.run({NVCC, "-arch=sm_90", "--fmad=false", "-cubin", "all.cu"}).status == 0);
  CHECK(read_file(work.path / "all.cubin").starts_with("\177ELF"));
}
#endif

TEST_CASE("emit shows groups with a shape that it names, unless it is given one") {
  const Workspace work;
  work.source("app.cpp", R"(
    void sums(kc::Array<float, 2> a, int side) {
      kc::parallel_groups({2, 2}, {side, side}, [=](kc::Thread<2> t) { a(t.global(0), t.global(1)) = t.sum(1.f); });
    })");
  CHECK_THAT(output_of(work.kernelc({"emit", "cuda", "app.cpp"})),
             contains("as with --const group.0=16 --const group.1=16.") && contains("__launch_bounds__(256)"));
  CHECK_THAT(output_of(work.kernelc({"emit", "cuda", "app.cpp", "--const", "group.0=2", "--const", "group.1=32"})),
             !contains("as with") && contains("__launch_bounds__(64)") && contains("__shfl_sync"));
  CHECK_THAT(work.kernelc({"emit", "cuda", "app.cpp", "--const", "group.0=100"}).err, contains("at most 1024 threads"));
}

TEST_CASE("PTX has line info only if it is asked for", "[nvrtc]") {
  const Workspace work;
  work.source("app.cpp", with_const);
  CHECK_THAT(output_of(work.kernelc({"emit", "ptx", "app.cpp", "--kernel=second"})), !contains(".loc"));
  CHECK_THAT(output_of(work.kernelc({"emit", "ptx", "app.cpp", "--kernel=second", "--body=proved", "--line-info"})),
             contains(".loc\t1 5 ") && contains("app.cpp\""));
}
