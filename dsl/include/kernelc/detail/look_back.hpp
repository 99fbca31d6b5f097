// How the groups of one launch on a GPU pass running totals on, after Merrill and Garland's decoupled look-back. Each
// tile posts its own total at once, and then its prefix: the total of all tiles up to and including it.
#pragma once
#include <kernelc/atomic.hpp>
#include <kernelc/detail/tiles.hpp>

namespace kc::detail {

/// Like for_each_tile, but the groups take the tiles in the order in which they start, so that a tile may wait for an
/// earlier one. `tickets[0]` is 0.
template <Index TileSize, class Ticket, class F>
void for_each_tile_in_order(Index size, Index threads, const Array<Ticket>& tickets, const F& f,
                            const Options& options) {
  const auto visit = [&](Thread<1> t) {
    const auto number =
        Index{t.shuffle(t.position() == 0 ? static_cast<std::uint32_t>(atomic_add(tickets[0], 1)) : 0U, 0)};
    f(t, Tile{number, number * TileSize, std::min(TileSize, size - number * TileSize)});
  };
  parallel_groups(divide_up(size, TileSize), threads, visit, options);
}

/// What the tiles of a scan have posted. Each word holds 32 bits of a value beside its status, so no fence is needed
/// between the two.
template <class T>
struct PostedTotals {
  enum class Status : std::uint8_t { Nothing, Own, Prefix };
  static constexpr int words_each = (sizeof(T) + 3) / 4;

  union Pieces {
    Pieces() : parts{} {}
    std::uint32_t parts[words_each];
    T value;
  };

  struct Post {
    T value;
    Status status;
  };

  Array<std::uint64_t, 2> words;  ///< By tile. At first all are 0.

  void post(Index tile, const T& value, Status status) const {
    Pieces pieces;
    std::construct_at(&pieces.value, value);
    for (int i = 0; i < words_each; ++i)
      atomic_store(words(tile, i), static_cast<std::uint64_t>(status) << 32 | pieces.parts[i]);
  }

  Post wait_for(Index tile) const {
    while (true) {
      Pieces pieces;
      std::uint64_t statuses = 3;
      for (int i = 0; i < words_each; ++i) {
        const std::uint64_t word = atomic_load(words(tile, i));
        pieces.parts[i] = static_cast<std::uint32_t>(word);
        statuses &= word >> 32;
      }
      if (statuses != 0) return {pieces.value, static_cast<Status>(statuses)};
    }
  }

  /// The prefix of `tile - 1`. The warp looks back for the nearest prefix, 32 tiles at a time, and adds the later tiles
  /// to it one by one. So the result has the same bits, whichever prefix it finds.
  template <class Combine>
  T total_before(const Warp& warp, Index tile, const Combine& combine) const {
    const auto look_at = [&](Index first) { return wait_for(std::max<Index>(first + warp.lane(), 0)); };
    Index first = tile - warp_threads;
    Post seen = look_at(first);
    while (!warp.any(seen.status == Status::Prefix)) seen = look_at(first -= warp_threads);
    for (T total = seen.value;;) {
      const int nearest = static_cast<int>(std::bit_width(warp.ballot(seen.status == Status::Prefix))) - 1;
      for (int lane = std::max(nearest, 0); lane < warp_threads; ++lane) {
        const T value = warp.shuffle(seen.value, lane);
        total = lane == nearest ? value : static_cast<T>(combine(total, value));
      }
      if ((first += warp_threads) == tile) return total;
      seen = look_at(first);
    }
  }
};

}  // namespace kc::detail
