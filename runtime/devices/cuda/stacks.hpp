// The memory that a GPU sets aside for its threads' local arrays.
#pragma once
#include <cstddef>
#include <mutex>

namespace kc::runtime::cuda {

class Context;

/// The driver reserves a stack for every thread that the GPU can hold at once, however small the launch, and never
/// shrinks them by itself. Both calls need the context to be current.
class Stacks {
 public:
  /// Makes each at least so large. Throws a DeviceError, with the sizes, if there is no room.
  void reserve(Context& context, std::size_t bytes);

  /// Goes back to the size before reserve(), unless the program has set one of its own since.
  void release();

 private:
  bool try_to_reserve(std::size_t bytes);

  std::mutex mutex_;
  std::size_t original_ = 0, raised_to_ = 0;
};

}  // namespace kc::runtime::cuda
