// Debuggers and profilers.
#include "tests/compiler/tools/command.hpp"

using namespace kc::test;

namespace {

constexpr const char* program = R"(
int cube(int x) {
  const int square = x * x;
  return square * x;
}
int main(int argc, char**) {
  const kc::Array<int, 2> grid = kc::generate({4, 8}, [](int y, int x) { return cube(y) + x; });
  const kc::Array<int> out(4);
  kc::parallel_groups(4, 8, [=](kc::Thread<1> t) {
    const int mine = grid(t.group(0), t.local(0) + argc - 1);
    for (int trip = 0; trip < 2; ++trip) {
      const auto cells = t.shared<int>(8);
      cells[t.local(0)] = trip == 0 ? mine : 2 * cells[t.local(0)];
      t.sync();
      const int total = t.sum(cells[7 - t.local(0)]) + t.shuffle(mine, 7);
      if (t.local(0) == 0) out[t.group(0)] += total;
    }
  });
  kc::print("{} {} {}", out[3], kc::sum(kc::range(2, 5), [](int i) { return cube(i); }), kc::Device().name().c_str());
})";

}  // namespace

TEST_CASE("the host device gives the other devices' results, if the file has debug information") {
  const Workspace work;
  work.source("app.cpp", program);
  output_of(work.kernelc({"-g", GENERATE("-O0", "-O1"), "app.cpp", "-o", "app"}));
  CHECK(output_of(work.run({"KERNELC_DEVICE=interpreter", "./app"})) == "800 99 interpreter");
  CHECK(output_of(work.run({"KERNELC_DEVICE=host", "./app"})) == "800 99 host");
  CHECK_THAT(work.run({"KERNELC_DEVICE=host", "./app", "too far"}).err, contains("index 8 is outside"));

  output_of(work.kernelc({"app.cpp", "-o", "app"}));
  CHECK_THAT(work.run({"KERNELC_DEVICE=host", "./app"}).err, contains("build its file with -g"));
}

TEST_CASE("gdb breaks and steps inside kernels", "[clients]") {
  const Workspace work;
  work.source("app.cpp", program);
  output_of(work.kernelc({"-g", "app.cpp", "-o", "app"}));
  const auto debug = [&](const std::vector<std::string>& commands) {
    std::vector<std::string> words{"KERNELC_DEVICE=host", "gdb", "-nx", "-batch", "./app"};
    for (const std::string& command : commands) words.insert(words.end(), {"-ex", command});
    return work.run(words).out;
  };
  CHECK_THAT(debug({"break cube if x == 3", "run", "next", "print square", "backtrace 2"}),
             contains("$1 = 9") && contains("y=3, x=0"));
  CHECK_THAT(debug({"break app.cpp:17 if mine == 32", "run", "print total"}), contains("$1 = 278"));
}

TEST_CASE("perf names kernels and their lines", "[perf]") {
  const Workspace work;
  if (work.run({"perf", "record", "-e", "cpu-clock:u", "true"}).status != 0) return skip("perf cannot record here");
  write_file(work.path / "orbit.hpp", R"(inline float orbit(float x) {
      for (int k = 0; k < 2000; ++k) x = 1 / (x + 1);
      return x;
    })");
  work.source("app.cpp", R"(#include "orbit.hpp"
    #include <unistd.h>
    int main() {
      kc::sum(1 << 18, [](int i) { return orbit(i); }, {.name = "orbits"});
      kc::print("{}", getpid());
    })");
  output_of(work.kernelc({"app.cpp", "-o", "app"}));
  for (int run = 0; run < 2; ++run) {  // The second takes the code from the cache.
    const std::string process = output_of(work.run({"KERNELC_DEVICE=cpu", "KERNELC_LOG=perf", "perf", "record", "-q",
                                                    "-N", "-k", "1", "-e", "cpu-clock:u", "./app"}));
    CHECK_THAT(output_of(work.run({"perf", "report", "--stdio"})), contains("kernel 'orbits' (app.cpp:"));
    output_of(work.run({"perf", "--buildid-dir", "ids", "inject", "--jit", "-i", "perf.data", "-o", "lines.data"}));
    CHECK_THAT(
        output_of(work.run({"perf", "report", "--stdio", "-i", "lines.data", "--comms", "app", "--sort", "srcline"})),
        contains("orbit.hpp:2"));
    output_of(work.run({"sh", "-c", R"(rm /tmp/perf-$0.map /tmp/jit-$0.dump /tmp/jitted-$0-*.so)", process}));
  }
}
