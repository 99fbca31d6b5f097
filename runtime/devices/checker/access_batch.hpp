// Where the lanes of one step reach into an array.
#pragma once
#include "runtime/devices/checker/watched_launch.hpp"

namespace kc::runtime::checker {

struct AccessBatch {
  Bits object = 0, size = 0;               ///< Each covers `size` bytes from `object` plus its offset.
  std::span<const Bits> offsets, threads;  ///< Of equal length.
  Bits begin = 0, end = 0;                 ///< Addresses in the array that enclose them all, though not tightly.
  bool is_run = false;                     ///< Whether they fill [begin, end), in order.
};

class AccessBatcher {
 public:
  /// `threads` is by lane.
  explicit AccessBatcher(std::span<const Bits> threads)
      : threads_(threads), kept_offsets_(threads.size()), kept_threads_(threads.size()) {}

  /// Leaves out the lanes that are outside the view. `offsets` is by lane. The result lasts until the next call.
  AccessBatch find(const WatchedLaunch::View& view, Bits object, const Bits* offsets, Bits size, const Lanes& lanes);

 private:
  std::span<const Bits> threads_;
  std::vector<Bits> kept_offsets_, kept_threads_;
};

}  // namespace kc::runtime::checker
