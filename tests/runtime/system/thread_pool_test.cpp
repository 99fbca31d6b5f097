#include "runtime/system/thread_pool.hpp"

#include <sys/wait.h>
#include <unistd.h>
#include <kernelc/errors.hpp>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <latch>
#include <thread>
#include <vector>

#include "tests/catch.hpp"

namespace kc::test {
namespace {

using namespace runtime;

bool runs_each_task_once(std::int64_t count) {
  std::vector<std::atomic<int>> runs(count);
  run_tasks(count, [&](std::int64_t task) { return ++runs[task] > 0; });
  return std::ranges::all_of(runs, [](const std::atomic<int>& times) { return times == 1; });
}

/// Runs `work` on every thread at once. Never returns if a thread is missing.
template <class Work>
void on_every_thread(const Work& work) {
  std::latch all_here(thread_count());
  run_tasks(thread_count(), [&](std::int64_t) {
    all_here.arrive_and_wait();
    work();
    return true;
  });
}

TEST_CASE("every task runs once", "[threads]") {
  for (const int count : {0, 1, 2, 7, 10'000}) CHECK(runs_each_task_once(count));
}

TEST_CASE("jobs that follow closely do not mix", "[threads]") {
  int wrong = 0;
  for (int job = 0; job < 3000; ++job) wrong += !runs_each_task_once(2 + job % 5);
  CHECK(wrong == 0);
}

TEST_CASE("as many threads work as were asked for, and the call waits for all", "[threads]") {
  const char* asked = std::getenv("KERNELC_THREADS");
  if (asked && *asked) CHECK(std::to_string(thread_count()) == asked);
  std::atomic<int> ended = 0;
  on_every_thread([&] {
    std::this_thread::yield();
    ++ended;
  });
  CHECK(ended == thread_count());
}

TEST_CASE("a task that gives up drops those not started, and none before it", "[threads]") {
  std::atomic<int> before = 0, after = 0;
  run_tasks(1'000'000, [&](std::int64_t task) {
    ++(task < 100 ? before : after);
    return task < 100;
  });
  CHECK(before == 100);
  CHECK(after >= 1);
  CHECK(after <= thread_count());
  CHECK(runs_each_task_once(100));
}

TEST_CASE("several threads may run jobs at once", "[threads]") {
  std::atomic<int> wrong = 0;
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers)
    caller = std::thread([&] {
      for (int job = 0; job < 200; ++job) wrong += !runs_each_task_once(50);
    });
  for (std::thread& caller : callers) caller.join();
  CHECK(wrong == 0);
}

TEST_CASE("workers leave signals to the program's own threads", "[threads]") {
  std::atomic<int> listening = 0;
  on_every_thread([&] {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    listening += !sigismember(&blocked, SIGUSR1);
  });
  CHECK(listening == 1);
}

TEST_CASE("a forked child has workers of its own", "[threads]") {
  REQUIRE(runs_each_task_once(100));
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    alarm(120);
    on_every_thread([] {});
    _exit(runs_each_task_once(100) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE("a thread count that makes no sense is an error", "[.][bad-thread-count]") {
  for (const std::string text : {"0", "-1", "two", "4x", "1025", "99999999999"}) {
    setenv("KERNELC_THREADS", text.c_str(), 1);
    CHECK_THROWS_AS(thread_count(), DeviceError);
    CHECK_THROWS_WITH(thread_count(), "KERNELC_THREADS is '" + text + "', not a number from 1 to 1024");
  }
}

}  // namespace
}  // namespace kc::test
