// Finds races from what may happen, not from the order in which the interpreter happens to run: two accesses race if
// their threads differ, they are not both reads or both atomic, and no barrier of a common group stands between them.
//
// Two earlier accesses are witnesses enough for any later one. Until there is a race, a place has either been used by
// one party alone, or by several in the same way.
#pragma once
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
  LaunchAccesses() = default;
  LaunchAccesses(std::size_t granules, int group_shift);

  Access add(std::size_t granule, Access access, std::uint32_t epoch);

 private:
  int group_shift_ = 0;
  SparseTable<std::atomic<Bits>> first_, second_;  ///< Here the parties are groups.

  /// For the group that came first. A race within another is also one with that group.
  SparseTable<BetweenBarriers> within_;
};

/// `add` for an access whose thread is counted in the whole launch.
Access add_within_group(BetweenBarriers& granule, Access access, std::uint32_t epoch, int group_shift);

}  // namespace kc::runtime::checker
