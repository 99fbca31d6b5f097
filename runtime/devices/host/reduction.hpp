// A reduction on the thread pool. The accumulators of its tiles are joined pairwise, in a tree that depends only on how
// many tiles there are, so the result is the same however many threads work on it.
#pragma once
#include <kernelc/detail/config.hpp>

#include <atomic>
#include <bit>
#include <vector>

#include "runtime/core/fault.hpp"
#include "runtime/system/thread_pool.hpp"

namespace kc::runtime {

/// Joins the `count` accumulators that `make(i, accumulator)` writes, and hands the result to `take`.
template <class Reducer, class Make, class Take>
bool join_pairwise(Reducer& reducer, Index count, std::size_t parts, const Make& make, const Take& take) {
  std::array<ir::Bits, 128> small;
  const std::size_t needed = parts * std::bit_width(static_cast<std::size_t>(count));
  std::vector<ir::Bits> large(needed > small.size() ? needed : 0);
  ir::Bits *const bottom = large.empty() ? small.data() : large.data(), *top = bottom;
  for (Index i = 0; i < count; ++i, top += parts) {
    if (!make(i, top)) return false;
    // The stack works as a binary counter does, with a join for each carry. After the last, all that is left is joined.
    const Index joins = i + 1 == count ? std::popcount(std::size_t(i)) : std::countr_one(std::size_t(i));
    for (Index join = 0; join < joins; ++join) {
      top -= parts;
      if (!reducer.join(top)) return false;
    }
  }
  return take(bottom);
}

/// `make_reducer()` gives an object for the calling thread, whose calls return false after a fault:
/// - `reduce_tile(tile, accumulator)` writes the accumulator of one tile.
/// - `join(accumulators)` combines the accumulator there with the one that follows it.
/// - `finish(accumulator)` takes the last one.
template <class MakeReducer>
void run_reduction(Index tiles, Index wanted_tasks, std::size_t parts, FirstFault& first,
                   const MakeReducer& make_reducer) {
  const auto join_tiles = [&](auto& reducer, Index begin, Index count, const auto& take) {
    return join_pairwise(
        reducer, count, parts,
        [&](Index i, ir::Bits* accumulator) { return reducer.reduce_tile(begin + i, accumulator); }, take);
  };
  if (wanted_tasks == 1) {
    auto reducer = make_reducer();
    join_tiles(reducer, 0, tiles, [&](ir::Bits* accumulator) { return reducer.finish(accumulator); });
    return;
  }
  // With a power of two for each task, the tasks' accumulators are nodes of the one tree.
  const auto per_task = static_cast<Index>(std::bit_ceil<std::uint64_t>(detail::divide_up(tiles, wanted_tasks)));
  const Index tasks = detail::divide_up(tiles, per_task);
  std::vector<ir::Bits> accumulators(tasks * parts);
  std::atomic<Index> done{0};
  run_tasks(tasks, [&](Index task) {
    return first.attempt([&] {
      auto reducer = make_reducer();
      return join_tiles(reducer, task * per_task, std::min(per_task, tiles - task * per_task),
                        [&](ir::Bits* accumulator) {
                          std::copy_n(accumulator, parts, &accumulators[task * parts]);
                          return ++done > 0;
                        });
    });
  });
  if (done != tasks) return;
  auto reducer = make_reducer();
  join_pairwise(
      reducer, tasks, parts,
      [&](Index task, ir::Bits* accumulator) {
        std::copy_n(&accumulators[task * parts], parts, accumulator);
        return true;
      },
      [&](ir::Bits* accumulator) { return reducer.finish(accumulator); });
}

}  // namespace kc::runtime
