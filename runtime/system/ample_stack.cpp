#include "runtime/system/ample_stack.hpp"

#include <sys/mman.h>
#include <kernelc/errors.hpp>

#include <exception>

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

constexpr std::size_t stack_bytes = std::size_t{8} << 20, guard_bytes = std::size_t{1} << 20;

std::byte* map_stack() {
  void* mapping = mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED) throw DeviceError("out of host memory: there is no room for a stack of 8 MiB");
  mprotect(mapping, guard_bytes, PROT_NONE);
  return static_cast<std::byte*>(mapping) + guard_bytes;
}

struct StackCall {
  void (*work)(const void*);
  const void* context;
  std::exception_ptr error{};
  const void* callers_bottom = nullptr;
  std::size_t callers_size = 0;
};

void make_call(void* argument) {
  StackCall& call = *static_cast<StackCall*>(argument);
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
  const StackCall& call = *static_cast<StackCall*>(argument);
  if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(nullptr, call.callers_bottom, call.callers_size);
}

}  // namespace

void AmpleStack::switch_for(void (*work)(const void*), const void* context) {
  if (!bottom_) bottom_ = map_stack();
  StackCall call{work, context};
  void* fake_stack = nullptr;
  is_in_use_ = true;
  if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(&fake_stack, bottom_, stack_bytes);
  kernelc_call_on_stack(&call, make_call_and_leave, bottom_ + stack_bytes);
  if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
  is_in_use_ = false;
  if (call.error) std::rethrow_exception(call.error);
}

}  // namespace kc::runtime
