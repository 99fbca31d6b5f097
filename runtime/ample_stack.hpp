// The passes, LLVM and NVRTC recurse deeply, and generated code may have large frames. Threads and fibres often have
// small stacks, so a call into the runtime that finds too little room moves to a stack of the runtime's own.
#pragma once
#include <cstddef>
#include <cstdint>

namespace kc::runtime {

/// One thread's. Its spare stack is mapped when first needed, and is kept for a later thread.
class AmpleStack {
 public:
  /// Calls `work` on this thread, with some MiB of stack.
  template <class Work>
  void run(const Work& work) {
    if (has_room()) [[likely]]
      return work();
    make_room_for([](const void* context) { (*static_cast<const Work*>(context))(); }, &work);
  }

  /// Call it when a new thread takes this over.
  void forget_thread() { roomy_ = {}, is_measured_ = false; }

 private:
  struct Range {
    std::uintptr_t begin = 0, size = 0;
  };

  bool has_room() const {
    return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - roomy_.begin < roomy_.size;
  }

  void make_room_for(void (*work)(const void*), const void* context);

  Range roomy_;  ///< Where the stack pointer has enough room below it.
  bool is_measured_ = false;
  std::byte* spare_ = nullptr;
};

}  // namespace kc::runtime
