#include "runtime/system/exit.hpp"

#include <unistd.h>

#include <cstdlib>

#include "runtime/system/thread_state.hpp"

namespace kc::runtime {
namespace {

constinit std::atomic<int> compiling{0};

void begin_exit() {
  if (is_exiting) return;
  const ExitPause pause;
}

/// exit() destroys its own thread's objects before any static. That catches a compiler which another thread is still
/// loading, and for which no handler stands yet.
[[gnu::constructor]] void watch_loading_thread() {
  struct Watch {
    ~Watch() {
      if (compiling > 0 && gettid() == getpid()) begin_exit();
    }
  };
  static thread_local const Watch watch;
}

}  // namespace

Compiling::Compiling() { ++compiling; }

/// Handlers run last first, and any compilation may have made new statics.
Compiling::~Compiling() {
  std::atexit(begin_exit);
  --compiling;
}

}  // namespace kc::runtime
