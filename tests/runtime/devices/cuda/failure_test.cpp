// Faults, failing driver calls, and the ends of threads and processes.
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "tests/runtime/devices/cuda/harness.hpp"

using namespace kc;
using namespace kc::test;

namespace {

/// Index 4 is outside `a`.
void overrun(const Array<int>& a = Array<int>(4)) { add(a, Array<int>(5), 1); }

struct Outcome {
  int status;
  std::string output;
};

/// Runs one of the hidden tests below as a process.
Outcome run_alone(const std::string& tag, const std::string& environment = "") {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  FILE* pipe = popen(fmt::format("{} '{}' '[{}]' -o /dev/null 2>&1", environment, self, tag).c_str(), "r");
  REQUIRE(pipe);
  std::string output;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  return {pclose(pipe), output};
}

}  // namespace

TEST_CASE("a fault is thrown once, by the next wait, and skips the launches behind it") {
  const Array<int> later(3);
  overrun();
  add(later, later, 1);
  CHECK_THROWS_WITH(kc::sync(),
                    "app.cpp:8: index 4 is outside 'a', whose extent is 4, at launch index (4) of kernel 'test'");
  CHECK_NOTHROW(kc::sync());
  add(later, later, 10);
  CHECK(later.to_vector() == std::vector{10, 10, 10});
}

TEST_CASE("reading an array is a wait") {
  const Array<int> out(4);
  overrun(out);
  CHECK_THROWS_AS(out.to_vector(), BoundsError);
  CHECK_NOTHROW(out.to_vector());
}

TEST_CASE("a fault belongs to the thread that launched, while that lives") {
  const Array<int> out(4);
  const auto read_throws = [&] {
    try {
      out.to_vector();
      return false;
    } catch (const BoundsError&) {
      return true;
    }
  };
  overrun(out);
  bool thrown_elsewhere = true;
  std::thread([&] { thrown_elsewhere = read_throws(); }).join();
  CHECK_FALSE(thrown_elsewhere);
  CHECK_THROWS_AS(kc::sync(), BoundsError);

  std::thread([&] { overrun(out); }).join();
  CHECK_NOTHROW(kc::sync());
  CHECK(read_throws());
}

TEST_CASE("the checked body is compiled only when the guard fails") {
  TextKernel kernel(add_text);
  const Growth modules(control().modules_loaded);
  for (const Index size : {3, 300}) kernel({size}, {Array<int>(size), Array<int>(size)});
  CHECK(modules() == 1);
  kernel({4}, {Array<int>(3), Array<int>(4)});
  CHECK(modules() == 2);
  CHECK_THROWS_AS(kc::sync(), BoundsError);
}

TEST_CASE("running out of memory is an error that the program survives") {
  const long limit = control().memory_limit.exchange(16 << 20);
  const Array<int> input(1'500'000);
  // These fit only if queued frees are waited for.
  for (int i = 0; i < 10; ++i) add(empty<int>(1'500'000), input, 1, "cuda", 100);
  CHECK_THROWS_WITH(add(empty<int>(3'000'000), input, 1),
                    contains("out of memory on cuda:0: an array needs 12000000 bytes"));
  add(input, input, 1, "cuda", 100);
  CHECK(input[99] == 1);
  control().memory_limit = limit;
}

TEST_CASE("large local arrays take the pool's memory, give it back, and say if they do not fit") {
  TextKernel kernel(R"(function "f" () () {
  %0 = private.ptr[4] 8192:i64
  %1 = mul.i64 index[0]:i64, 4:i64
  %2 = mul.i64 argument[5]:i64, 4:i64
  store %0, %2, 7:i32
  store %0, %1, 5:i32
  %3 = load.i32 %0, %2
  store argument[0]:ptr, %1, %3
  exit ^0
})");
  constexpr long stacks = 8192L * 2048 * 132;
  const Array<int> out(2), input(1);
  Device("cuda").release_memory();
  const long limit = control().memory_limit.exchange(stacks + (32 << 20));
  control().stacks_take_memory = true;
  add(empty<int>(16 << 20), input, 0);
  kc::sync();
  REQUIRE(control().pooled_bytes >= 64 << 20);
  kernel({2}, {.a = out, .n = 1});
  CHECK(out.to_vector() == std::vector{7, 5});
  CHECK(control().stack_bytes == stacks);

  const Array<int> large = empty<int>(16 << 20);
  add(large, input, 0);
  CHECK(control().stack_bytes == 0);
  CHECK_THROWS_WITH(kernel({2}, {.a = out, .n = 1}),
                    contains("local arrays take 8192 bytes for each index") && contains("needs 2112 MiB"));
  CHECK_NOTHROW(kc::sync());
  control().stacks_take_memory = false;
  control().memory_limit = limit;
}

TEST_CASE("a forked child is told that it cannot use CUDA") {
  const Array<int> values(3);
  add(values, values, 1);
  const pid_t child = fork();
  if (child == 0) {
    try {
      add(values, values, 1);
    } catch (const DeviceError& error) {
      _exit(std::string_view(error.what()).find("forked child") == std::string_view::npos);
    }
    _exit(2);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(values[0] == 1);
}

TEST_CASE("a GPU that is not there is an error") {
  CHECK_THROWS_WITH(Device("cuda:2"), contains("CUDA has 2 GPUs here"));
}

TEST_CASE("a process leaves a fault behind", "[.unwaited-fault]") { CHECK_NOTHROW(overrun()); }

TEST_CASE("a process reads an array in a static destructor", "[.late-read]") {
  static const struct Reader {
    Array<int> values = Array<int>(3);
    ~Reader() {
      if (std::getenv("LATE_LAUNCH")) add(values, values, 1);
      fmt::print("{}", values[2]);
    }
  } reader;
  CHECK_NOTHROW(add(reader.values, reader.values, 42));
}

TEST_CASE("a fault that nobody waited for is printed at exit") {
  const Outcome outcome = run_alone("unwaited-fault");
  CHECK(WEXITSTATUS(outcome.status) == 1);
  CHECK_THAT(outcome.output, contains("nothing waited for it: app.cpp:8: index 4 is outside 'a'"));
}

TEST_CASE("exit is quiet, and arrays outlive the driver") {
  const Outcome outcome = run_alone("late-read");
  CHECK(outcome.status == 0);
  CHECK(outcome.output == "42");
  CHECK(run_alone("late-read", "LATE_LAUNCH=1").output == "43");
}

TEST_CASE("a second process finds the kernel in the disk cache") {
  std::string folder = std::filesystem::temp_directory_path() / "kernelc-cuda-XXXXXX";
  REQUIRE(mkdtemp(folder.data()));
  const std::string environment = fmt::format("KERNELC_LOG=jit KERNELC_CACHE_DIR='{}'", folder);
  CHECK(run_alone("late-read", environment).output == "kernelc: compiled 'test' (app.cpp:1) for cuda:0\n42");
  CHECK(run_alone("late-read", environment).output == "kernelc: cached 'test' (app.cpp:1) for cuda:0\n42");
  std::filesystem::remove_all(folder);
}
