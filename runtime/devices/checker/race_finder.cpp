#include "runtime/devices/checker/race_finder.hpp"

#include <algorithm>

#include "runtime/devices/checker/findings.hpp"

namespace kc::runtime::checker {

RaceFinder::RaceFinder(const WatchedLaunch& launch, std::deque<LaunchAccesses>& arrays, std::span<const Bits> threads,
                       std::size_t shared_granules)
    : launch_(launch), arrays_(arrays), threads_(threads), shared_(shared_granules), epochs_(threads.size()) {
  for (const LaunchAccesses& accesses : arrays) dirty_lists_.push_back(accesses.new_dirty_list());
}

void RaceFinder::start_batch() {
  std::ranges::fill(epochs_, ++epoch_);
  for (DirtyList& dirty : dirty_lists_) dirty.keep([](std::size_t) { return false; });
}

void RaceFinder::pass_barrier(const Lanes& lanes) {
  ++epoch_;
  waiting_.clear();
  for (const int lane : lanes) {
    epochs_[lane] = epoch_;
    const Bits group = threads_[lane] >> launch_.group_shift;
    if (waiting_.empty() || waiting_.back() != group) waiting_.push_back(group);
  }
  std::ranges::sort(waiting_);
  for (std::size_t span = 0; span < dirty_lists_.size(); ++span)
    arrays_[span].pass_barrier(waiting_, threads_, dirty_lists_[span]);
}

void RaceFinder::add(const Instruction& probe, const View& view, const AccessBatch& batch) {
  const AccessKind use = use_of(probe.node->op);
  if (const auto race = arrays_[view.span].add({use, probe.site, 0}, batch, dirty_lists_[view.span]))
    report_race(launch_, WatchedLaunch::describe_element(view, batch.object + batch.offsets[race->touch]),
                race->earlier, {use, probe.site, batch.threads[race->touch]});
}

void RaceFinder::add_shared(const Instruction& probe, int lane, std::size_t first, std::size_t count) {
  const Access access(use_of(probe.node->op), probe.site, threads_[lane]);
  for (BetweenBarriers& granule : std::span(shared_).subspan(first, count))
    if (const Access other = granule.add(access, epochs_[lane]))
      report_race(launch_, describe_object(launch_, *probe.node), other, access);
}

}  // namespace kc::runtime::checker
