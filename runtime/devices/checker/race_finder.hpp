// One machine's part in finding races: it knows which thread each lane is, and which barriers it has passed.
#pragma once
#include <deque>

#include "runtime/devices/checker/races.hpp"

namespace kc::runtime::checker {

/// Throws a CheckError at an access that races.
class RaceFinder {
 public:
  using View = WatchedLaunch::View;

  /// `arrays` has an entry for each span, or none if races are not looked for. `threads` is by lane.
  RaceFinder(const WatchedLaunch& launch, std::deque<LaunchAccesses>& arrays, std::span<const Bits> threads,
             std::size_t shared_granules);

  void start_batch();
  void pass_barrier(const Lanes& lanes);

  void add(const Instruction& probe, const View& view, const AccessBatch& batch);

  /// An access to shared memory, which covers `count` granules from `first` on.
  void add_shared(const Instruction& probe, int lane, std::size_t first, std::size_t count);

 private:
  const WatchedLaunch& launch_;
  std::deque<LaunchAccesses>& arrays_;
  std::span<const Bits> threads_;
  std::vector<DirtyList> dirty_lists_;  ///< By span.
  std::vector<BetweenBarriers> shared_;
  std::vector<std::uint32_t> epochs_;  ///< By lane.
  std::uint32_t epoch_ = 0;
  std::vector<Bits> waiting_;  ///< The groups at a barrier.
};

}  // namespace kc::runtime::checker
