// Starts jobs on this machine with Open MPI. The variables MPIRUN, HEAT and RANKS name the programs.
#include <sched.h>
#include <unistd.h>
#include <kernelc/npy.hpp>

#include <cmath>
#include <set>

#include "tests/compiler/tools/command.hpp"

using namespace kc::test;

namespace {

std::string program(const char* variable) {
  REQUIRE(std::getenv(variable));
  return std::getenv(variable);
}

struct Jobs : Workspace {
  /// The ranks talk through shared memory alone.
  Ran job(int ranks, const std::string& device, const std::vector<std::string>& command) const {
    std::vector<std::string> words{"KERNELC_DEVICE=" + device,
                                   "KERNELC_LOG=jit",
                                   "KERNELC_THREADS=",
                                   "OMPI_MCA_pml=ob1",
                                   "OMPI_MCA_btl=self,vader",
                                   "OMPI_MCA_btl_vader_single_copy_mechanism=none",
                                   "OMPI_MCA_oob_tcp_if_include=lo",
                                   "OMPI_MCA_plm=isolated",
                                   program("MPIRUN"),
                                   "--oversubscribe",
                                   "--bind-to",
                                   "none",
                                   "--timeout",
                                   "600",
                                   "-n",
                                   std::to_string(ranks)};
    if (geteuid() == 0) words.emplace_back("--allow-run-as-root");
    words.insert(words.end(), command.begin(), command.end());
    return run(words);
  }

  Ran succeed(int ranks, const std::string& device, const std::vector<std::string>& command) const {
    const Ran ran = job(ranks, device, command);
    INFO(ran.err);
    REQUIRE(ran.status == 0);
    return ran;
  }
};

constexpr int cells = 131, steps = 50;

std::vector<double> heat_by_loops() {
  constexpr int width = cells + 2;
  std::vector<double> now(width * width), next = now, plate;
  const auto each_cell = [](const auto& visit) {
    for (int y = 1; y <= cells; ++y)
      for (int x = 1; x <= cells; ++x) visit(y, x, y * width + x);
  };
  each_cell(
      [&](int y, int x, int at) { now[at] = std::hypot(y - 0.4 * cells, x - 0.3 * cells) < 0.2 * cells ? 100 : 0; });
  for (int step = 0; step < steps; ++step, now.swap(next))
    each_cell([&](int, int, int at) {
      next[at] = 0.2 * (now[at] + now[at - width] + now[at + width] + now[at - 1] + now[at + 1]);
    });
  each_cell([&](int, int, int at) { plate.push_back(now[at]); });
  return plate;
}

void check_heat(const Jobs& work, int ranks, const std::string& device) {
  const std::string file = std::to_string(ranks) + ".npy";
  const Ran ran = work.succeed(ranks, device, {program("HEAT"), file, std::to_string(cells), std::to_string(steps)});
  const bool has_same_bits = kc::load_npy<double, 2>(work.path / file).to_vector() == heat_by_loops();
  CHECK(has_same_bits);
  CHECK_THAT(ran.out, contains("the hottest cell is at 99.99"));
}

}  // namespace

TEST_CASE_METHOD(Jobs, "heat gives a loop's bits on 1, 2 and 4 ranks") {
  for (const int ranks : {1, 2, 4}) check_heat(*this, ranks, "cpu");
}

TEST_CASE_METHOD(Jobs, "ranks that share a cache compile each kernel once") {
  std::istringstream log(succeed(4, "cpu", {program("HEAT"), "out.npy", "256", "1"}).err);
  std::multiset<std::string> compiled, cached;
  for (std::string line; std::getline(log, line);) {
    if (line.starts_with("kernelc: compiled")) compiled.insert(line.substr(line.find('\'')));
    if (line.starts_with("kernelc: cached")) cached.insert(line.substr(line.find('\'')));
  }
  CAPTURE(compiled, cached);
  const auto is_heats = [](const std::string& kernel) { return kernel.find("heat.cpp") != kernel.npos; };
  CHECK(std::ranges::count_if(cached, is_heats) >= 9);
  for (const std::string& kernel : cached) CHECK(compiled.count(kernel) == 1);
}

TEST_CASE_METHOD(Jobs, "views travel, and each rank has its share of the cores") {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  CHECK_THAT(succeed(3, "interpreter", {program("RANKS")}).out,
             contains("rank 2: interpreter, " + std::to_string(std::max(CPU_COUNT(&allowed) / 3, 1)) + "\n"));
}

TEST_CASE_METHOD(Jobs, "a rank that fails ends the job") {
  const Ran ran = job(2, "interpreter", {program("HEAT"), "no/out.npy", "8", "1"});
  CHECK(ran.status == 1);
  CHECK_THAT(ran.err, contains("heat: cannot save 'no/out.npy'"));
}

TEST_CASE_METHOD(Jobs, "ranks take the GPUs in turn", "[cuda]") {
  CHECK_THAT(succeed(3, "cuda", {program("RANKS")}).out,
             contains("rank 0: cuda:0") && contains("rank 1: cuda:1") && contains("rank 2: cuda:0"));
  check_heat(*this, 2, "cuda");
}
