#include "runtime/ample_stack.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <kernelc/errors.hpp>

#include <exception>
#include <utility>

extern "C" {

/// Calls `function(argument)` with the stack pointer at `top`. Unlike swapcontext, it makes no system call, and a
/// debugger can walk back through it.
void kernelc_call_on_stack(void* argument, void (*function)(void*), void* top);

// Present if the program has AddressSanitizer, which must know the stack that an exception unwinds.
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, std::size_t* old_size);
}

asm(R"(
  .pushsection .text
  .globl kernelc_call_on_stack
  .hidden kernelc_call_on_stack
  .type kernelc_call_on_stack, @function
kernelc_call_on_stack:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size kernelc_call_on_stack, . - kernelc_call_on_stack
  .popsection
)");

namespace kc::runtime {
namespace {

/// Half of what a thread has by default, so that such threads stay on their own stacks.
constexpr std::size_t enough_bytes = std::size_t{4} << 20;

constexpr std::size_t spare_bytes = std::size_t{8} << 20, guard_bytes = std::size_t{1} << 20;

std::byte* map_stack() {
  void* mapping = mmap(nullptr, guard_bytes + spare_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED)
    throw DeviceError("out of host memory: this thread's stack is small, and there is no other");
  mprotect(mapping, guard_bytes, PROT_NONE);
  return static_cast<std::byte*>(mapping) + guard_bytes;
}

struct Call {
  void (*work)(const void*);
  const void* context;
  std::exception_ptr error{};
  const void* callers_bottom = nullptr;
  std::size_t callers_size = 0;
};

void make_call(void* argument) {
  Call& call = *static_cast<Call*>(argument);
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(nullptr, &call.callers_bottom, &call.callers_size);
  try {
    call.work(call.context);
  } catch (...) {
    call.error = std::current_exception();
  }
}

[[gnu::no_sanitize_address]] void make_call_and_leave(void* argument) {
  make_call(argument);
  const Call& call = *static_cast<Call*>(argument);
  if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(nullptr, call.callers_bottom, call.callers_size);
}

}  // namespace

void AmpleStack::make_room_for(void (*work)(const void*), const void* context) {
  if (pthread_attr_t attributes;
      !std::exchange(is_measured_, true) && !pthread_getattr_np(pthread_self(), &attributes)) {
    void* bottom = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    if (size > enough_bytes) roomy_ = {reinterpret_cast<std::uintptr_t>(bottom) + enough_bytes, size - enough_bytes};
    if (has_room()) return work(context);
  }
  if (!spare_) spare_ = map_stack();
  const Range own = std::exchange(roomy_, {reinterpret_cast<std::uintptr_t>(spare_), spare_bytes});
  Call call{work, context};
  void* fake_stack = nullptr;
  if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(&fake_stack, spare_, spare_bytes);
  kernelc_call_on_stack(&call, make_call_and_leave, spare_ + spare_bytes);
  if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
  roomy_ = own;
  if (call.error) std::rethrow_exception(call.error);
}

}  // namespace kc::runtime
