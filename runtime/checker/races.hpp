// Finds races from what may happen, not from the order in which the interpreter happens to run: two accesses race if
// their threads differ, they are not both reads or both atomic, and no barrier of a common group stands between them.
//
// Two earlier accesses are witnesses enough for any later one. Until there is a race, a place has either been used by
// one party alone, or by several in the same way.
#pragma once
#include <atomic>
#include <mutex>

#include "runtime/checker/sparse_table.hpp"
#include "runtime/checker/watched_launch.hpp"

namespace kc::runtime::checker {

enum class Use : std::uint8_t { None, Read, Atomic, Write };
using Access = Event<Use>;

/// The accesses of one group's threads to one granule, since their last barrier.
class BetweenBarriers {
 public:
  /// Gives an earlier access that races with `access`, if there is one. `epoch` is not 0, and stands for one group
  /// between two of its barriers. The thread is counted within the group.
  Access add(Access access, std::uint32_t epoch);

 private:
  std::uint32_t epoch_, first_, second_;  ///< A thread of a group takes 10 bits, so an access takes 32.
};

/// The accesses of a launch to some memory. Many threads may add to it at once.
class LaunchAccesses {
 public:
  /// `is_dense` expects most of the memory to be used.
  LaunchAccesses(std::size_t granules, int group_shift, bool is_dense);

  /// One thread's turn to add. It keeps the lock of the last stretch that it touched, which the next access mostly
  /// needs too. A thread may have one turn at a time.
  using Turn = std::unique_lock<std::mutex>;

  Access add(Turn& turn, std::size_t granule, Access access, std::uint32_t epoch) {
    if (std::mutex& needed = locks_[granule / stretch % locks_.size()]; turn.mutex() != &needed) {
      turn = {};
      turn = Turn(needed);
    }
    if (first_[granule] || group_shift_) return add_among_others(granule, access, epoch);
    first_[granule] = access;
    return {};
  }

 private:
  static constexpr std::size_t stretch = 1024;

  Access add_among_others(std::size_t granule, Access access, std::uint32_t epoch);

  int group_shift_;
  std::array<std::mutex, 61> locks_;
  SparseTable<Access> first_, second_;    ///< Here the parties are groups.
  std::atomic<bool> has_seconds_{false};  ///< Until then, the pages of `second_` are not even read.

  /// For the group that came first. A race within another is also one with that group.
  SparseTable<BetweenBarriers> within_;
};

/// `add` for an access whose thread is counted in the whole launch.
Access add_within_group(BetweenBarriers& granule, Access access, std::uint32_t epoch, int group_shift);

}  // namespace kc::runtime::checker
