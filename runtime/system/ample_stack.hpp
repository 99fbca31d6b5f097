// The passes, LLVM and NVRTC recurse deeply, and generated code may have large frames. A thread may have a small stack,
// and nothing tells the size of a fibre's, so such work runs on a stack of the runtime's own.
#pragma once
#include <cstddef>

namespace kc::runtime {

/// One thread's. It is mapped when first needed, and is kept for a later thread.
class AmpleStack {
 public:
  /// Calls `work` on this thread, with some MiB of stack.
  template <class Work>
  void run(const Work& work) {
    if (is_in_use_) return work();
    switch_for([](const void* context) { (*static_cast<const Work*>(context))(); }, &work);
  }

  /// Call it when a new thread takes this over. After a fork, the one before may have been using it.
  void forget_thread() { is_in_use_ = false; }

 private:
  void switch_for(void (*work)(const void*), const void* context);

  bool is_in_use_ = false;
  std::byte* bottom_ = nullptr;
};

}  // namespace kc::runtime
