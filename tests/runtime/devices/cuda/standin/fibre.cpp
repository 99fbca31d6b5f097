// ucontext only gets a fibre onto its stack: each of its switches is a system call, and a launch makes millions.
#include "tests/runtime/devices/cuda/standin/fibre.hpp"

#include <sys/mman.h>
#include <ucontext.h>

#include <new>

namespace kc::standin {
namespace {

// Room for the most private memory that a kernel may have, and for frames that were not optimised.
constexpr std::size_t stack_bytes = std::size_t{2} << 20, guard_bytes = std::size_t{64} << 10;

Fibre* running = nullptr;

/// __builtin_longjmp may not stand in the function that calls __builtin_setjmp.
[[noreturn, gnu::noinline]] void jump(void** to) { __builtin_longjmp(to, 1); }

[[gnu::noinline]] void switch_stacks(void** from, void** to) {
  if (__builtin_setjmp(from) == 0) jump(to);
}

}  // namespace

Fibre::Fibre() {
  void* mapping =
      mmap(nullptr, guard_bytes + stack_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  char* bottom = static_cast<char*>(mapping) + guard_bytes;
  if (mprotect(bottom, stack_bytes, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  static std::size_t made = 0;
  stack_top_ = bottom + stack_bytes - made++ % 256 * 320;  // Staggered, or all would share a few sets of the cache.

  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = bottom, .ss_flags = 0, .ss_size = static_cast<std::size_t>(stack_top_ - bottom)};
  context.uc_link = nullptr;
  makecontext(&context, base, 0);
  running = this;
  if (__builtin_setjmp(resumer_.data()) == 0) setcontext(&context);
}

void Fibre::base() {
  if (__builtin_setjmp(running->fresh_.data()) != 0) running->work_();
  jump(running->resumer_.data());
}

void Fibre::restart(void (*work)()) {
  work_ = work;
  suspended_ = fresh_;
}

void Fibre::resume() {
  running = this;
  switch_stacks(resumer_.data(), suspended_.data());
}

void Fibre::suspend() { switch_stacks(running->suspended_.data(), running->resumer_.data()); }

}  // namespace kc::standin
