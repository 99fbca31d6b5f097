#include "runtime/system/thread_pool.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <sched.h>
#include <kernelc/errors.hpp>

#include <atomic>
#include <charconv>
#include <chrono>
#include <csignal>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "runtime/system/thread_state.hpp"

// From LLVM's OpenMP runtime. They are null unless the program links it.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak]] int __kmpc_global_num_threads(void*);
extern "C" [[gnu::weak]] int omp_get_max_threads();
extern "C" [[gnu::weak]] int omp_get_thread_num();
extern "C" [[gnu::weak]] void GOMP_parallel(void (*body)(void*), void* data, unsigned threads, unsigned flags);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace kc::runtime {
namespace {

constexpr int max_threads = 1024;

/// Long enough to catch the next launch of a solver's loop, and short enough that an idle program uses no CPU.
constexpr auto spin_time = std::chrono::microseconds(100);

template <class T>
void wait_while(const std::atomic<T>& value, T unchanged) {
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  while (value.load() == unchanged)
    if (std::chrono::steady_clock::now() > deadline) value.wait(unchanged);
}

/// The tasks that one thread starts with. From launch to launch it thus meets the same data, which its caches may hold.
struct alignas(64) Share {
  std::atomic<std::int64_t> next{0};
  std::int64_t end = 0;
};

constinit thread_local int own_number = 0;

struct Job {
  std::atomic<std::int64_t> count;  ///< Falls to the number of a task that gives up.
  TaskFunction function;
  const void* context;

  void work_alone() const {
    own_number = 0;
    for (std::int64_t task = 0, end = count; task < end && function(context, task);) ++task;
  }

  void divide(std::span<Share> shares) const {
    const std::int64_t threads = std::ssize(shares), each = count / threads, extra = count % threads;
    for (std::int64_t i = 0, begin = 0; i < threads; begin = shares[i++].end) {
      shares[i].next.store(begin, std::memory_order_relaxed);
      shares[i].end = begin + each + (i < extra);
    }
  }

  /// Its own share first, and then what is left of the others'.
  void work(std::span<Share> shares, std::size_t own) {
    own_number = static_cast<int>(own);
    for (std::size_t i = 0; i < shares.size(); ++i) {
      Share& share = shares[(own + i) % shares.size()];
      while (share.next < share.end) {
        const std::int64_t task = share.next++;
        if (task >= std::min(share.end, count.load())) break;
        if (function(context, task)) continue;
        for (std::int64_t old = count; task < old && !count.compare_exchange_weak(old, task);) {
        }
        return;  // The caller starts at the first share, so it will see to all the tasks before this one.
      }
    }
  }
};

class Pool {
 public:
  Pool() : shares_(thread_count()) {
    // Workers inherit a mask that leaves the program's signals to the program's threads.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    try {
      for (int i = 1; i < thread_count(); ++i) std::thread([this, i] { AmpleStack().run([&] { serve(i); }); }).detach();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): those that started will do.
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void run(Job& job) {
    const std::unique_lock owner(busy_, std::try_to_lock);
    if (!owner) return job.work_alone();
    job.divide(shares_);
    job_ = &job;
    ++generation_;
    generation_.notify_all();
    job.work(shares_, 0);
    // A worker that wakes late finds no job, so the caller never waits for one to wake.
    job_ = nullptr;
    for (int inside = inside_; inside != 0; inside = inside_) wait_while(inside_, inside);
  }

  const int process = fork_generation();

 private:
  [[noreturn]] void serve(std::size_t number) {
    for (int seen = 0;;) {
      wait_while(generation_, seen);
      seen = generation_;
      ++inside_;
      if (Job* job = job_) job->work(shares_, number);
      if (--inside_ == 0) inside_.notify_all();
    }
  }

  // A worker that spins on a cache line delays each write to it.
  std::vector<Share> shares_;
  alignas(64) std::mutex busy_;
  alignas(64) std::atomic<int> generation_{0};
  alignas(64) std::atomic<Job*> job_{nullptr};
  std::atomic<int> inside_{0};
};

std::atomic<Pool*> current_pool{nullptr};
constinit std::mutex pool_creation;

/// Never destroyed: its threads end with the process. A forked child has none of them, and makes its own.
Pool& pool() {
  const auto is_ours = [](const Pool* pool) { return pool && pool->process == fork_generation(); };
  if (Pool* existing = current_pool; is_ours(existing)) return *existing;
  const InRuntime inside;
  const std::lock_guard lock(pool_creation);
  if (!is_ours(current_pool)) current_pool = new Pool;
  return *current_pool;
}

/// After a loop of the program's own, OpenMP's threads spin for 200 ms, and would take the cores from the pool's.
bool has_openmp_team() {
  return __kmpc_global_num_threads && __kmpc_global_num_threads(nullptr) > 1 && omp_get_max_threads() == thread_count();
}

void run_on_openmp_team(Job& job) {
  std::vector<Share> shares(thread_count());
  job.divide(shares);
  auto work = [&] { job.work(shares, omp_get_thread_num()); };
  GOMP_parallel([](void* own) { (*static_cast<decltype(work)*>(own))(); }, &work, shares.size(), 0);
}

constinit std::atomic<int> thread_share{0}, fixed_count{0};

int choose_thread_count() {
  if (const char* variable = std::getenv("KERNELC_THREADS"); variable && *variable) {
    const std::string_view text = variable;
    int count = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), count).ptr != text.data() + text.size() || count < 1 ||
        count > max_threads)
      throw DeviceError(fmt::format("KERNELC_THREADS is '{}', not a number from 1 to {}", text, max_threads));
    return count;
  }
  if (thread_share > 0) return thread_share;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

int thread_count() {
  if (int unset = 0; !is_thread_count_fixed()) fixed_count.compare_exchange_strong(unset, choose_thread_count());
  return fixed_count;
}

int worker_number() { return own_number; }

bool is_thread_count_fixed() { return fixed_count != 0; }

void set_thread_share(int threads) { thread_share = std::min(threads, max_threads); }

void run_tasks(std::int64_t count, TaskFunction function, const void* context) {
  Job job{count, function, context};
  if (count <= 1 || thread_count() == 1) return job.work_alone();
  has_openmp_team() ? run_on_openmp_team(job) : pool().run(job);
}

}  // namespace kc::runtime
