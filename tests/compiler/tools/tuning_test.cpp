// What can be read off the PTX of the benchmark's kernels, and off ptxas's report on them.
#include <regex>

#include "tests/compiler/tools/command.hpp"

using namespace kc::test;

namespace {

constexpr const char* workloads = SOURCE_ROOT "/tests/runtime/devices/cuda/workloads.cpp";

const std::string& all_ptx() {
  static const std::string ptx =
      output_of(Workspace().kernelc({"emit", "ptx", workloads, "--body=tuned", "--fast-math", "--const", "length=16"}));
  return ptx;
}

std::string entry_in(const std::string& ptx, const std::string& name) {
  const std::size_t begin = ptx.find(".entry " + name + "_tuned_kernel(");
  REQUIRE(begin != std::string::npos);
  return ptx.substr(begin, ptx.find("\n}\n", begin) - begin);
}

std::ptrdiff_t count(const std::string& text, const char* pattern) {
  const std::regex form(pattern);
  return std::distance(std::sregex_iterator(text.begin(), text.end(), form), {});
}

}  // namespace

TEST_CASE("contiguous arrays move 128 bits at a time", "[nvrtc]") {
  for (const char* name : {"saxpy", "add_column", "black_scholes"})
    CHECK_THAT(entry_in(all_ptx(), name), contains("ld.global.nc.v4.") && contains("st.global.v4."));
  CHECK_THAT(entry_in(all_ptx(), "pack_lhs"), contains("st.global.v4."));
  for (const char* name : {"dot", "histogram"}) CHECK_THAT(entry_in(all_ptx(), name), contains("ld.global.nc.v4."));
}

TEST_CASE("what is only read goes through the read-only cache", "[nvrtc]") {
  for (const char* name : {"dot", "add_column", "dense", "matmul", "pack_lhs", "blur", "black_scholes", "nbody"}) {
    CAPTURE(name);
    const std::string ptx = entry_in(all_ptx(), name);
    CHECK(count(ptx, R"(ld\.global\.nc\.)") > 0);
    CHECK(count(ptx, R"(ld\.global\.(v\d\.)?[fbu]32)") == 0);
  }
}

TEST_CASE("offsets outside loops are computed in 32 bits", "[nvrtc]") {
  for (const char* name : {"saxpy", "add_column", "pack_lhs", "black_scholes", "mandelbrot"}) {
    CAPTURE(name);
    CHECK(count(entry_in(all_ptx(), name), R"((mul|mad)\.lo\.[su]64\s+%rd\d+, %rd\d+, %rd)") == 0);
  }
  // NVRTC widens a few again where it sees a gain, as it does in a loop.
  CHECK(count(entry_in(all_ptx(), "blur"), R"((mul|mad)\.lo\.[su]64\s+%rd\d+, %rd\d+, %rd)") <= 2);
}

TEST_CASE("loops over an extent are unrolled, so that several loads are in flight", "[nvrtc]") {
  for (const char* name : {"dense", "matmul"}) CHECK(count(entry_in(all_ptx(), name), R"(ld\.global\.nc\.)") > 8);
}

TEST_CASE("a small recursion is inlined, and loses its checks", "[nvrtc]") {
  CHECK_THAT(entry_in(all_ptx(), "sedenion"), !contains("call") && contains("ld.global.nc."));
}

TEST_CASE("no index is recovered by division", "[nvrtc]") {
  const Workspace work;
  work.source("app.cpp", R"(
    void fill(kc::Array<int, 4> a) { kc::parallel_for(a.shape(), [=](int i, int j, int k, int l) { a(i, j, k, l) = 1; }); }
    auto total(kc::Array<int, 4> a) { return kc::sum(a.shape(), [=](int i, int j, int k, int l) { return a(i, j, k, l); }); })");
  for (const std::string& ptx : {all_ptx(), output_of(work.kernelc({"emit", "ptx", "app.cpp"}))})
    CHECK(count(ptx, R"((div|rem)\.[su](32|64))") == 0);
}

TEST_CASE("rows and totals are joined by shuffles, and bins are in shared memory", "[nvrtc]") {
  const auto shuffles = [](const char* name) { return count(entry_in(all_ptx(), name), R"(shfl\.sync)"); };
  CHECK(shuffles("dense") == 3);  // A quarter of a warp joins one sum, and for nbody three.
  CHECK(shuffles("nbody") == 9);
  CHECK(shuffles("dot") >= 5);
  CHECK_THAT(entry_in(all_ptx(), "matmul"), !contains("shfl"));
  CHECK_THAT(entry_in(all_ptx(), "histogram"), contains("atom.shared.add.u32"));
}

TEST_CASE("no workload spills, or uses local memory", "[nvrtc]") {
  CHECK_THAT(all_ptx(), !contains(".local"));
#ifdef PTXAS
  const Workspace work;
  write_file(work.path / "all.ptx", all_ptx());
  const Ran ran = work.run({PTXAS, "--verbose", "-arch=sm_90", "all.ptx", "-o", "all.cubin"});
  const std::string report = ran.out + ran.err;
  CAPTURE(report);
  CHECK(count(report, "Compiling entry function") >= 12);
  CHECK(count(report, " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads") ==
        count(report, "stack frame"));
#else
  skip("the toolkit has no ptxas");
#endif
}

TEST_CASE("remarks name the tunings, the uncoalesced accesses and the checks that remain", "[nvrtc]") {
  const Workspace work;
  work.source("app.cpp", R"(int main() {
    kc::Array<int, 2> a(8, 8), b(8, 8);
    kc::Array<int> bins(4);
    kc::parallel_for(a.shape(), [=](int y, int x) { a(y, x) = b(x, y); });
    kc::parallel_for(a.shape(), [=](int y, int x) { if (y > 1) kc::atomic_add(bins[a(y, x)], 1); });
    kc::parallel_for(a.shape(), [=](int y, int x) { a(y, x) = 0; });
    kc::sync();
  })");
  const Ran ran = work.run({"KERNELC_DEVICE=cuda", KERNELC, "run", "--remarks", "app.cpp"});
  CHECK(ran.err ==
        "app.cpp:5: remark: the load from 'b' is uncoalesced: it is strided\n"
        "app.cpp:6: remark: the atomic on 'bins' goes to a copy in shared memory\n"
        "app.cpp:6: remark: the check of 'bins' on axis 0 remains\n"
        "app.cpp:7: remark: 'main' stores 'a' 128 bits at a time\n");
}
