#include "runtime/system/thread_state.hpp"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime/system/log.hpp"

namespace kc::runtime {

constinit thread_local ThreadState* own_state = nullptr;
constinit std::atomic<bool> is_shut{false}, is_exiting{false};

namespace {

using Clock = std::chrono::steady_clock;

/// Never freed. When its thread ends, the next new thread takes it.
struct ThreadSlot : ThreadState {
  std::atomic<bool> is_taken{false};
  ThreadSlot* next = nullptr;
};

constinit std::mutex gate;  ///< Held while the runtime is shut, as it is across fork(). Guards the two that follow.
constinit ThreadSlot* slots = nullptr;
constinit std::uint64_t last_id = 0;

constinit std::atomic<int> generation{0};
pthread_key_t slot_key;
bool has_slot_key = false;

/// Acts as a fence in every thread of the process.
void fence_all_threads() {
  if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
      syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0)
    return;
  std::this_thread::sleep_for(std::chrono::milliseconds(1));  // No store stays in a core's buffer for this long.
}

void shut(Clock::time_point deadline) {
  gate.lock();
  is_shut = true;
  bool fenced = false;
  for (const ThreadSlot* slot = slots; slot; slot = slot->next) {
    if (slot == own_state || !slot->is_taken) continue;
    if (!std::exchange(fenced, true)) fence_all_threads();
    while (slot->depth != 0 && Clock::now() < deadline) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void reopen() {
  is_shut = false;
  gate.unlock();
}

void reopen_in_child() {
  ++generation;
  for (ThreadSlot* slot = slots; slot; slot = slot->next)
    if (slot != own_state) slot->is_taken = false;
  reopen();
}

/// Runs before any static initialiser that could launch. A handler that is added while another thread forks is skipped
/// for that fork, so the runtime has just these, and all else asks fork_generation().
[[gnu::constructor(101)]] void watch_threads() {
  pthread_atfork([] { shut(Clock::time_point::max()); }, reopen, reopen_in_child);
  // Unlike a thread_local, a key outlasts the destructors of the thread's own objects, which may launch.
  has_slot_key = pthread_key_create(&slot_key, [](void* slot) {
                   own_state = nullptr;
                   static_cast<ThreadSlot*>(slot)->is_taken = false;
                 }) == 0;
}

constinit std::atomic<int> compiling{0};

void begin_exit() {
  if (is_exiting) return;
  const ExitPause pause;
}

/// exit() destroys its own thread's objects before any static. That catches a compiler which another thread is still
/// loading, and for which no exit handler is registered yet.
[[gnu::constructor]] void watch_loading_thread() {
  struct Watch {
    ~Watch() {
      if (compiling > 0 && gettid() == getpid()) begin_exit();
    }
  };
  static thread_local const Watch watch;
}

}  // namespace

ThreadState& InRuntime::enrol() {
  const std::lock_guard lock(gate);
  ThreadSlot* slot = slots;
  while (slot && slot->is_taken) slot = slot->next;
  if (!slot) {
    slot = new ThreadSlot;
    slot->next = std::exchange(slots, slot);
  }
  slot->is_taken = true;
  slot->depth = 0;
  slot->id = ++last_id;
  slot->recorder = nullptr;
  slot->observer = nullptr;
  slot->stack.forget_thread();
  slot->logs_launches = observes_launches();
  if (has_slot_key) pthread_setspecific(slot_key, slot);
  return *(own_state = slot);
}

void InRuntime::wait_outside() {
  state_.depth = 0;
  const std::lock_guard lock(gate);
  state_.depth = 1;
}

ExitPause::ExitPause() {
  ThreadState& own = InRuntime().thread();
  shut(Clock::now() + std::chrono::seconds(10));  // A watchdog may be exiting because a kernel never ends.
  ++own.depth;
  is_exiting = true;
}

ExitPause::~ExitPause() {
  --own_state->depth;
  reopen();
}

int fork_generation() { return generation.load(std::memory_order_relaxed); }

Compiling::Compiling() { ++compiling; }

/// Handlers run last first, and any compilation may have made new statics.
Compiling::~Compiling() {
  std::atexit(begin_exit);
  --compiling;
}

}  // namespace kc::runtime
