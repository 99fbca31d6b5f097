// Finds races from what may happen, not from the order in which the interpreter happens to run: two accesses race if
// their threads differ, they are not both reads or both atomic, and no barrier of a common group stands between them.
//
// Two earlier accesses are witnesses enough for any later one. Until there is a race, a place has either been used by
// one party alone, or by several in the same way.
#pragma once
#include <atomic>
#include <mutex>
#include <utility>

#include "runtime/checker/witnesses.hpp"

namespace kc::runtime::checker {

/// The accesses of one group's threads to one granule of shared memory, since their last barrier.
class BetweenBarriers {
 public:
  /// Gives an earlier access that races with `access`, if there is one. `epoch` is not 0, and stands for one group
  /// between two of its barriers.
  Access add(Access access, std::uint32_t epoch) {
    if (std::exchange(epoch_, epoch) != epoch) return first_ = access, second_ = {};
    const bool adds_nothing = access.kind() == Use::Read && first_.kind() == Use::Read && second_.kind() == Use::Read;
    return adds_nothing ? Access() : add_among_others(access);
  }

 private:
  Access add_among_others(Access access);

  std::uint32_t epoch_ = 0;
  Access first_, second_;
};

/// The pieces of a span that a machine's running groups have used since their barriers.
class Trail {
 public:
  static constexpr std::size_t piece_size = 16;  ///< In granules.

  explicit Trail(std::size_t granules) : is_listed_(granules / piece_size + 1, 1, false) {}

  void add(std::size_t granule) {
    if (!is_listed_.get(granule / piece_size)) list(granule / piece_size);
  }

  void add(std::size_t begin, std::size_t end) {
    for (std::size_t granule = begin - begin % piece_size; granule < end; granule += piece_size) add(granule);
  }

  /// Calls `is_needed` with the first granule of each piece, and drops those for which it says no.
  template <class F>
  void keep(F is_needed) {
    std::erase_if(pieces_, [&](std::size_t piece) {
      const bool needed = is_needed(piece * piece_size);
      is_listed_.set(piece, needed);
      return !needed;
    });
  }

 private:
  [[gnu::noinline]] void list(std::size_t piece) {
    is_listed_.set(piece, 1);
    pieces_.push_back(piece);
  }

  PackedTable is_listed_;
  std::vector<std::size_t> pieces_;
};

/// The accesses of a launch to one span of arrays. Many threads may add to it at once.
class LaunchAccesses {
 public:
  LaunchAccesses(const WatchedLaunch& launch, std::size_t span);

  /// One thread's turn to add. It keeps the lock of the last stretch that it touched, which the next access mostly
  /// needs too. A thread may have one turn at a time, and for one span.
  struct Turn {
    std::unique_lock<std::mutex> lock;
    std::size_t stretch = SIZE_MAX;
  };

  Trail new_trail() const { return Trail(has_barriers_ ? granules_ : 0); }

  /// Gives an earlier access that races with `access`, if there is one.
  [[gnu::always_inline]] Access add(Turn& turn, std::size_t granule, Access access, Trail& trail) {
    if (granule / stretch != turn.stretch) take_turn(turn, granule);
    const Bits held = first_.get(granule);
    if (!held) return add_first_use(granule, code_.encode(access), trail), Access();
    const Access first = code_.decode(held);
    if (first.thread() != access.thread() || has_others_.load(std::memory_order_relaxed))
      return add_among_others(granule, first, access, trail);
    if (first.kind() == access.kind() || first.kind() == Use::Write) return {};
    if (access.kind() != Use::Write) return add_among_others(granule, first, access, trail);
    first_.set(granule, code_.encode(access));
    return {};
  }

  /// The common case, and much faster: `threads` make the same access, each to the granule after the last one's, and
  /// none has been used. Gives how many of them were so, and were added.
  std::size_t add_first_uses(Turn& turn, std::size_t granule, Access access, std::span<const Bits> threads,
                             Trail& trail);

  /// Orders what these groups have done before all that they will do. `running` are all the machine's threads.
  /// Both are in rising order.
  void pass_barrier(std::span<const Bits> groups, std::span<const Bits> running, Trail& trail);

 private:
  static constexpr std::size_t stretch = 1024;
  static constexpr Bits shared = 1, mixed = 2;  ///< The tags of `others_`.

  [[gnu::always_inline]] void add_first_use(std::size_t granule, Bits code, Trail& trail) {
    first_.set(granule, code);
    if (group_shift_) add_first_since_barrier(granule, code, trail);
  }

  [[gnu::always_inline]] void add_first_since_barrier(std::size_t granule, Bits code, Trail& trail) {
    others_.set(granule, pair_of(code, 0));
    if (has_barriers_) trail.add(granule);
  }

  /// Two codes of one group's threads as an entry of `others_`, with no tag.
  Bits pair_of(Bits low, Bits high) const { return ((high & own_mask_) << own_bits_ | (low & own_mask_)) << 2; }
  std::pair<Access, Access> accesses_in(Bits pair, Access of_group) const;

  void set_others(std::size_t granule, Bits entry) {
    others_.set(granule, entry);
    if (!has_others_.load(std::memory_order_relaxed)) has_others_.store(true, std::memory_order_relaxed);
  }

  void take_turn(Turn& turn, std::size_t granule);
  Access add_among_others(std::size_t granule, Access first, Access access, Trail& trail);
  Access add_within_group(std::size_t granule, Bits held, Access access, Trail& trail);
  Access add_to_mixed(std::size_t granule, Bits held, Access first, Access access, Trail& trail);

  std::size_t granules_;
  int group_shift_;
  bool has_barriers_;
  AccessCode code_;
  int own_bits_;  ///< What is left of a code if the thread is counted within its group.
  Bits own_mask_;
  std::array<std::mutex, 61> locks_;

  // Here the parties are groups. The pages of a table are not even read until it has an entry.
  PackedTable first_;

  /// One of three things, so that a granule never takes much more than two whole codes:
  /// - Tagged `shared`: the second witness, which is of another group. A race within a group is then also one between
  ///   groups.
  /// - With no tag: a pair, the two witnesses among the first group's threads since their last barrier.
  /// - Tagged `mixed`, if that group has both read and updated atomically: a pair whose low half is an access of the
  ///   kind that `first_` is not. Unless its high half is 0, that and `first_` are the witnesses since the barrier.
  PackedTable others_;
  std::atomic<bool> has_others_;
};

}  // namespace kc::runtime::checker
