#include "runtime/checker/race_finder.hpp"

#include <algorithm>

#include "runtime/checker/findings.hpp"

namespace kc::runtime::checker {

RaceFinder::RaceFinder(const WatchedLaunch& launch, std::deque<LaunchAccesses>& arrays, std::span<const Bits> threads,
                       std::size_t shared_granules)
    : launch_(launch), arrays_(arrays), threads_(threads), shared_(shared_granules), epochs_(threads.size()) {
  for (const LaunchAccesses& accesses : arrays) trails_.push_back(accesses.new_trail());
}

void RaceFinder::start_batch() {
  std::ranges::fill(epochs_, ++epoch_);
  for (Trail& trail : trails_) trail.keep([](std::size_t) { return false; });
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
  for (std::size_t span = 0; span < trails_.size(); ++span)
    arrays_[span].pass_barrier(waiting_, threads_, trails_[span]);
}

void RaceFinder::add(const Step& probe, const View& view, const Touches& touches) {
  const Use use = use_of(probe.node->op);
  if (const auto race = arrays_[view.span].add({use, probe.site, 0}, touches, trails_[view.span]))
    report_race(launch_, WatchedLaunch::describe_element(view, touches.object + touches.offsets[race->touch]),
                race->earlier, {use, probe.site, touches.threads[race->touch]});
}

void RaceFinder::add_shared(const Step& probe, int lane, std::size_t first, std::size_t count) {
  const Access access(use_of(probe.node->op), probe.site, threads_[lane]);
  for (BetweenBarriers& granule : std::span(shared_).subspan(first, count))
    if (const Access other = granule.add(access, epochs_[lane]))
      report_race(launch_, describe_object(launch_, *probe.node), other, access);
}

}  // namespace kc::runtime::checker
