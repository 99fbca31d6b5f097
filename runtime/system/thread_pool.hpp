// The threads that the cpu device and the interpreter share.
#pragma once
#include <cstdint>

namespace kc::runtime {

/// KERNELC_THREADS, or else the share, or else the CPUs that the process may use. The caller counts as one.
int thread_count();

/// Whether thread_count() has been called.
bool is_thread_count_fixed();

/// Has no effect once thread_count() has been called.
void set_thread_share(int threads);

/// In a task: which of the threads of its run_tasks this is. The caller is 0.
int worker_number();

/// Must not throw. Returns false to have the later tasks that nobody has started dropped.
using TaskFunction = bool (*)(const void* context, std::int64_t task);

void run_tasks(std::int64_t count, TaskFunction function, const void* context);

/// Runs `task(0)` to `task(count - 1)` and returns when all have ended. Each thread has a range of them, and then
/// helps the others. If another thread's launch has the workers, the caller runs them all.
template <class Task>
void run_tasks(std::int64_t count, const Task& task) {
  run_tasks(count, [](const void* context, std::int64_t i) { return (*static_cast<const Task*>(context))(i); }, &task);
}

}  // namespace kc::runtime
